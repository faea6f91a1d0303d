"""Stations' hourly means."""

from collections.abc import Callable
from itertools import pairwise
from statistics import fmean, median

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed, to_log
from hazegrid.domain.status import FLAGS, Flag
from hazegrid.geostat.surroundings import CODES
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.records.ledger import Entry, Ledger, mean_values
from hazegrid.pipeline.grid.records.reviews import Learned, Review
from hazegrid.pipeline.grid.records.stations import Stations

COMPLETE_SECONDS = 45 * 60  # of an hour, for finer readings to stand for it
HOURS_KEPT = 28 * 24


class HourMeans(BaseModel):
    stations: Packed
    values: Packed  # [station, column]: the pollutants, then the sensor's own fields
    complete: Packed
    flags: Packed  # set with the review
    humidity: float | None = None  # the region's, as of the review
    review: Review | None = None

    @property
    def used(self) -> Array:
        """PM2.5, or NaN if it is left out."""
        return np.where(self.flags, np.nan, self.review.pm25 if self.review else np.nan)


class Readings(BaseModel):
    ledger: Ledger = Ledger()  # its sources are station numbers
    means: dict[int, HourMeans] = {}
    last_heard: dict[int, int] = {}  # by station

    def average(self, hour: int) -> None:
        """Bring an hour's means up to date with the ledger. Later hours need a new review."""
        sources = self.ledger.hours.get(hour, {})
        rows = {int(source): _mean_reading(entries) for source, entries in sources.items()}
        stations = sorted(number for number, row in rows.items() if np.isfinite(row[0]))
        for number in stations:
            self.last_heard[number] = max(hour, self.last_heard.get(number, hour))
        self.means.pop(hour, None)
        if stations:
            self.means[hour] = HourMeans(
                stations=np.array(stations),
                values=np.array([rows[number] for number in stations]),
                complete=np.array([self._is_complete(hour, str(number)) for number in stations]),
                flags=np.zeros(len(stations), np.uint8),
            )
        for later in self.ledger.hours.keys() & self.means.keys():
            if later > hour:
                self.means[later].review = None

    def _is_complete(self, hour: int, source: str) -> bool:
        """A station's pace is the usual gap between its recent readings."""
        stamps = sorted(
            (recent - hour) * 3600 + second
            for recent in range(hour - 2, hour + 1)
            for second, entry in self.ledger.hours.get(recent, {}).get(source, {}).items()
            if entry.values[0] is not None
        )
        if len(stamps) == 1:
            return stamps[0] <= COMPLETE_SECONDS  # taken for an hourly mean, unless it starts late
        pace = median(later - earlier for earlier, later in pairwise(stamps))
        return sum(stamp >= 0 for stamp in stamps) * pace >= COMPLETE_SECONDS

    def last_mean(self, station: int) -> float | None:
        """None if it has never reported, or not for `HOURS_KEPT`."""
        means = self.means.get(self.last_heard.get(station, -1))
        return round(float(means.values[means.stations == station][0, 0]), 1) if means else None

    def last_flag(self, station: int) -> Flag | None:
        """In a replay, the newest hour has no review yet."""
        heard = self.last_heard.get(station, -1)
        for means in filter(None, map(self.means.get, (heard, heard - 1))):
            if means.review:
                return (None, *FLAGS)[int(means.flags[means.stations == station].sum())]
        return None

    def forget_old(self, oldest: int) -> None:
        """Counts hours with data, so that the last known field outlives any silence."""
        for hour in sorted(self.means)[:-HOURS_KEPT]:
            del self.means[hour]
        needed, _ = self.learned_by(oldest - 1)
        for hour, means in self.means.items():
            if hour < needed and means.review:
                means.review.learned = None

    def learned_by(self, last: int) -> tuple[int, Learned]:
        """The latest hour up to this one that holds what had been learned, and that."""
        for hour in sorted(self.means, reverse=True):
            if hour <= last and (review := self.means[hour].review) and review.learned:
                return hour, review.learned
        return min(self.means, default=last) - 1, Learned()

    def table(
        self, hours: range, shape: tuple[int, ...], of: Callable[[HourMeans, Review], Array]
    ) -> Array:
        """By hour and station, with NaN for gaps. `shape` is that of one hour."""
        table = np.full((len(hours), *shape), np.nan)
        for row, hour in zip(table, hours, strict=True):
            if (means := self.means.get(hour)) and means.review:
                row[means.stations] = of(means, means.review)
        return table

    def used(self, hours: range, stations: int) -> Array:
        return self.table(hours, (stations,), lambda means, _: means.used)

    def change(self, earlier: int, later: int, stations: Stations) -> float:
        """Of the log concentration, as the stations share it, between their latest readings."""
        hours = (self.newest(hour) or hour for hour in (earlier, later))
        before, after = (self.used(range(h, h + 1), len(stations.entries))[0] for h in hours)
        return shared_change(to_log(after) - to_log(before))

    def newest(self, hour: int) -> int | None:
        """The last hour up to this one with a reading that is used."""
        earlier = sorted((each for each in self.means if each <= hour), reverse=True)
        return next((h for h in earlier if np.isfinite(self.means[h].used).any()), None)

    def is_working(self, station: int, hour: int) -> bool:
        """In a region's first days, it may have yet to report."""
        heard = self.last_heard.get(station)
        return len(self.means) < LATE_HOURS if heard is None else hour - heard < HOURS_KEPT


def _mean_reading(entries: dict[int, Entry]) -> list[float]:
    pm25 = [entry.values[0] for entry in entries.values() if entry.values[0] is not None]
    return [fmean(_without_error_codes(pm25) or [np.nan]), *mean_values(entries)[1:]]


def _without_error_codes(values: list[float]) -> list[float]:
    """Of readings within one hour. A code among ordinary ones would pass unseen in their mean."""
    others = [value for value in values if value not in CODES]
    are_ordinary = len(others) > len(values) / 2 and max(others) < min(CODES) / 4
    return others if are_ordinary else values


def shared_change(changes: Array, waiting: int | None = None) -> float:
    """The median. If it is to move stations that are `waiting`, a few cannot move many far."""
    known = changes[np.isfinite(changes)].tolist()
    if not known:
        return 0.0
    doubt = 0 if waiting is None else 1 + waiting / len(known) ** 2
    return float(median(known)) * len(known) / (len(known) + doubt)
