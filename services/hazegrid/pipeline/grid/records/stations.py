"""A region's stations: where each one stood in any hour, and whether it was in use."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import MAX_STATIONS, MAX_STATIONS_EVER, Pace, Station, Status

MAX_MOVES, MAX_PERIODS = 100, 1000  # the places, and the statuses, that are kept for one station
UNDATED = -1  # stands for the hour of a status that was sent without one


class Placement(BaseModel):
    """Where a station stood, from the hour `since` until its next placement."""

    since: int
    lat: float
    lon: float


class StatusPeriod(BaseModel):
    """A station's status, from the hour `since` until its next period."""

    since: int
    status: Status


class StationEntry(BaseModel):
    """All that is registered about one station."""

    number: int
    name: str
    reference: bool  # False for a low-cost sensor
    places: list[Placement]  # in order of time
    added: int = 0  # the hour in which the station was first sent
    periods: list[StatusPeriod] = []  # in order of time; before the first, the station is active
    sent_statuses: dict[int, Status] = {}  # those in its `Station` records, by hour or `UNDATED`
    pace: Pace | None = None  # as its records state it
    places_version: str | None = None  # the `Station.listing` that its places came with

    def place_at(self, hour: int) -> Placement:
        return next((p for p in reversed(self.places) if p.since <= hour), self.places[0])

    def status_at(self, hour: int) -> Status:
        return next((p.status for p in reversed(self.periods) if p.since <= hour), "active")

    def counts_for_limit(self, now: int) -> bool:
        """Returns whether the station counts towards the region's limit of `MAX_STATIONS`.

        Every station counts, unless it is retired and is not due to come back.
        """
        coming = [period.status for period in self.periods if period.since > now]
        return any(status != "retired" for status in (self.status_at(now), *coming))


class Stations(BaseModel):
    """A region's station registry. A station keeps its number for good, even once it is retired."""

    numbers: dict[str, int] = {}  # by station id
    entries: list[StationEntry] = []  # by number

    @property
    def reference(self) -> Array:
        """A mask of the references, by station number."""
        return np.array([entry.reference for entry in self.entries])

    def km(self, hour: int, cells: Cells, numbers: Iterable[int] | None = None) -> Array:
        """Returns where the stations `numbers`, or all, stood in an hour, as [station, 2] in km."""
        entries = self.entries if numbers is None else [self.entries[n] for n in numbers]
        places = [entry.place_at(hour) for entry in entries]
        return cells.km([place.lat for place in places], [place.lon for place in places])

    def find(self, station_id: str) -> int:
        """Returns a station's number. Raises `Refused` if the station is unknown."""
        if station_id not in self.numbers:
            raise Refused("unknown", f"station {station_id} is unknown; send its position first")
        return self.numbers[station_id]

    def find_reporting(self, station_id: str, hour: int) -> int:
        """Returns a station's number. Raises `Refused` if it is unknown, or retired for `hour`."""
        if self.entries[number := self.find(station_id)].status_at(hour) == "retired":
            reason = f"station {station_id} is retired for that hour; see `hazegrid restore`"
            raise Refused("retired", reason)
        return number

    def add(
        self, station: Station, since: int | None, now: int, backfill: bool = False
    ) -> int | None:
        """Registers or updates a station. Returns the first hour affected, or None if none is.

        A move holds from the hour `since`, or else from `now`. A record whose `listing` has changed
        replaces all the station's known places, unless it comes in a `backfill`. Raises `Refused`
        if the region has no room for another station.
        """
        start = now if since is None else since
        if is_new := station.station_id not in self.numbers:
            if len(self.entries) >= MAX_STATIONS_EVER:
                limit = f"{MAX_STATIONS_EVER:,} stations, with the retired ones"
                raise Refused("limit", f"a region holds at most {limit}")
            if station.status != "retired" or start > now:
                self._check_room(now)
            self.numbers[station.station_id] = n = len(self.entries)
            self.entries.append(
                StationEntry(number=n, name="", reference=True, places=[], added=now)
            )
        entry = self.entries[self.numbers[station.station_id]]
        entry.pace = station.pace or entry.pace  # this changes nothing on the map
        before = entry.model_copy()
        entry.name = station.name or entry.name
        entry.reference = station.kind == "reference" if station.kind else entry.reference

        first_place = Placement(since=since or 0, lat=station.lat, lon=station.lon)
        is_new_position = all((p.lat, p.lon) != (station.lat, station.lon) for p in entry.places)
        # An undated record of a former position is taken for a redelivery, and not for a move back.
        if since is not None or is_new_position:
            place = first_place if is_new else first_place.model_copy(update={"since": start})
            others = [p for p in entry.places if p.since != place.since]
            entry.places = sorted([*others, place], key=lambda p: p.since)[-MAX_MOVES:]
        changed = entry != before

        if not backfill and station.listing and station.listing != before.places_version:
            entry.places_version = station.listing
            # Release 0.1.0 stored no version. For its stations, only a new position shows that the
            # list has changed.
            if before.places_version is not None or (is_new_position and not is_new):
                entry.places = [first_place]
                return 0
        return start if changed else None

    def out_of_use(self, hour: int) -> list[int]:
        """Returns the numbers of the stations that are muted or retired in an hour."""
        return [e.number for e in self.entries if e.periods and e.status_at(hour) != "active"]

    def set_status(self, number: int, periods: list[StatusPeriod], now: int) -> bool:
        """Replaces a station's statuses from the first of `periods` on. Returns True on change.

        Raises `Refused`, and changes nothing, if a limit would be exceeded.
        """
        after = (entry := self.entries[number]).model_copy()
        after.periods = [each for each in entry.periods if each.since < periods[0].since]
        for period in periods:
            if period.status != after.status_at(period.since):
                after.periods.append(period)
        if len(after.periods) > MAX_PERIODS:
            raise Refused("limit", f"a station's status may change {MAX_PERIODS:,} times")
        if after.counts_for_limit(now) and not entry.counts_for_limit(now):
            self._check_room(now)
        changed, entry.periods = after.periods != entry.periods, after.periods
        return changed

    def _check_room(self, now: int) -> None:
        if len(self.entries) < MAX_STATIONS:
            return
        if sum(entry.counts_for_limit(now) for entry in self.entries) >= MAX_STATIONS:
            reason = f"a region holds at most {MAX_STATIONS} stations; retire one to make room"
            raise Refused("limit", reason)
