"""A table of known columns, row by row."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hazegrid.cityfiles.tables.headings import match_headings
from hazegrid.cityfiles.tables.pages import pages_of
from hazegrid.cityfiles.tables.sheet import TEXTS, TIMES, Sheet, tidy
from hazegrid.cityfiles.tables.times import ends_its_period, offset_in
from hazegrid.cityfiles.tables.units import SAME, UNITS, conversion
from hazegrid.domain.errors import UserError


class Row(NamedTuple):
    ref: str  # the file and line
    cells: dict[str, str]  # without the blank ones; times are ISO 8601 if they could be read
    fault: str | None = None


class Table:
    """Holds no rows in memory. Of a workbook, it is the first sheet that has the columns."""

    def __init__(self, path: Path, required: Collection[str]) -> None:
        self._path, self._required = path, required

    def __iter__(self) -> Iterator[Row]:
        with self._sheet() as sheet:
            for block in sheet.blocks():
                yield from (Row(sheet.ref(line), {}, fault) for line, fault in block.misshapen)
                for index, line in enumerate(block.lines):
                    cells = {
                        column: _plain(sheet, column, text)
                        for column, heading in sheet.headings.items()
                        if (text := tidy(column, block.columns[heading.position][index]))
                    }
                    if cells:
                        yield Row(sheet.ref(line), cells)

    @contextmanager
    def _sheet(self) -> Iterator[Sheet]:
        missing = [*self._required]
        with pages_of(self._path) as pages:
            for page in pages:
                for top in page.tops():
                    headings = match_headings(top.cells, self._required, {})
                    absent = [column for column in self._required if column not in headings]
                    if not absent:
                        _check_plain(sheet := Sheet(page, top, headings))
                        yield sheet
                        return
                    missing = min(missing, absent, key=len)
        raise UserError(
            f"{self._path} has no {' or '.join(missing)} column; "
            f"its header needs {', '.join(self._required)}"
        )


def _check_plain(sheet: Sheet) -> None:
    """Rows are given as written, so a heading must not say that they mean something else."""
    for column, heading in sheet.headings.items():
        try:
            if column in UNITS and heading.note and conversion(column, heading.note) != SAME:
                raise ValueError(f"give {column} in {next(iter(UNITS[column]))}")
            if column in TIMES:
                offset_in(heading)
                if ends_its_period(heading):
                    raise ValueError("give the time at which each period starts")
        except ValueError as error:
            raise UserError(f"{sheet.name}: {error}") from None


def _plain(sheet: Sheet, column: str, text: str) -> str:
    if column not in TIMES:
        return text if column in TEXTS else sheet.number(column, text)
    if not (stamp := sheet.stamp(text)) or stamp.ends_a_day:
        return text
    if stamp.time.tzinfo is None and (offset := offset_in(sheet.headings[column])):
        return stamp.time.replace(tzinfo=offset).isoformat()
    return (stamp.time.date() if stamp.is_bare else stamp.time).isoformat()
