"""CSV files as people save them: any usual separator, header case, title rows and gaps."""

import csv
import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hazegrid.domain.faults import UserError
from hazegrid.ingest.spellings import plain_numbers, read_times

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 30
BLANKS = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
# Where "NA" may well be meant.
NAMES = ("station_id", "device_id", "id", "name", "file", "user", "place", "type")
TEXTS = (*NAMES, "kind", "condition", "status", "unit")
TIMES = ("time", "issued_at", "since")
ALIASES = {"latitude": "lat", "longitude": "lon", "lng": "lon", "long": "lon", "units": "unit"}


class Row(NamedTuple):
    ref: str  # the file and line
    cells: dict[str, str]  # without the blank ones; times are ISO 8601 if they could be read
    fault: str | None = None


class Table:
    """Reads its file twice, first to learn its spellings, and holds no rows in memory."""

    def __init__(self, path: Path, required: Collection[str], optional: Collection[str]) -> None:
        self._path = path
        self._find_header(required, optional)
        numbers: set[str] = set()
        times: set[str] = set()
        for row in self._as_written():
            for column, cell in row.cells.items():
                if column not in TEXTS:
                    (times if column in TIMES else numbers).add(cell)
        try:
            self._numbers = plain_numbers(numbers)
            self._times = {cell: _iso(time, cell) for cell, time in read_times(times).items()}
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    def __iter__(self) -> Iterator[Row]:
        for row in self._as_written():
            for column, cell in row.cells.items():
                if column not in TEXTS:
                    spellings = self._times if column in TIMES else self._numbers
                    row.cells[column] = spellings.get(cell, cell)
            yield row

    def _find_header(self, required: Collection[str], optional: Collection[str]) -> None:
        known = {_folded(column): column for column in (*required, *optional)}
        missing = list(required)
        for number, line in enumerate(islice(self._lines(), HEADER_WITHIN_LINES), 1):
            for separator in SEPARATORS:
                header = next(csv.reader([line[:10_000]], delimiter=separator), [])
                columns = [known.get(_folded(cell)) for cell in header]
                absent = [column for column in required if column not in columns]
                missing = min(missing, absent, key=len)
                if absent:
                    continue
                if twice := next((c for c in columns if c and columns.count(c) > 1), None):
                    raise UserError(f"{self._path} has two {twice} columns")
                self._skip, self._separator = number, separator
                self._header, self._columns = [cell.strip() for cell in header], columns
                self.ignored = [
                    h for h, c in zip(self._header, columns, strict=True) if h and not c
                ]
                return
        raise UserError(
            f"{self._path} has no {' or '.join(missing)} column; "
            f"its header needs {', '.join(required)}"
        )

    def _as_written(self) -> Iterator[Row]:
        lines = islice(self._lines(), self._skip, None)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        width, line = len(self._columns), self._skip
        try:
            for written in reader:
                ref, last = f"{self._path.name} line {line + 1}", self._skip + reader.line_num
                cells = [cell.strip() for cell in written]
                if last > line + 2 and max(c.count(self._separator) for c in cells) >= width:
                    raise csv.Error("a quotation mark is not closed")
                line = last
                if any(cells[width:]):
                    yield Row(ref, {}, f"it has {len(cells)} cells, and the header has {width}")
                elif cells != self._header and (kept := self._kept(cells)):
                    yield Row(ref, kept)
        except csv.Error as error:
            raise UserError(f"{self._path} line {line + 1}: {error}") from None

    def _kept(self, cells: list[str]) -> dict[str, str]:
        return {
            column: cell
            for column, cell in zip(self._columns, cells, strict=False)
            if column and cell and (column in NAMES or cell.lower() not in BLANKS)
        }

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", newline="") as file:
                yield from file
        except UnicodeError:
            raise UserError(f"{self._path} is not UTF-8 text; save it as CSV UTF-8") from None
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"cannot read {self._path}: {error}") from None


def _iso(time: datetime, written: str) -> str:
    """A bare date stays one, since it is midnight for a reading but says too little of a photo."""
    is_bare = time.time() == datetime.min.time() and len(re.sub(r"\D", "", written)) <= 8
    return (time.date() if is_bare and not re.search(r"(?i):|[ap]m", written) else time).isoformat()


def _folded(column: str) -> str:
    folded = re.sub(r"[\W_]", "", column.lower())
    return ALIASES.get(folded, folded)
