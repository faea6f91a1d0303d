"""Reads a region's stations and their series, in a form that is quick to query."""

import sys
from bisect import bisect
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Literal, NamedTuple

from hazegrid.domain.series import DAYS_KEPT, SeriesDay
from hazegrid.domain.status import StationStatus
from hazegrid.pipeline.api.documents import DocumentCache
from hazegrid.storage.status import SERIES_DAY, STATIONS, series_key, stations_key

Order = Literal["id", "rank"]

ROW_BYTES = 500  # in memory, besides the row's JSON


class StationRow(NamedTuple):
    """The fields that queries select by. The rest stay as JSON, which is far smaller."""

    station_id: str
    rank: int
    lat: float
    lon: float
    time: datetime | None
    is_retired: bool
    is_flagged: bool
    json: bytes

    def is_silent(self, current_from: datetime | None) -> bool:
        """Returns whether it is in service but has no reading since `current_from`, if given."""
        if not current_from or self.is_retired:
            return False
        return not self.time or self.time < current_from

    def status(self, current_from: datetime | None) -> StationStatus:
        station = StationStatus.model_validate_json(self.json)
        if self.is_silent(current_from):
            station.flag = "silent"
        return station


SORT_KEYS: dict[Order, Callable[[StationRow], str]] = {
    "id": lambda row: row.station_id,
    "rank": lambda row: f"{row.rank:05}/{row.station_id}",
}


class StationIndex:
    """A region's stations, sorted in each order that they can be listed in."""

    def __init__(self, stations: list[StationStatus]) -> None:
        self.rows = [*map(_row, stations)]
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
        is_retired=station.status == "retired",
        is_flagged=station.flag is not None,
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
