"""Holds records in columns, as NumPy arrays."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np

from hazegrid.cityfiles.sources.kinds import INSTANTS, TEXT_COLUMNS
from hazegrid.domain.arrays import Array

Cell = TypeVar("Cell", bound=Hashable)
RowErrors = dict[int, str]  # the reason why each refused row is invalid, by its index


@dataclass
class Frame:
    """Records of one kind, by column, with the line of the file that each came from.

    Numbers and times (seconds since 1970) are floats, with NaN for a missing value. Text is held in
    object arrays, with None. Indexing by a column that is absent gives all missing values.
    """

    lines: Array
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> Array:
        if column not in self.columns:
            return np.full(len(self), None if column in TEXT_COLUMNS else np.nan)
        return self.columns[column]

    def only(self, rows: Array | slice) -> "Frame":
        """Returns the rows that a mask, an array of indices or a slice selects."""
        return Frame(self.lines[rows], {name: each[rows] for name, each in self.columns.items()})

    @classmethod
    def joined(cls, frames: Sequence["Frame"]) -> Self:
        """Concatenates frames, whose columns may differ."""
        names = dict.fromkeys(name for frame in frames for name in frame.columns)
        return cls(
            np.concatenate([np.zeros(0, int), *(frame.lines for frame in frames)]),
            {name: np.concatenate([frame[name] for frame in frames]) for name in names},
        )

    def records(self) -> Iterator[dict[str, Any]]:
        """Yields each row as a dict, without its missing values, and with times in ISO 8601."""
        columns = [
            [iso_time(second) for second in each.tolist()] if name in INSTANTS else each.tolist()
            for name, each in self.columns.items()
        ]
        for row in zip(*columns, strict=True):
            pairs = zip(self.columns, row, strict=True)
            yield {name: value for name, value in pairs if value is not None and value == value}


def is_present(values: Array) -> Array:
    return np.asarray(values != None if values.dtype == object else ~np.isnan(values))  # noqa: E711


@lru_cache(1024)
def iso_time(second: float) -> str | None:
    """Returns seconds since 1970 as an ISO 8601 time in UTC, or None for NaN."""
    if second != second:
        return None
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")


def read_cells(
    cells: Sequence[Cell], read: Callable[[Cell], Any], as_text: bool = False
) -> tuple[Array, RowErrors]:
    """Converts each cell with `read`, and returns the values and the errors by row.

    `read` is called once for each distinct cell. It returns None for a blank, and raises
    `ValueError` for an invalid cell.
    """
    values: dict[Cell, Any] = dict.fromkeys(cells)
    reasons = {}
    for cell in values:
        try:
            values[cell] = read(cell)
        except ValueError as error:
            reasons[cell] = str(error)
    array = np.fromiter(map(values.__getitem__, cells), object if as_text else float, len(cells))
    return array, {n: reasons[c] for n, c in enumerate(cells) if c in reasons} if reasons else {}
