"""A region's stations: where each stood at any hour, and whether it was in use."""

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import MOST_STATIONS, MOST_STATIONS_EVER, Pace, Station, Status

MOST_MOVES = 100  # remembered for each station
MOST_PERIODS = 1000  # of one station's statuses
UNDATED = -1


class Placement(BaseModel):
    since: int  # the hour
    lat: float
    lon: float


class Period(BaseModel):
    """It lasts until the next one."""

    since: int  # the hour
    status: Status


class Entry(BaseModel):
    number: int
    name: str
    reference: bool
    places: list[Placement]
    added: int = 0  # the hour in which it was first sent
    periods: list[Period] = []  # in order; before the first, it is active
    listed: dict[int, Status] = {}  # what its records last said, by their hour or `UNDATED`
    pace: Pace | None = None  # as its records state it
    listing: str | None = None  # the name of the list that its places came from

    def place_at(self, hour: int) -> Placement:
        return next((p for p in reversed(self.places) if p.since <= hour), self.places[0])

    def has_stood_at(self, station: Station) -> bool:
        return any((p.lat, p.lon) == (station.lat, station.lon) for p in self.places)

    def status_at(self, hour: int) -> Status:
        return next((p.status for p in reversed(self.periods) if p.since <= hour), "active")

    def holds_a_place(self, now: int) -> bool:
        """Under the limit of stations. One that is due to come back keeps its place."""
        coming = [period.status for period in self.periods if period.since > now]
        return any(status != "retired" for status in (self.status_at(now), *coming))


class Stations(BaseModel):
    numbers: dict[str, int] = {}
    entries: list[Entry] = []

    def find(self, station_id: str) -> int:
        if station_id not in self.numbers:
            raise Refused("unknown", f"station {station_id} is unknown; send its position first")
        return self.numbers[station_id]

    def reporting(self, station_id: str, hour: int) -> int:
        """The number of a station that sends a reading for this hour. Raises `Refused`."""
        if self.entries[number := self.find(station_id)].status_at(hour) == "retired":
            reason = f"station {station_id} is retired for that hour; see `hazegrid restore`"
            raise Refused("retired", reason)
        return number

    def add(self, station: Station, since: int | None, now: int) -> bool:
        """Returns whether anything changed."""
        place = Placement(since=now if since is None else since, lat=station.lat, lon=station.lon)
        if station.station_id not in self.numbers:
            if len(self.entries) >= MOST_STATIONS_EVER:
                limit = f"{MOST_STATIONS_EVER:,} stations, with the retired ones"
                raise Refused("limit", f"a region holds at most {limit}")
            if station.status != "retired" or place.since > now:
                self._check_room(now)
            self.numbers[station.station_id] = number = len(self.entries)
            self.entries.append(Entry(number=number, name="", reference=True, places=[], added=now))
            place.since = since or 0
        entry = self.entries[self.numbers[station.station_id]]
        entry.pace = station.pace or entry.pace  # it changes nothing that is on the map
        before = entry.model_copy()
        entry.name = station.name or entry.name
        entry.reference = station.kind == "reference" if station.kind else entry.reference
        # Undated, a former position is taken for a redelivery rather than for a move back.
        if since is not None or not entry.has_stood_at(station):
            others = [p for p in entry.places if p.since != place.since]
            entry.places = sorted([*others, place], key=lambda p: p.since)[-MOST_MOVES:]
        return entry != before

    def is_new_position(self, station: Station) -> bool:
        """Of a known station."""
        number = self.numbers.get(station.station_id)
        return number is not None and not self.entries[number].has_stood_at(station)

    def take_listing(self, station: Station, since: int | None, is_new_position: bool) -> bool:
        """A new list of places replaces all the known ones. Returns whether it did.

        If those came from no list, as in release 0.1.0, only a new position shows a change.
        """
        entry = self.entries[self.find(station.station_id)]
        known, entry.listing = entry.listing, station.listing or entry.listing
        if is_replaced := known != entry.listing and (known is not None or is_new_position):
            entry.places = [Placement(since=since or 0, lat=station.lat, lon=station.lon)]
        return is_replaced

    def out_of_use(self, hour: int) -> list[int]:
        """The numbers of those that are muted or retired."""
        return [e.number for e in self.entries if e.periods and e.status_at(hour) != "active"]

    def set_status(self, number: int, periods: list[Period], now: int) -> bool:
        """They replace all from the first one's hour. Returns whether anything changed."""
        entry = self.entries[number]
        after = entry.model_copy()
        after.periods = [each for each in entry.periods if each.since < periods[0].since]
        for period in periods:
            if period.status != after.status_at(period.since):
                after.periods.append(period)
        if len(after.periods) > MOST_PERIODS:
            raise Refused("limit", f"a station's status may change {MOST_PERIODS:,} times")
        if after.holds_a_place(now) and not entry.holds_a_place(now):
            self._check_room(now)
        changed, entry.periods = after.periods != entry.periods, after.periods
        return changed

    def _check_room(self, now: int) -> None:
        if len(self.entries) < MOST_STATIONS:
            return
        if sum(entry.holds_a_place(now) for entry in self.entries) >= MOST_STATIONS:
            reason = f"a region holds at most {MOST_STATIONS} stations; retire one to make room"
            raise Refused("limit", reason)
