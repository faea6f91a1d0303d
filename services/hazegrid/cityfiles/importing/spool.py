"""Rows on their way into a table. They wait on disk, by day, and come back in order."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hazegrid.cityfiles.sources.frames import Frame, is_given, read_each
from hazegrid.cityfiles.sources.kinds import WORDS, Kind
from hazegrid.domain.arrays import Array

ROWS_AT_ONCE = 30_000
DAY_SECONDS = 86_400


class Spool:
    """A row is all floats: the kind's columns, with words by number, then its turn and line."""

    def __init__(self, kind: Kind, scratch: Path) -> None:
        self._kind, self._scratch = kind, scratch
        self._numbers: dict[str, int] = {}
        self._days: Counter[int] = Counter()
        self.filled: set[str] = set()  # the kind's rare columns that hold something

    def add(self, frame: Frame, turn: int) -> None:
        if not len(frame):
            return
        self.filled |= {name for name in self._kind.rare if is_given(frame[name]).any()}
        columns = [
            read_each(frame[name].tolist(), self._number)[0] if name in WORDS else frame[name]
            for name in self._kind.columns
        ]
        rows = np.stack([*columns, np.full(len(frame), turn), frame.lines], axis=1)
        days = (np.nan_to_num(frame["time"]) // DAY_SECONDS).astype(int)
        order = np.argsort(days, kind="stable")
        found, starts = np.unique(days[order], return_index=True)
        for day, part in zip(found.tolist(), np.split(rows[order], starts[1:]), strict=True):
            with self._path(day).open("ab" if self._days[day] else "wb") as file:
                file.write(part.tobytes())
            self._days[day] += len(part)

    @property
    def words(self) -> list[str]:
        """By their numbers in `batches`, which are in alphabetical order."""
        return sorted(self._numbers)

    def batches(self) -> Iterator[Array]:
        """Whole days, oldest first."""
        ranks = np.argsort([self._numbers[word] for word in self.words]).astype(float)
        days, held = sorted(self._days), []
        for day in days:
            held.append(np.fromfile(self._path(day)).reshape(self._days[day], -1))
            if day == days[-1] or sum(map(len, held)) >= ROWS_AT_ONCE:
                rows, held = np.concatenate(held), []
                for index, name in enumerate(self._kind.columns):
                    if name in WORDS:
                        given = ~np.isnan(rows[:, index])
                        rows[given, index] = ranks[rows[given, index].astype(int)]
                yield rows

    def _number(self, word: str | None) -> int | None:
        return None if word is None else self._numbers.setdefault(word, len(self._numbers))

    def _path(self, day: int) -> Path:
        return self._scratch / f"{self._kind.name}.{day}"
