"""The sheets of an xlsx file, as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from hazegrid.cityfiles.tables.numbers import GROUPED
from hazegrid.cityfiles.tables.pages import HEADER_WITHIN_LINES, Lines, Top, name_of
from hazegrid.domain.errors import UserError

# Unpacked. Sheets are streamed, but the other parts are held in memory.
MOST_BYTES = 1_000_000_000
MOST_HELD_BYTES = 100_000_000
MOST_ROWS, MOST_COLUMNS = 1_048_576, 2000
LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format


@contextmanager
def sheets_of(path: Path) -> Iterator[list["Worksheet"]]:
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and such, which are not read
    with _as_damage(path):
        with zipfile.ZipFile(path) as archive:
            sizes = {part.filename: part.file_size for part in archive.infolist()}
        held = sum(size for name, size in sizes.items() if not name.startswith("xl/worksheets/"))
        if sum(sizes.values()) > MOST_BYTES or held > MOST_HELD_BYTES:
            raise UserError(f"{path.name} is too large once unpacked; save its table as CSV")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        name = name_of(path)
        yield [
            Worksheet(f"{name} sheet {sheet.title}" if sheets[1:] else name, path, sheet)
            for sheet in sheets
        ]


@dataclass(frozen=True)
class Worksheet:
    name: str
    path: Path
    sheet: Any

    @property
    def label(self) -> str:
        return str(self.sheet.title)

    def tops(self) -> list[Top]:
        return [Top(*row) for row in islice(self._rows(), HEADER_WITHIN_LINES)]

    def rows_under(self, top: Top) -> Lines:
        return islice(self._rows(), top.line, None)

    def _rows(self) -> Lines:
        self.sheet.reset_dimensions()  # some programs state them wrongly
        with _as_damage(self.path):
            for line, row in enumerate(self.sheet.iter_rows(), 1):
                if line > MOST_ROWS or len(row) > MOST_COLUMNS:
                    raise UserError(
                        f"{self.name} has over {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns"
                    )
                yield line, [*map(_as_text, row)]


def _as_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float | int) and "%" in cell.number_format:
        value = round(value * 100, 9) if "%" in LITERAL.sub("", cell.number_format) else value
    if isinstance(value, datetime) and value.microsecond and value.minute == 59:
        # Hours that were filled down a column fall short, by more milliseconds in each row.
        value = value.replace(second=0, microsecond=0) + timedelta(minutes=1)
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return text + "0" if GROUPED["."].fullmatch(text) else text  # so that 1.234 is no thousand
    if isinstance(value, timedelta):  # such as 24:00
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    return "" if value is None else str(value)


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # openpyxl lets out whatever its parsers raise
        raise UserError(f"cannot read {path} as a workbook: {error}") from None
