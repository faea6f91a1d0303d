"""A source's measurements: with a column for each, or a row for each, or a column a station."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from hazegrid.cityfiles.sources.frames import Faults, read_each
from hazegrid.cityfiles.sources.headers import Header
from hazegrid.cityfiles.sources.kinds import READINGS, WORDS
from hazegrid.cityfiles.sources.remarks import check_unit
from hazegrid.cityfiles.sources.values import Values, humidity
from hazegrid.cityfiles.tables.headings import Heading, match_headings
from hazegrid.cityfiles.tables.sheet import Block, Sheet, tidy
from hazegrid.cityfiles.tables.units import SAME, UNITS, Conversion, conversion, is_unit
from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import CHANNELS, POLLUTANTS

MOST_NAMED = 10  # parameters that are passed over
LONGER_MEAN = re.compile(r"(?i)\b(24|8|12)\W?h|da(y|ily)|annual|nowcast|rolling|running")

Measured = tuple[dict[str, Array], list[tuple[int, str]]]  # columns, and faults by row


class Measures:
    def __init__(self, sheet: Sheet, header: Header, values: Values) -> None:
        self._sheet, self._header, self._values = sheet, header, values
        self._declared = header.declared
        self._left_out: list[str] = []
        self._passed_over: Counter[str] = Counter()
        self._columns: dict[str, Heading] = {}
        self._extras: dict[str, Heading] = {}
        for column in (*header.kind.measures, "dew_point", *header.kind.extras):
            if heading := sheet.headings.get(column):
                self._admit(column, heading)
        if header.kind is READINGS:
            check_unit(sheet, header)

    @property
    def notes(self) -> list[str]:
        names = ", ".join(name[:40] for name, _ in self._passed_over.most_common(MOST_NAMED))
        total = self._passed_over.total()
        return [*self._left_out, *[f"{total:,} rows not used, of {names}"] * bool(total)]

    def read(self, block: Block) -> Iterator[Measured]:
        """One set of columns; or one for each station, if each has a column."""
        if self._columns:
            yield self._side_by_side(block)
        elif "value" in self._sheet.headings:
            yield self._stacked(block, self._pollutants(block), self._sheet.headings["value"])
        elif self._header.stations:
            pollutants = self._pollutants(block)
            for station, heading in self._header.stations.items():
                columns, faults = self._stacked(block, pollutants, self._sheet.with_unit(heading))
                columns["station_id"] = np.full(len(block.lines), station, object)
                yield columns, [(row, f"{station}: {reason}") for row, reason in faults]

    def extras(self, block: Block) -> Measured:
        """What goes with a row's measurements. The row's unit and quality are not about them."""
        columns, faults = {}, list[tuple[int, str]]()
        for column, heading in self._extras.items():
            columns[column], found = self._alone(block, column, heading)
            faults += found.items()
        return columns, faults

    def _admit(self, column: str, heading: Heading) -> None:
        """A column in the wrong unit is left out, unless it is the one that matters."""
        try:
            self._conversion(column, heading.note)
        except ValueError as error:
            advice = "" if is_unit(heading.note) else ", or declare its unit"
            if column == "pm25" or (column in CHANNELS and "pm25" not in self._columns):
                raise UserError(f"{self._sheet.name}: {error}{advice}") from None
            self._left_out.append(f"{heading.written} is not used, as {error}{advice}")
        else:
            is_extra = column in self._header.kind.extras
            (self._extras if is_extra else self._columns)[column] = heading

    def _conversion(self, column: str, note: str, row_unit: str = "") -> Conversion:
        """What the file says outweighs what is declared."""
        declared = self._declared.unit_of(column)
        unit = note if is_unit(note) else row_unit or declared or note
        return conversion(column, unit) if unit and column in UNITS else SAME

    def _side_by_side(self, block: Block) -> Measured:
        columns = {}
        faults: list[tuple[int, str]] = []
        for column, heading in self._columns.items():
            cells = block.columns[heading.position]
            if {"unit", "quality"} & {*self._sheet.headings}:
                rows = [*zip(repeat((column, "")), cells, *self._remarks(block), strict=False)]
                columns[column], found = read_each(rows, partial(self._value, heading))
            else:
                columns[column], found = self._alone(block, column, heading)
            faults += found.items()
        if (dew_point := columns.pop("dew_point", None)) is not None and "temperature" in columns:
            columns.setdefault("humidity", humidity(columns["temperature"], dew_point))
        return columns, faults

    def _alone(self, block: Block, column: str, heading: Heading) -> tuple[Array, Faults]:
        unit = self._conversion(column, heading.note)
        read = self._values.reader(self._header.kind.record, column, unit)
        return read_each(block.columns[heading.position], read, column in WORDS)

    def _stacked(self, block: Block, pollutants: list[Any], heading: Heading) -> Measured:
        cells = block.columns[heading.position]
        rows = [*zip(pollutants, cells, *self._remarks(block), strict=False)]
        values, faults = read_each(rows, partial(self._value, heading))
        names = np.array([name for name, _ in pollutants], str)
        present = [name for name in POLLUTANTS if name == "pm25" or name in names]
        columns = {name: np.where(names == name, values, np.nan) for name in present}
        return columns, [*faults.items()]

    def _remarks(self, block: Block) -> Iterator[Sequence[str]]:
        for column in ("unit", "quality"):
            heading = self._sheet.headings.get(column)
            yield block.columns[heading.position] if heading else [""] * len(block.lines)

    def _pollutants(self, block: Block) -> list[tuple[str, str]]:
        """Each row's, or an empty name; and the unit written with it."""
        if not (heading := self._sheet.headings.get("parameter")):
            return [(self._declared.pollutant or "pm25", "")] * len(block.lines)
        cells, found = block.columns[heading.position], {}
        for cell, count in Counter(cells).items():
            named = match_headings([cell], POLLUTANTS, self._declared.columns).items()
            found[cell] = next(((name, each[0].note) for name, each in named), ("", ""))
            if not found[cell][0] or LONGER_MEAN.search(found[cell][1]):
                found[cell] = ("", "")
                known = cell in self._passed_over or len(self._passed_over) < 100 * MOST_NAMED
                self._passed_over[(cell.strip() or "no parameter") if known else "others"] += count
        return [found[cell] for cell in cells]

    def _value(self, heading: Heading, row: tuple[tuple[str, str], str, str, str]) -> Any:
        (pollutant, note), cell, unit, quality = row
        if not pollutant or not tidy("value", cell):
            return None
        factor = self._conversion(pollutant, note or heading.note, tidy("unit", unit))
        value = self._values.reader(self._header.kind.record, pollutant, factor)(cell)
        if value is not None and tidy("quality", quality).lower() not in ("", "valid"):
            raise ValueError(f"it is marked {quality[:40]!r}, not Valid")
        return value
