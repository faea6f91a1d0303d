"""The rows under a header, in blocks, and what their cells mean."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice, zip_longest

from hazegrid.cityfiles.tables.headings import Heading, folded
from hazegrid.cityfiles.tables.numbers import Mark, decimal_marks, plain_number
from hazegrid.cityfiles.tables.pages import RowSource, Top
from hazegrid.cityfiles.tables.times import (
    SPAN,
    DateOrder,
    Stamp,
    are_spans,
    date_order,
    read_stamp,
)
from hazegrid.cityfiles.tables.units import is_unit
from hazegrid.domain.errors import UserError
from hazegrid.domain.spreadsheets import FORMULA

BLOCK_CELLS = 100_000
CACHED_DATES = 4096
BLANKS = {"", "-", "--", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none"}
# Where "NA" may well be meant.
NAMES = ("station_id", "device_id", "id", "name", "file", "user", "place", "type", "category")
KEYWORDS = ("kind", "condition", "status", "type", "category", "quality")
TEXTS = (*NAMES, *KEYWORDS, "unit", "parameter")
TIMES = ("time", "date", "issued_at", "since")
UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\u200e\u200f\ufeff]")  # as pasted text brings
DEGREES = ("lat", "lon")


@dataclass(frozen=True)
class Block:
    lines: Sequence[int]
    columns: Sequence[Sequence[str]]  # as written, by their position in the header
    misshapen: list[tuple[int, str]]  # the lines of other rows, and what is wrong


class Sheet:
    """Holds no rows. It reads the whole page once more if it meets a cell that is in doubt."""

    def __init__(
        self,
        page: RowSource,
        top: Top,
        headings: Mapping[str, list[Heading]],
        numbers: Collection[int] = (),  # the positions of columns of numbers with other headings
        dates: DateOrder | None = None,
        decimal: Mark | None = None,
    ) -> None:
        self.name, self._page, self._top = page.name, page, top
        self._dates, self._decimal = dates, decimal
        if twice := next((column for column, found in headings.items() if found[1:]), None):
            written = " and ".join(heading.written for heading in headings[twice][:2])
            raise UserError(f"{page.name} has two {twice} columns: {written}")
        self._unit_line, self._units = self._row_of_units()
        self.headings = {column: self.with_unit(found[0]) for column, found in headings.items()}
        others = (h.position for c, h in self.headings.items() if c not in (*TEXTS, *TIMES))
        self._numbers = {*numbers, *others}
        self.stamp = lru_cache(CACHED_DATES)(self._stamp)

    def with_unit(self, heading: Heading) -> Heading:
        return heading._replace(note=heading.note or self._units.get(heading.position, ""))

    def ref(self, line: int) -> str:
        return f"{self.name} line {line}"

    def blocks(self) -> Iterator[Block]:
        header, rows = self._top.cells, self._page.rows_under(self._top)
        width = len(header)
        # A row with this heading may be a header, as when files were joined.
        columns = [*(c for c in ("time", "date", "hour") if c in self.headings), *self.headings]
        mark = header[self.headings[columns[0]].position]
        bom_first = f"\ufeff{mark}"
        while first := next(rows, None):
            lines, misshapen = [], []
            kept: list[str] = []  # in one list, since a list for each row keeps the collector busy
            for line, cells in chain([first], islice(rows, BLOCK_CELLS // width)):
                if (mark in cells or bom_first in cells) and self._is_header(line, cells):
                    continue
                if len(cells) != width:
                    if "".join(cells[width:]).strip():
                        fault = f"it has {len(cells)} cells, and the header has {width}"
                        misshapen.append((line, fault))
                        continue
                    cells = [*cells, *[""] * width][:width]
                if line != self._unit_line and "".join(cells).strip():
                    lines.append(line)
                    kept += cells
            yield Block(lines, [kept[n::width] for n in range(width)], misshapen)

    def number(self, column: str, cell: str) -> str:
        """With a decimal point and no grouping. What is no number stays as it is."""
        return plain_number(cell, (lambda *_: True) if column in DEGREES else self._is_decimal)

    def spellings(self, positions: Collection[int]) -> Iterator[str]:
        for block in self.blocks():
            for position in positions:
                yield from map(str.strip, dict.fromkeys(block.columns[position]))

    def _is_header(self, line: int, cells: list[str]) -> bool:
        ours, theirs = ([*map(folded, each)] for each in (self._top.cells, cells))
        if not any(a != b for a, b in zip_longest(ours, theirs, fillvalue="")):
            return True
        if len({*ours} & {*theirs} - {""}) > 1:
            raise UserError(f"{self.ref(line)} heads other columns: save each table by itself")
        return False

    def _stamp(self, cell: str) -> Stamp | None:
        if (span := SPAN.search(cell)) and self._has_spans:
            cell = cell[: span.start(3)]
        return read_stamp(cell, lambda: self._date_order)

    def _row_of_units(self) -> tuple[int, dict[int, str]]:
        for line, cells in islice(self._page.rows_under(self._top), 3):
            if "".join(cells).strip():
                if any(re.match(r"\s*[+-]?\d", c) for c in cells) or not any(map(is_unit, cells)):
                    break
                return line, {n: c.strip("[]() ") for n, c in enumerate(cells) if tidy("unit", c)}
        return 0, {}

    def _times(self) -> Iterator[str]:
        columns = {*TIMES, "hour"} & {*self.headings}
        return self.spellings(sorted(self.headings[column].position for column in columns))

    @cached_property
    def _has_spans(self) -> bool:
        return are_spans(self._times())

    @cached_property
    def _date_order(self) -> DateOrder:
        try:
            return self._dates or date_order(self._times())
        except ValueError as error:
            raise UserError(
                f"{self.name}: {error}; write dates as 2025-03-01, "
                "or declare that its dates are day-first or month-first"
            ) from None

    @cached_property
    def _marks(self) -> set[str]:
        return {self._decimal} if self._decimal else decimal_marks(self.spellings(self._numbers))

    def _is_decimal(self, mark: str, cell: str) -> bool:
        if len(self._marks) == 1:
            return mark in self._marks
        # Semicolons are what spreadsheets write where a point groups thousands.
        if mark == "." and (self._marks or self._top.separator != ";"):
            return True
        raise UserError(
            f"{self.name}: {cell} could hold a decimal {'point' if mark == '.' else 'comma'} or a "
            "thousands separator; save the numbers with no grouping, or declare the decimal mark"
        )


def tidy(column: str, cell: str) -> str:
    """Empty if the cell is one of the ways to write nothing."""
    text = cell.strip()
    if column != "file":  # a path must match to the byte
        text = unicodedata.normalize("NFC" if column == "name" else "NFKC", UNSEEN.sub("", text))
        text = " ".join(text.split()).removesuffix("." if column in KEYWORDS else "")
    if column not in NAMES:
        return "" if text.lower() in BLANKS else text
    return text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text
