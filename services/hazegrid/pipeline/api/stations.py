"""Reads a region's stations and their series, in a form that is quick to query."""

import sys
from bisect import bisect
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import Field

from hazegrid.domain.region import Region
from hazegrid.domain.series import DAYS_KEPT, SeriesDay
from hazegrid.domain.status import Condition, StationStatus
from hazegrid.domain.visits import VisitReason, visit_need
from hazegrid.pipeline.api.documents import DocumentCache
from hazegrid.storage.status import SERIES_DAY, STATIONS, series_key, stations_key

Order = Literal["id", "rank"]

ROW_BYTES = 500  # in memory, besides the row's JSON


class ListedStation(StationStatus):
    """A station, with its latest reading and its health over the last 28 days."""

    visit_reasons: list[VisitReason] = Field([], description="The reasons in `visit`, as codes.")


class StationRow(NamedTuple):
    """The fields that queries select by. The rest stay as JSON, which is far smaller."""

    station_id: str
    rank: int
    lat: float
    lon: float
    time: datetime | None
    stored_condition: Condition
    json: bytes

    def condition(self, current_from: datetime | None) -> Condition:
        """Returns its condition, which is silent if it has no reading since `current_from`."""
        if not current_from or self.stored_condition == "retired":
            return self.stored_condition
        return self.stored_condition if self.time and self.time >= current_from else "silent"

    def status(self, region: Region, now: int, current_from: datetime | None) -> ListedStation:
        """Returns the whole station as it is in the hour `now`."""
        station = ListedStation.model_validate_json(self.json)
        if fell_silent := self.condition(current_from) != self.stored_condition:
            station.flag = "silent"
        if station.visit or fell_silent:
            silent_hours = now - region.hour_of(self.time) if self.time else None
            _, words, station.visit_reasons = visit_need(station, silent_hours)
            station.visit = words if fell_silent else station.visit
        return station


SORT_KEYS: dict[Order, Callable[[StationRow], str]] = {
    "id": lambda row: row.station_id,
    "rank": lambda row: f"{row.rank:05}/{row.station_id}",
}


class StationIndex:
    """A region's stations, sorted in each order that they can be listed in."""

    def __init__(self, stations: list[StationStatus]) -> None:
        self.rows = [*map(_row, stations)]
        self.references = frozenset(s.station_id for s in stations if s.kind == "reference")
        self.newest_reading = max((row.time for row in self.rows if row.time), default=None)
        self._sorted = {order: sorted(self.rows, key=key) for order, key in SORT_KEYS.items()}

    def __contains__(self, station_id: str) -> bool:
        rows = self._sorted["id"]
        stop = bisect(rows, station_id, key=SORT_KEYS["id"])
        return stop > 0 and rows[stop - 1].station_id == station_id

    def after(self, order: Order, key: str) -> Iterator[StationRow]:
        """Returns the rows whose sort key is above `key`, in order."""
        rows = self._sorted[order]
        return islice(rows, bisect(rows, key, key=SORT_KEYS[order]), None)

    def size(self) -> int:
        return sum(ROW_BYTES + len(row.json) for row in self.rows)


def station_index(documents: DocumentCache, region: str) -> StationIndex:
    found = documents.find(stations_key(region), _decode_index, StationIndex.size)
    return found or StationIndex([])


def series_days(documents: DocumentCache, region: str) -> Iterator[SeriesDay]:
    """Yields the stored days of the stations' hourly series, in no particular order."""
    for day in range(DAYS_KEPT):
        if series := series_day(documents, region, day):
            yield series


def series_day(documents: DocumentCache, region: str, day: int) -> SeriesDay | None:
    """Returns the series that is stored under a day's key, which may be another day's."""
    return documents.find(series_key(region, day), _decode_series, _series_size)


def _row(station: StationStatus) -> StationRow:
    return StationRow(
        station_id=sys.intern(station.station_id),
        rank=station.rank,
        lat=station.lat,
        lon=station.lon,
        time=station.time,
        stored_condition=station.condition,
        json=station.model_dump_json(exclude_none=True).encode(),
    )


def _decode_index(stored: bytes) -> StationIndex:
    return StationIndex(STATIONS.load(stored))


def _decode_series(stored: bytes) -> SeriesDay:
    series = SERIES_DAY.unseal(stored)
    series.stations = [*map(sys.intern, series.stations)]  # so that all days share the ids
    return series


def _series_size(series: SeriesDay) -> int:
    return series.pm25.nbytes + series.corrected.nbytes + series.flags.nbytes
