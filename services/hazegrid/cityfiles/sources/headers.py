"""Finds a page's header, and which kind of table it heads."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.sources.formats import Format, format_of
from hazegrid.cityfiles.sources.kinds import READINGS, STATIONS, WEATHER, Kind
from hazegrid.cityfiles.sources.roster import Roster
from hazegrid.cityfiles.tables.headings import Heading, folded, match_headings, name_and_note
from hazegrid.cityfiles.tables.pages import RowSource, Top
from hazegrid.cityfiles.tables.sheet import tidy
from hazegrid.domain.errors import UserError
from hazegrid.domain.records import CONCENTRATIONS


class NoHeader(UserError):
    """The page holds none of the tables that were looked for."""


@dataclass(frozen=True)
class Header:
    top: Top
    kind: Kind
    format: Format
    declared: Declared
    headings: dict[str, list[Heading]]
    stations: dict[str, Heading] = field(default_factory=dict)  # if each has a column
    title: str = ""  # the lines above it

    @property
    def has_unnamed_values(self) -> bool:
        return bool(self.stations or "value" in self.headings) and "parameter" not in self.headings

    @property
    def spare(self) -> list[Heading]:
        """Those that are neither used, nor declared to be ignored."""
        used = [*self.stations.values(), *(h for found in self.headings.values() for h in found)]
        taken = {heading.position for heading in used}
        ignored = {folded(h) for h, column in self.declared.columns.items() if column == "ignore"}
        return [
            Heading(position, cell.strip(), "")
            for position, cell in enumerate(self.top.cells)
            if position not in taken and folded(cell) not in ignored
        ]

    @property
    def missing(self) -> list[str]:
        has = {*self.headings, *["time"] * has_time(self.headings)}
        if self.stations or self.declared.station or "name" in has:
            has.add("station_id")
        missing = [column for column in self.kind.required if column not in has]
        if self.kind is READINGS and not (self.stations or has & {"value", *CONCENTRATIONS}):
            missing.append("pm25")
        if self.kind is WEATHER and not has & {*WEATHER.measures}:
            missing.append("temperature or other weather")
        return missing


def find_header(
    page: RowSource, kinds: Collection[Kind], declared: Declared, roster: Roster
) -> Header:
    if station := page.label and roster.find(page.label):
        declared = declared.model_copy(update={"station": station})
    nearest, tops = None, page.tops()
    for top in tops:
        format = format_of(top.cells)
        headers = [_header(top, kind, format, declared.over(format.declared)) for kind in kinds]
        if fitting := [header for header in headers if not header.missing]:
            return _titled(_likeliest(page, fitting), tops)
        for header in headers:
            if (wide := _wide(header, roster)) and not wide.missing:
                return _titled(wide, tops)
            if nearest is None or len(header.headings) > len(nearest.headings):
                nearest = header
    raise NoHeader(_why_none(page, nearest, kinds))


def has_time(columns: Collection[str]) -> bool:
    return "time" in columns or "date" in columns or {"year", "month", "day"} <= {*columns}


def weather_in(header: Header) -> Header:
    """Of a format that gives each station's weather beside its readings."""
    wanted = (*WEATHER.wanted, "station_id")
    headings = match_headings(header.top.cells, wanted, header.declared.columns)
    return replace(header, kind=WEATHER, headings=headings)


def _header(top: Top, kind: Kind, format: Format, declared: Declared) -> Header:
    marked = ["quality"] * ("quality" in declared.columns.values() and kind is READINGS)
    headings = match_headings(top.cells, [*kind.wanted, *marked], declared.columns)
    if kind is READINGS and {*CONCENTRATIONS} & {*headings}:
        headings = {name: h for name, h in headings.items() if name not in ("parameter", "value")}
    for extra in kind.extras:
        # Neither of two is used, and the weather that a format gives is not the sensor's own.
        if headings.get(extra, [])[1:] or (format.has_weather and kind is READINGS):
            headings.pop(extra, None)
    return Header(top, kind, format, declared, headings)


def _titled(header: Header, tops: list[Top]) -> Header:
    above = {top.line: " ".join(top.cells) for top in tops if top.line < header.top.line}
    return replace(header, title=" ".join(above.values()))


def _wide(header: Header, roster: Roster) -> Header | None:
    """Any title might pass for such a header, so it must name a known station."""
    if header.kind is not READINGS or "station_id" in header.headings:
        return None
    if not has_time(header.headings) or {"value", *CONCENTRATIONS} & {*header.headings}:
        return None
    stations: dict[str, Heading] = {}
    for position, cell, _ in header.spare:
        for name, note in ((cell, ""), name_and_note(cell)):
            if name.strip() and (found := roster.find(tidy("name", name), header.format.sites)):
                if found in stations:
                    raise UserError(f"the header on line {header.top.line} has {found} twice")
                stations[found] = Heading(position, cell, note)
                break
    # A column of humidity or temperature would be of none of the stations in particular.
    headings = {name: h for name, h in header.headings.items() if name not in READINGS.extras}
    return replace(header, headings=headings, stations=stations) if stations else None


def _likeliest(page: RowSource, headers: list[Header]) -> Header:
    """One that the file is named after; or else the one that explains the most."""
    if any(h.kind in (READINGS, WEATHER) for h in headers):  # such as station_data.csv
        headers = [h for h in headers if h.kind is not STATIONS]
    words = {word.removesuffix("s") for word in re.findall("[a-z]+", page.name.lower())}
    headers = [h for h in headers if h.kind.name.removesuffix("s") in words] or headers
    headers = [h for h in headers if h.kind is READINGS] or headers
    headers = [h for h in headers if "time" in h.kind.columns] or headers
    # A list of places has names too, but only one of stations has ids.
    likelier = [h for h in headers if h.kind is not STATIONS or "station_id" in h.headings]
    headers = likelier or headers
    if headers[1:]:
        names = " or ".join(header.kind.name for header in headers)
        raise UserError(f"{page.name} could hold {names}: say which with --table")
    return headers[0]


def _why_none(page: RowSource, nearest: Header | None, kinds: Collection[Kind]) -> str:
    if nearest is None or not nearest.headings:
        kind = next(iter(kinds)) if len(kinds) == 1 else READINGS
        needed = ", ".join([*kind.required, *["pm25"] * (kind is READINGS)])
        return f"{page.name} has no header that is known; one of {kind.name} has {needed}"
    written = ", ".join(filter(None, map(str.strip, nearest.top.cells)))[:200]
    advice = "Rename a column, or declare what it is"
    if nearest.kind is READINGS and "station_id" in nearest.missing:
        advice = (
            "If each station has a column, list the stations first"
            if "pm25" in nearest.missing
            else "If it is of one station, declare which"
        )
    return (
        f"{page.name} has no {' or '.join(nearest.missing)} column, for {nearest.kind.name}; "
        f"line {nearest.top.line} has {written}. {advice}"
    )
