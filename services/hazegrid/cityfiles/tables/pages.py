"""A file's rows of text: all of a CSV file, or one sheet of a workbook."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

from hazegrid.domain.errors import UserError

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
MOST_LINE = 100_000  # characters

Lines = Iterator[tuple[int, list[str]]]  # each row, after the number of its first line


@dataclass(frozen=True)
class Top:
    """A row that may be the header."""

    line: int
    cells: list[str]
    separator: str = ""


class RowSource(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def label(self) -> str:
        """On a sheet's tab."""

    def tops(self) -> list[Top]: ...

    def rows_under(self, top: Top) -> Lines: ...


def name_of(path: Path) -> str:
    """As valid text, whatever bytes the file system holds."""
    return os.fsencode(path.name).decode(errors="replace")


@contextmanager
def pages_of(path: Path, encoding: str | None = None) -> Iterator[Sequence[RowSource]]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        from hazegrid.cityfiles.tables.workbooks import sheets_of

        with sheets_of(path) as sheets:
            yield sheets
    elif suffix in (".xls", ".ods", ".numbers"):
        raise UserError(f"cannot read {path}: save it as .xlsx or CSV")
    elif suffix == ".zip":
        raise UserError(f"cannot read {path}: unpack it first")
    else:
        yield [CsvFile(path, encoding)]


@dataclass(frozen=True)
class CsvFile:
    path: Path
    encoding: str | None
    label = ""

    @property
    def name(self) -> str:
        return name_of(self.path)

    def tops(self) -> list[Top]:
        tops = []
        for number, line in enumerate(islice(self._lines(), HEADER_WITHIN_LINES), 1):
            separators = [each for each in SEPARATORS if each in line] or [","]
            for separator in sorted(separators, key=line.count, reverse=True):
                reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
                tops.append(Top(number, next(reader), separator))
        return tops

    def rows_under(self, top: Top) -> Lines:
        lines = islice(self._lines(), top.line, None)
        reader = csv.reader(lines, delimiter=top.separator, skipinitialspace=True)
        line, separators = top.line + 1, len(top.cells) - 1
        try:
            for cells in reader:
                following = top.line + reader.line_num + 1
                # A cell that runs over lines, and holds a whole row, has swallowed it.
                if following > line + 1 and any(
                    part.count(top.separator) >= separators
                    for cell in cells
                    for part in cell.splitlines()[1:]
                ):
                    raise csv.Error("a quotation mark is not closed")
                if 0 < len(cells) <= separators and cells[-1].endswith(("\n", "\r")):
                    raise csv.Error("a quotation mark is not closed")  # on the last line
                yield line, cells
                line = following
        except csv.Error as error:
            raise UserError(f"{self.name} line {line}: {error}") from None

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rt", encoding=self.encoding or "utf-8-sig", newline="") as file:
                while text := file.read(MOST_LINE // 10):
                    if len(rest := file.readline(MOST_LINE)) == MOST_LINE:
                        raise UserError(f"{self.name} has a line of over {MOST_LINE:,} characters")
                    yield from io.StringIO(text + rest, newline="").readlines()
        except UnicodeError:
            raise UserError(
                f"{self.name} is not {self.encoding or 'UTF-8'} text; "
                "save it as CSV UTF-8, or declare its encoding"
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"cannot read {self.path}: {cause}") from None
