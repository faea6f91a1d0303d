"""What a page says beside its headings' names: in its title, in brackets or in a spare column.

A title is prose, so it is never obeyed. But a default must not contradict it.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import tzinfo

from hazegrid.cityfiles.sources.headers import Header
from hazegrid.cityfiles.tables.headings import folded
from hazegrid.cityfiles.tables.sheet import DEGREES, Sheet
from hazegrid.cityfiles.tables.times import read_offset
from hazegrid.domain.coordinates import System
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import CHANNELS
from hazegrid.domain.region import zone_named

# Not as in "Exported at 10:00 UTC".
UNIVERSAL = re.compile(r"(?<!:\d\d )\b(UTC|GMT)( ?[+-] ?\d\d?(:?\d\d)?)?\b")
ZONE_HEADINGS = ("timezone", "tz", "utcoffset", "时区")
ENDING = re.compile(r"(?i)(hour|period|time)\W{1,2}ending|end of (the |each )?(hour|period)")
OTHER_UNIT = re.compile(r"(?i)\b(mg ?/? ?m\W?3|aqi)\b")
MICROGRAMS = re.compile(r"(?i)\b[uμ]g")
SYSTEMS: dict[System, str] = {"gcj-02": "gcj|amap|高德|腾讯|火星", "bd-09": "bd09|baidu|百度"}


def remarked_zone(sheet: Sheet, header: Header) -> tuple[str, tzinfo] | None:
    """The one clock that the page speaks of, and its words for it."""
    named = {match[0] for match in UNIVERSAL.finditer(header.title)}
    if positions := [h.position for h in header.spare if folded(h.written) in ZONE_HEADINGS]:
        named = {*sheet.spellings(positions)} - {""}
    if len(named) == 1:
        for read in (read_offset, zone_named):
            with suppress(ValueError):
                return min(named), read(min(named))
    return None


def check_hour_ending(sheet: Sheet, header: Header) -> None:
    if words := ENDING.search(header.title):
        raise UserError(
            f"{sheet.name} says {words[0]!r}: declare that the source is hour-ending, "
            "or that it is not"
        )


def check_unit(sheet: Sheet, header: Header) -> None:
    """Of PM2.5, if neither its column nor a declaration gives one."""
    columns = ("pm25", *CHANNELS, "value")
    named = (sheet.headings[name] for name in columns if name in sheet.headings)
    headings = [*named, *map(sheet.with_unit, header.stations.values())]
    has_unit = "unit" in sheet.headings or all(heading.note for heading in headings)
    if has_unit or header.declared.unit_of(header.declared.pollutant or "pm25"):
        return
    title = unicodedata.normalize("NFKC", header.title)
    if (words := OTHER_UNIT.search(title)) and not MICROGRAMS.search(title):
        raise UserError(f"{sheet.name} speaks of {words[0]}: declare its unit")


def coordinates_in(sheet: Sheet) -> System | None:
    """As in `Lat (GCJ-02)`."""
    headings = [sheet.headings[column] for column in DEGREES if column in sheet.headings]
    for heading in headings:
        if re.fullmatch("(deg(rees)?)?(w(est)?|s(outh)?)", folded(heading.note)):
            raise UserError(
                f"{sheet.name} has {heading.written}: give degrees north and east, "
                "with a minus sign for south and west"
            )
    notes = folded(" ".join(heading.note for heading in headings))
    return next((system for system, words in SYSTEMS.items() if re.search(words, notes)), None)
