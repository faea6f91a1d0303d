"""Reads a simple table, whose columns are known in advance, one row at a time."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hazegrid.cityfiles.tables.headings import match_headings
from hazegrid.cityfiles.tables.row_sources import RowSource, open_row_sources
from hazegrid.cityfiles.tables.sheet import TEXTS, TIMES, Sheet, clean_cell
from hazegrid.cityfiles.tables.times import ends_its_period, offset_in
from hazegrid.cityfiles.tables.units import IDENTITY, UNITS, conversion
from hazegrid.domain.errors import UserError


class Row(NamedTuple):
    """One row of a table. If the row is malformed, `cells` is empty and `error` says why."""

    ref: str  # the file and line
    cells: dict[str, str]  # by column, without blanks; a readable time is in ISO 8601
    error: str | None = None


class SimpleTable:
    """Iterates over the `required` columns of a CSV file or a workbook, as `Row`s of text.

    In a workbook, the first sheet that has all those columns is read. Iterating raises `UserError`
    if a column is missing.
    """

    def __init__(self, path: Path, required: Collection[str]) -> None:
        self._path, self._required = path, required

    def __iter__(self) -> Iterator[Row]:
        with open_row_sources(self._path) as tables:
            sheet = self._sheet(tables)
            for block in sheet.blocks():
                yield from (Row(sheet.ref(line), {}, error) for line, error in block.malformed)
                for index, line in enumerate(block.lines):
                    cells = {
                        column: _standard_form(sheet, column, text)
                        for column in sheet.headings
                        if (text := clean_cell(column, sheet.cells(block, column)[index]))
                    }
                    if cells:
                        yield Row(sheet.ref(line), cells)

    def _sheet(self, tables: Sequence[RowSource]) -> Sheet:
        missing = [*self._required]
        for table in tables:
            for header in table.header_rows():
                headings = match_headings(header.cells, self._required, {})
                if not (absent := [name for name in self._required if name not in headings]):
                    _check_no_conversion(sheet := Sheet(table, header, headings))
                    return sheet
                missing = min(missing, absent, key=len)
        raise UserError(
            f"{self._path} has no {' or '.join(missing)} column; "
            f"its header needs {', '.join(self._required)}"
        )


def _check_no_conversion(sheet: Sheet) -> None:
    """Raises `UserError` if a heading calls for a conversion that `SimpleTable` does not make.

    Examples are a unit other than the standard one, and times that mark the end of their period.
    """
    for column, heading in sheet.headings.items():
        try:
            if column in UNITS and heading.note and conversion(column, heading.note) != IDENTITY:
                raise ValueError(f"give {column} in {next(iter(UNITS[column]))}")
            if column in TIMES:
                offset_in(heading)
                if ends_its_period(heading):
                    raise ValueError("give the time at which each period starts")
        except ValueError as error:
            raise UserError(f"{sheet.name}: {error}") from None


def _standard_form(sheet: Sheet, column: str, text: str) -> str:
    """Returns a cell in standard form: a number with a decimal point, or a time in ISO 8601."""
    if column not in TIMES:
        return text if column in TEXTS else sheet.number(column, text)
    if not (timestamp := sheet.timestamp(text)) or timestamp.ends_a_day:
        return text
    if timestamp.time.tzinfo is None and (offset := offset_in(sheet.headings[column])):
        return timestamp.time.replace(tzinfo=offset).isoformat()
    return (timestamp.time.date() if timestamp.is_date_only else timestamp.time).isoformat()
