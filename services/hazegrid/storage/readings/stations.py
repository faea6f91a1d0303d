"""A region's stations: where each one stood in any hour, and whether it was in use."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import (
    MAX_STATIONS,
    MAX_STATIONS_EVER,
    RESERVED_FOR_REFERENCES,
    Pace,
    Station,
    Status,
)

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


class StationArrays(NamedTuple):
    """What every hour needs to know of all the stations, by station number."""

    reference: Array
    degrees: Array  # [station, 2]: the latitude and longitude of its first place
    moved: list[StationEntry]  # those with more than one place


class Stations(BaseModel):
    """A region's station registry. A station keeps its number for good, even once it is retired.

    Change it only through its methods, which keep its cached properties up to date.
    """

    numbers: dict[str, int] = {}  # by station id
    entries: list[StationEntry] = []  # by number

    @cached_property
    def arrays(self) -> StationArrays:
        return StationArrays(
            np.array([entry.reference for entry in self.entries], bool),
            np.reshape([(e.places[0].lat, e.places[0].lon) for e in self.entries], (-1, 2)),
            [entry for entry in self.entries if len(entry.places) > 1],
        )

    @cached_property
    def with_statuses(self) -> set[int]:
        """The numbers of the stations that may have been other than active."""
        return {entry.number for entry in self.entries if entry.periods}

    @property
    def reference(self) -> Array:
        """A mask of the references, by station number."""
        return self.arrays.reference

    def mask(self, numbers: Array | list[int]) -> Array:
        """Returns a mask of these stations, by station number."""
        chosen = np.zeros(len(self.entries), bool)
        chosen[numbers] = True
        return chosen

    def degrees(self, hours: int | Array) -> Array:
        """Returns each station's latitude and longitude in an hour, or in an hour of its own."""
        degrees = self.arrays.degrees.copy()
        hours = np.broadcast_to(hours, len(degrees))
        for entry in self.arrays.moved:
            place = entry.place_at(int(hours[entry.number]))
            degrees[entry.number] = place.lat, place.lon
        return degrees

    def km(self, hour: int, cells: Cells) -> Array:
        """Returns where the stations stood in an hour, as [station, 2] in km."""
        return cells.km(*self.degrees(hour).T)

    def put(self, entry: StationEntry) -> None:
        """Replaces a station's entry, such as with a copy that was made before a change."""
        self.entries[entry.number] = entry
        vars(self).pop("arrays", None)
        vars(self).pop("with_statuses", None)
        vars(self).pop("uncounted_by_hour", None)

    def find(self, station_id: str) -> int:
        """Returns a station's number. Raises `Refused` if the station is unknown."""
        if station_id not in self.numbers:
            raise Refused("unknown", f"station {station_id} is unknown; send its position first")
        return self.numbers[station_id]

    def find_reporting(self, station_id: str, hour: int) -> int:
        """Returns a station's number. Raises `Refused` if it is unknown, or retired for `hour`."""
        number = self.find(station_id)
        if number in self.with_statuses and self.entries[number].status_at(hour) == "retired":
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
            is_reference = station.kind != "low-cost"
            if len(self.entries) >= MAX_STATIONS_EVER + RESERVED_FOR_REFERENCES * is_reference:
                limit = f"{MAX_STATIONS_EVER:,} stations, with the retired ones"
                raise Refused("limit", f"a region holds at most {limit}")
            if station.status != "retired" or start > now:
                self._check_room(now, is_reference)
            self.numbers[station.station_id] = n = len(self.entries)
            self.entries.append(
                StationEntry(number=n, name="", reference=True, places=[], added=now)
            )
        vars(self).pop("arrays", None)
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

    def out_of_use(self, hour: int) -> Array:
        """Returns a mask of the stations that are muted or retired in an hour."""
        return self.mask(
            [n for n in self.with_statuses if self.entries[n].status_at(hour) != "active"]
        )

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
            self._check_room(now, entry.reference)
        before, entry.periods = entry.model_copy(), after.periods
        if entry.periods:
            self.with_statuses.add(number)
        for hour in self.uncounted_by_hour:
            self.uncounted_by_hour[hour] += before.counts_for_limit(hour) - after.counts_for_limit(
                hour
            )
        return after.periods != before.periods

    @cached_property
    def uncounted_by_hour(self) -> dict[int, int]:
        """How many stations do not count towards the limit, by the last hour that was checked."""
        return {}

    def _check_room(self, now: int, is_reference: bool) -> None:
        limit = MAX_STATIONS + RESERVED_FOR_REFERENCES * is_reference
        if len(self.entries) < limit:
            return
        if now not in self.uncounted_by_hour:
            self.uncounted_by_hour.clear()
            entries = (self.entries[number] for number in self.with_statuses)
            self.uncounted_by_hour[now] = sum(not each.counts_for_limit(now) for each in entries)
        if len(self.entries) - self.uncounted_by_hour[now] >= limit:
            reason = f"a region holds at most {MAX_STATIONS:,} stations, and "
            reason += (
                f"{RESERVED_FOR_REFERENCES:,} more if they are references; retire one to make room"
            )
            raise Refused("limit", reason)
