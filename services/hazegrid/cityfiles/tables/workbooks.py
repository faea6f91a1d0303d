"""Opens the visible sheets of an xlsx workbook as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from hazegrid.cityfiles.tables.numbers import GROUPED
from hazegrid.cityfiles.tables.row_sources import (
    MAX_HEADER_LINE,
    HeaderRow,
    NumberedRows,
    file_name,
)
from hazegrid.domain.errors import UserError

# Limits on the unpacked size. Sheets are streamed, but the other parts are held in memory.
MAX_BYTES = 1_000_000_000
MAX_IN_MEMORY_BYTES = 100_000_000
MAX_ROWS, MAX_COLUMNS = 1_048_576, 2000
LITERAL = re.compile(r'"[^"]*"|\\.')  # literal text within a cell's number format


@contextmanager
def sheets_of(path: Path) -> Iterator[list["Worksheet"]]:
    """Opens a workbook's visible sheets. Raises `UserError` if it is damaged or too large."""
    warnings.filterwarnings("ignore", module="openpyxl")  # it warns of styles, which are not read
    with _reporting_damage(path):
        with zipfile.ZipFile(path) as archive:
            sizes = {part.filename: part.file_size for part in archive.infolist()}
        in_memory = sum(n for name, n in sizes.items() if not name.startswith("xl/worksheets/"))
        if sum(sizes.values()) > MAX_BYTES or in_memory > MAX_IN_MEMORY_BYTES:
            raise UserError(f"{path.name} is too large once unpacked; save its table as CSV")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        name = file_name(path)
        yield [
            Worksheet(f"{name} sheet {sheet.title}" if sheets[1:] else name, path, sheet)
            for sheet in sheets
        ]


class Worksheet:
    """A `RowSource` for one sheet of a workbook."""

    def __init__(self, name: str, path: Path, sheet: Any) -> None:
        self.name, self.label = name, str(sheet.title)
        self.path, self.sheet = path, sheet

    def header_rows(self) -> list[HeaderRow]:
        return [HeaderRow(*row) for row in islice(self._rows(), MAX_HEADER_LINE)]

    def rows_under(self, header: HeaderRow) -> NumberedRows:
        return islice(self._rows(), header.line, None)

    def _rows(self) -> NumberedRows:
        self.sheet.reset_dimensions()  # some programs save a sheet's size wrongly
        with _reporting_damage(self.path):
            for line, row in enumerate(self.sheet.iter_rows(), 1):
                if line > MAX_ROWS or len(row) > MAX_COLUMNS:
                    raise UserError(
                        f"{self.name} has over {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns"
                    )
                yield line, [*map(_as_text, row)]


def _as_text(cell: Any) -> str:
    """Returns a cell's value as the text that a CSV file would hold."""
    value = cell.value
    if isinstance(value, float | int) and "%" in cell.number_format:
        value = round(value * 100, 9) if "%" in LITERAL.sub("", cell.number_format) else value
    if isinstance(value, datetime) and value.microsecond and value.minute == 59:
        # Times filled down a column accumulate rounding errors, and fall just short of the hour.
        value = value.replace(second=0, microsecond=0) + timedelta(minutes=1)
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # Write 1.234 as 1.2340, so that its point cannot be taken for a thousands separator.
        return text + "0" if GROUPED["."].fullmatch(text) else text
    if isinstance(value, timedelta):  # such as 24:00
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    return "" if value is None else str(value)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    """Turns any error from reading a workbook into a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # openpyxl lets out whatever its parsers raise
        raise UserError(f"cannot read {path} as a workbook: {error}") from None
