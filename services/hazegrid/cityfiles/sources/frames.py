"""Records in columns. A number or an instant is a float, or NaN; a word is a string, or None."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np

from hazegrid.cityfiles.sources.kinds import INSTANTS, WORDS
from hazegrid.domain.arrays import Array

Cell = TypeVar("Cell", bound=Hashable)
Faults = dict[int, str]  # by row


@dataclass
class Frame:
    lines: Array
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> Array:
        if column not in self.columns:
            return np.full(len(self), None if column in WORDS else np.nan)
        return self.columns[column]

    def only(self, rows: Array | slice) -> "Frame":
        return Frame(self.lines[rows], {name: each[rows] for name, each in self.columns.items()})

    @classmethod
    def joined(cls, frames: Sequence["Frame"]) -> Self:
        names = dict.fromkeys(name for frame in frames for name in frame.columns)
        return cls(
            np.concatenate([np.zeros(0, int), *(frame.lines for frame in frames)]),
            {name: np.concatenate([frame[name] for frame in frames]) for name in names},
        )

    def records(self) -> Iterator[dict[str, Any]]:
        """Without what is missing."""
        columns = [
            [written(second) for second in each.tolist()] if name in INSTANTS else each.tolist()
            for name, each in self.columns.items()
        ]
        for row in zip(*columns, strict=True):
            pairs = zip(self.columns, row, strict=True)
            yield {name: value for name, value in pairs if value is not None and value == value}


def is_given(values: Array) -> Array:
    return np.asarray(values != None if values.dtype == object else ~np.isnan(values))  # noqa: E711


@lru_cache(1024)
def written(second: float) -> str | None:
    if second != second:
        return None
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")


def read_each(
    cells: Sequence[Cell], read: Callable[[Cell], Any], as_words: bool = False
) -> tuple[Array, Faults]:
    """Reads each spelling once. `read` gives None for a blank, and raises `ValueError`."""
    values: dict[Cell, Any] = dict.fromkeys(cells)
    reasons = {}
    for cell in values:
        try:
            values[cell] = read(cell)
        except ValueError as error:
            reasons[cell] = str(error)
    array = np.fromiter(map(values.__getitem__, cells), object if as_words else float, len(cells))
    return array, {n: reasons[c] for n, c in enumerate(cells) if c in reasons} if reasons else {}
