"""Reads a table's hints about its time zone, units, pollutant and coordinate system.

A hint may be in a title, a sheet's tab, a note in a heading, or an unmatched column. A title is
free text, so it never sets an option. If it contradicts a default, the file is refused until the
operator declares the option.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from itertools import islice

from hazegrid.cityfiles.sources.headers import Header, HeaderNotFound
from hazegrid.cityfiles.tables.headings import Heading, match_headings, normalised
from hazegrid.cityfiles.tables.row_sources import RowSource
from hazegrid.cityfiles.tables.sheet import DEGREES, Sheet
from hazegrid.cityfiles.tables.times import read_offset
from hazegrid.domain.coordinates import CoordinateSystem
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import CHANNELS, POLLUTANTS
from hazegrid.domain.region import parse_zone

# Matches a mention of UTC, but not one after a time, as in "Exported at 10:00 UTC".
UTC_MENTION = re.compile(r"(?<!:\d\d )\b(UTC|GMT)( ?[+-] ?\d\d?(:?\d\d)?)?\b")
ZONE_HEADINGS = ("timezone", "tz", "utcoffset", "时区")
ENDING = re.compile(r"(?i)(hour|period|time)\W{1,2}ending|end of (the |each )?(hour|period)")
OTHER_UNIT = re.compile(r"(?i)\b(mg ?/? ?m\W?3|aqi)\b")
MICROGRAMS = re.compile(r"(?i)\b[uμ]g")
SYSTEMS: dict[CoordinateSystem, str] = {
    "gcj-02": "gcj|amap|高德|腾讯|火星",
    "bd-09": "bd09|baidu|百度",
}
QUANTITY = re.compile(
    r"(?i)(?<![a-z])(pm[ _]?(?:2[.,_]?5|10|1)|no[2x]|so2|o3|ozone|co2?|aqi"
    r"|temp(?:erature)?|humidity|rh|pressure|wind|rain)(?![a-z\d])|温度|湿度"
)
SAMPLED_ROWS = 50


def hinted_zone(sheet: Sheet, header: Header) -> tuple[str, tzinfo] | None:
    """Returns the time zone that a table's title or time zone column names, as (text, zone).

    The column takes priority, and a title can name only UTC or an offset from it. Returns None
    unless exactly one name is found and it is a valid zone. Two spellings count as two names.
    """
    named = {match[0] for match in UTC_MENTION.finditer(header.title)}
    if positions := [
        h.position for h in header.unused_headings if normalised(h.written) in ZONE_HEADINGS
    ]:
        named = {*sheet.distinct_cells(positions)} - {""}
    if len(named) == 1:
        for read in (read_offset, parse_zone):
            with suppress(ValueError):
                return min(named), read(min(named))
    return None


def check_hour_ending(sheet: Sheet, header: Header) -> None:
    """Raises `UserError` if the title says that the times are the ends of their hours."""
    if phrase := ENDING.search(header.title):
        raise UserError(
            f"{sheet.name} says {phrase[0]!r}: declare that the source is hour-ending, "
            "or that it is not"
        )


def check_unit(sheet: Sheet, header: Header) -> None:
    """Raises `UserError` if the title mentions mg/m³ or AQI, and nothing gives the values' unit."""
    columns = ("pm25", *CHANNELS, "value")
    named = (sheet.headings[name] for name in columns if name in sheet.headings)
    headings = [*named, *map(sheet.with_unit, header.stations.values())]
    has_unit = "unit" in sheet.headings or all(heading.note for heading in headings)
    if has_unit or header.declared.unit_of(header.declared.pollutant or "pm25"):
        return
    title = unicodedata.normalize("NFKC", header.title)
    if (phrase := OTHER_UNIT.search(title)) and not MICROGRAMS.search(title):
        raise UserError(f"{sheet.name} speaks of {phrase[0]}: declare its unit")


def coordinates_in(sheet: Sheet) -> CoordinateSystem | None:
    """Returns the coordinate system that a heading names, as in `Lat (GCJ-02)`, or None.

    Raises `UserError` for degrees that count towards the west or the south.
    """
    headings = [sheet.headings[column] for column in DEGREES if column in sheet.headings]
    for heading in headings:
        if re.fullmatch("(deg(rees)?)?(w(est)?|s(outh)?)", normalised(heading.note)):
            raise UserError(
                f"{sheet.name} has {heading.written}: give degrees north and east, "
                "with a minus sign for south and west"
            )
    notes = normalised(" ".join(heading.note for heading in headings))
    return next((system for system, phrase in SYSTEMS.items() if re.search(phrase, notes)), None)


def with_quantity(table: RowSource, header: Header) -> Header:
    """Returns the header with its pollutant worked out, if the headings do not name one.

    This applies to a table with a `value` column, or a column for each station. A column of
    pollutant names decides, or else the sheet's tab. Otherwise the values are of the declared
    pollutant, or PM2.5 by default. Raises `UserError` if none is declared and the file's name or
    title mentions another quantity, and `HeaderNotFound` if the tab names one such as humidity.
    """
    if not header.has_unnamed_values:
        return header
    if heading := _column_of_pollutants(table, header):
        return replace(header, headings=header.headings | {"parameter": [heading]})
    if len(named := _quantities_in(table.label)) == 1:
        if not (found := match_headings(named, POLLUTANTS, {})):
            raise HeaderNotFound(f"{table.name} holds {named[0]}, which is no concentration")
        declared = header.declared.model_copy(update={"pollutant": min(found)})
        return replace(header, declared=declared)
    others = [q for q in _quantities_in(f"{table.name} {header.title}") if normalised(q) != "pm25"]
    if others and not header.declared.pollutant:
        raise UserError(f"{table.name} may hold {others[0]}, not PM2.5: declare its pollutant")
    return header


def _quantities_in(text: str) -> list[str]:
    return [match[0] for match in QUANTITY.finditer(unicodedata.normalize("NFKC", text))]


def _column_of_pollutants(table: RowSource, header: Header) -> Heading | None:
    """Finds an unmatched column whose cells name pollutants, whatever its heading is."""
    rows = [cells for _, cells in islice(table.rows_under(header.row), SAMPLED_ROWS)]
    for heading in header.unused_headings:
        cells = [row[heading.position] for row in rows if heading.position < len(row)]
        if {*match_headings(cells, POLLUTANTS, {})} - {"co"}:  # CO may also mean Colorado
            return heading
    return None
