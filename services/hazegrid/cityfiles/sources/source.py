"""One table of a file, read into frames of sound records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial

import numpy as np

from hazegrid.cityfiles.sources.clock import Clock
from hazegrid.cityfiles.sources.frames import Faults, Frame, is_given, read_each
from hazegrid.cityfiles.sources.headers import Header
from hazegrid.cityfiles.sources.kinds import PHOTOS, PLACE, READINGS, STATIONS, WEATHER, WORDS
from hazegrid.cityfiles.sources.measures import Measures
from hazegrid.cityfiles.sources.remarks import coordinates_in
from hazegrid.cityfiles.sources.roster import Roster
from hazegrid.cityfiles.sources.values import Values, misplaced
from hazegrid.cityfiles.tables.pages import RowSource
from hazegrid.cityfiles.tables.sheet import Block, Sheet
from hazegrid.domain.arrays import Array
from hazegrid.domain.coordinates import to_wgs84
from hazegrid.domain.errors import RefusalCode
from hazegrid.domain.records import Station
from hazegrid.domain.region import Region
from hazegrid.messages.public import Refusal


@dataclass
class Setting:
    """The city that sources are read for."""

    zone: tzinfo
    region: Region | None  # None while its box is still to be found
    refuse: Callable[[Refusal], None]
    roster: Roster = field(default_factory=Roster)
    knows_all_stations: bool = False  # a running region may have been sent others
    fills_only: bool = False  # it corrects no station that is listed already


class Source:
    def __init__(self, page: RowSource, header: Header, setting: Setting) -> None:
        self.name, self.header, self.kind = page.name, header, header.kind
        self._setting, self._declared = setting, header.declared
        numbers = [heading.position for heading in header.stations.values()]
        dates, decimal = self._declared.dates, self._declared.decimal
        self._sheet = Sheet(page, header.top, header.headings, numbers, dates, decimal)
        self._values = Values(self._sheet)
        self._clock = Clock(self._sheet, header, setting.zone)
        self._coordinates = coordinates_in(self._sheet) or self._declared.coordinates
        self._measures = Measures(self._sheet, header, self._values)
        self.ref, self.hour_ending = self._sheet.ref, self._clock.hour_ending
        self.rows_used = 0

    @property
    def used(self) -> set[int]:
        """The positions of its columns."""
        headings = (*self._sheet.headings.values(), *self.header.stations.values())
        return {heading.position for heading in headings}

    @property
    def notes(self) -> list[str]:
        """Of what was passed over. Complete once it is read."""
        return [f"{self.name}: {note}" for note in self._measures.notes]

    @property
    def places_stations(self) -> bool:
        has_positions = {*PLACE} <= {*self._sheet.headings} or bool(self.header.format.sites)
        return self.kind is STATIONS or (self.kind is READINGS and has_positions)

    def frames(self) -> Iterator[Frame]:
        """Stations go to the roster instead."""
        for block in self._sheet.blocks():
            refusals: list[tuple[int, RefusalCode, str]] = [
                (line, "invalid", reason) for line, reason in block.misshapen
            ]
            frame = self._sound(block, refusals)
            for line, code, reason in sorted(refusals):
                self._refuse(self.ref(line), code, reason)
            self.rows_used += len(frame)
            if self.kind is STATIONS:
                refs, fills_only = map(self.ref, frame.lines), self._setting.fills_only
                for ref, reason in self._setting.roster.enrol(frame, refs, fills_only):
                    self.rows_used -= 1
                    self._refuse(ref, "invalid", reason)
                continue
            if self.kind is READINGS and "lat" in frame.columns:
                self._setting.roster.follow(frame, self.name)
            if self.kind is READINGS and self._declared.kind and not self._setting.fills_only:
                self._setting.roster.mark({*frame["station_id"]}, self._declared.kind)
            kept = {name: frame[name] for name in self.kind.columns if name in frame.columns}
            yield Frame(frame.lines, kept)
        if self.rows_used:
            self._clock.check_hourly()

    def _refuse(self, ref: str, code: RefusalCode, reason: str) -> None:
        self._setting.refuse(Refusal(record=ref, code=code, reason=reason))

    def _sound(self, block: Block, refusals: list[tuple[int, RefusalCode, str]]) -> Frame:
        """A faulty measurement is dropped alone, and any other fault costs its row."""
        facts, faults = self._facts(block)
        sound = np.ones(len(facts), bool)
        sound[[*faults]] = False
        extras, unusable = self._measures.extras(block)
        facts.columns |= extras
        if "status" in extras:  # an empty cell takes a status back, and a faulty one says nothing
            is_empty = ~is_given(extras["status"])
            is_empty[[row for row, _ in unusable]] = False
            extras["status"][is_empty] = ""
        lost = [(row, reason) for row, reason in unusable if sound[row]]
        if not self.kind.measures:
            refusals += [(block.lines[row], "invalid", reason) for row, reason in faults.items()]
            refusals += [(block.lines[row], "value-dropped", reason) for row, reason in lost]
            return facts.only(sound)
        frames, dropped = [], []
        measured = np.zeros(len(facts), bool)
        for columns, bad in self._measures.read(block):
            given = np.any([is_given(columns[m]) for m in self.kind.measures if m in columns], 0)
            frames.append(Frame(facts.lines, facts.columns | columns).only(given & sound))
            measured |= given
            dropped += bad
        # The rows of a format with weather are judged twice, but should be refused once.
        repeats = self.kind is WEATHER and self.header.format.has_weather
        whole = {row: faults[row] for row in faults if measured[row] and not repeats}
        for row, reason in [*dropped, *(each for each in lost if measured[each[0]])]:
            if row in faults or not measured[row]:
                whole.setdefault(row, faults.get(row, reason))
            else:
                refusals.append((block.lines[row], "value-dropped", reason))
        refusals += [(block.lines[row], "invalid", reason) for row, reason in whole.items()]
        return Frame.joined(frames)

    def _facts(self, block: Block) -> tuple[Frame, Faults]:
        """All but the measurements, and each row's first fault."""
        frame = Frame(np.array(block.lines, int), {})
        faults: Faults = {}
        apart = (*self.kind.measures, *self.kind.extras)
        for column in dict.fromkeys((*self.kind.columns, "name", "kind", *PLACE)):
            if column == "time":
                frame.columns[column], found = self._clock.times(block)
            elif column in self._sheet.headings and column not in apart:
                frame.columns[column], found = self._column(column, self._cells(block, column))
            else:
                continue
            faults = found | faults
        if "lat" in frame.columns and "lon" in frame.columns:
            lat, lon = to_wgs84(frame["lat"], frame["lon"], self._coordinates)
            frame.columns.update(lat=lat, lon=lon)
            if self.kind is not PHOTOS:  # which are placed with more care
                faults = misplaced(self.kind, lat, lon, self._setting.region) | faults
        if self.kind in (STATIONS, READINGS) or "station_id" in self._sheet.headings:
            faults = self._name_stations(block, frame) | faults
        for column in self.kind.required:
            if column not in self.kind.measures and not (self.header.stations and column != "time"):
                blank = np.flatnonzero(~is_given(frame[column])).tolist()
                faults = dict.fromkeys(blank, f"{column} is missing") | faults
        return frame, faults

    def _cells(self, block: Block, column: str) -> Sequence[str]:
        return block.columns[self._sheet.headings[column].position]

    def _column(self, column: str, cells: Sequence[str]) -> tuple[Array, Faults]:
        if column in ("since", "issued_at"):
            return read_each(cells, partial(self._clock.other, column))
        record = Station if self.kind is READINGS else self.kind.record
        values, faults = read_each(cells, self._values.reader(record, column), column in WORDS)
        # A reading can do without its station's description.
        return values, {} if self.kind is READINGS and column in ("name", "kind") else faults

    def _name_stations(self, block: Block, frame: Frame) -> Faults:
        """Sets each row's `station_id`, and what follows from it."""
        if self.header.stations:
            return {}
        if "station_id" in self._sheet.headings:
            written = self._column("station_id", self._cells(block, "station_id"))[0]
        elif self._declared.station:
            written = np.full(len(frame), self._declared.station, object)
        else:
            written = self._column("station_id", self._cells(block, "name"))[0]
        placed = is_given(frame["lat"] + frame["lon"]) | (self.kind is STATIONS)
        unplaced = written.copy()
        unplaced[placed] = None
        names, faults = read_each(unplaced.tolist(), self._listed, True)
        names[placed] = read_each(written[placed].tolist(), self._placed, True)[0]
        frame.columns["station_id"] = names
        if self.kind is WEATHER:
            for column in PLACE:
                frame.columns[column] = read_each(names.tolist(), partial(self._at, column))[0]
        elif self._declared.kind or self.header.format.prefix:
            usual = np.where(is_given(frame["kind"]), frame["kind"], "low-cost")
            kinds = np.full(len(frame), self._declared.kind) if self._declared.kind else usual
            frame.columns["kind"] = kinds.astype(object)
        return faults

    def _placed(self, written: str | None) -> str | None:
        if written is None:
            return None
        name = self.header.format.prefix + written
        return (self.kind is READINGS and self._setting.roster.find(name)) or name

    def _listed(self, written: str | None) -> str | None:
        format, setting = self.header.format, self._setting
        if written is None:
            return None
        found = setting.roster.find(format.prefix + written, format.sites)
        if not found and (setting.knows_all_stations or self.kind is WEATHER):
            raise ValueError(f"station {written} has no position: list it in a table of stations")
        return found or written

    def _at(self, column: str, station: str | None) -> float | None:
        places = self._setting.roster.places.get(station or "")
        return getattr(places[max(places)], column) if places else None
