"""Stations' hourly means, and the field that they make for any hour."""

from collections.abc import Callable
from itertools import pairwise
from statistics import fmean, median

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed, from_log, to_log
from hazegrid.domain.cells import Cells
from hazegrid.domain.messages import LATE_HOURS, STALE_AFTER_HOURS
from hazegrid.domain.records import POLLUTANTS
from hazegrid.domain.status import FLAGS, Flag
from hazegrid.grid.evidence import Field, Silent
from hazegrid.grid.gaps import latest_of
from hazegrid.grid.records.ledger import Entry, Ledger, mean_values
from hazegrid.grid.records.stations import Stations
from hazegrid.grid.review.screening import without_error_codes

COMPLETE_SECONDS = 45 * 60  # of an hour, for finer readings to stand for it
CARRIED_HOURS = STALE_AFTER_HOURS  # a station this far behind the newest still counts
HOURS_KEPT = 28 * 24


class Review(BaseModel):
    """What is made of an hour's means, in the light of the hours before."""

    provisional: bool  # the hour was open, so that incomplete means counted
    humidity: float | None
    pm25: Packed  # corrected, if low-cost; NaN if incomplete
    expected: Packed  # at a low-cost sensor, from the references
    notes: Packed  # [station, note]


class HourMeans(BaseModel):
    stations: Packed
    values: Packed  # [station, pollutant]
    complete: Packed
    flags: Packed  # set with the review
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

    def forget_old(self) -> None:
        """Counts hours with data, so that the last known field outlives any silence."""
        for hour in sorted(self.means)[:-HOURS_KEPT]:
            del self.means[hour]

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
        return _shared_change(to_log(after) - to_log(before))

    def newest(self, hour: int) -> int | None:
        """The last hour up to this one with a reading that is used."""
        earlier = sorted((each for each in self.means if each <= hour), reverse=True)
        return next((h for h in earlier if np.isfinite(self.means[h].used).any()), None)

    def silent(self, hour: int, field: Field, stations: Stations, cells: Cells) -> Silent:
        """After `HOURS_KEPT`, a station is taken to have closed."""
        heard = set(field.numbers.tolist()) | set(stations.out_of_use(hour))
        ages = {n: hour - last for n, last in self.last_heard.items() if n not in heard}
        ages = {number: age for number, age in ages.items() if 0 < age < HOURS_KEPT}
        places = [stations.entries[number].place_at(hour) for number in ages]
        km = cells.km([place.lat for place in places], [place.lon for place in places])
        return Silent(km, np.array(list(ages.values())))

    def _is_working(self, station: int, hour: int) -> bool:
        """In a region's first days, it may have yet to report."""
        heard = self.last_heard.get(station)
        return len(self.means) < LATE_HOURS if heard is None else hour - heard < HOURS_KEPT

    def field(self, hour: int, stations: Stations, cells: Cells) -> Field | None:
        if (newest := self.newest(hour)) is None:
            return None
        backwards, count = range(newest, newest - CARRIED_HOURS - 2, -1), len(stations.entries)
        used = self.used(backwards, count)
        out_of_use = stations.out_of_use(hour)
        if np.isfinite(np.delete(used[: CARRIED_HOURS + 1], out_of_use, axis=1)).any():
            used[:, out_of_use] = np.nan  # so that no earlier reading is carried into the hour
        logs = to_log(used)
        reported = np.isfinite(logs[: CARRIED_HOURS + 1])
        numbers = np.flatnonzero(reported.any(axis=0))
        behind = reported.argmax(axis=0)[numbers]

        # A station that lags is moved as the others have moved since its last reading.
        shifts = np.array(
            [_shared_change(logs[0] - row, int(np.count_nonzero(behind))) for row in logs]
        )
        moved = from_log(logs + shifts[:, None])
        pm25 = np.where(behind, moved[behind, numbers], np.maximum(used[0, numbers], 0))
        before = latest_of(from_log(logs + shifts[:, None] - shifts[1])[:0:-1])[numbers]
        values = self.table(backwards, (count, len(POLLUTANTS)), lambda means, _: means.values)

        entries = [stations.entries[number] for number in numbers]
        places = [entry.place_at(newest - lag) for entry, lag in zip(entries, behind, strict=True)]
        homes = [cells.at(place.lat, place.lon) for place in places]
        no_references = not any(
            self._is_working(e.number, newest) and e.number not in out_of_use
            for e in stations.entries
            if e.reference
        )
        return Field(
            numbers=numbers,
            km=cells.km([place.lat for place in places], [place.lon for place in places]),
            cells=np.array([-1 if home is None else home for home in homes]),
            reference=np.array([entry.reference for entry in entries]),
            trusted=np.array([entry.reference or no_references for entry in entries]),
            pollutants=values[behind, numbers],
            pm25=pm25,
            before=np.where(behind, np.nan, before),
            age=hour - newest + behind,
        )


def _mean_reading(entries: dict[int, Entry]) -> list[float]:
    pm25 = [entry.values[0] for entry in entries.values() if entry.values[0] is not None]
    return [fmean(without_error_codes(pm25) or [np.nan]), *mean_values(entries)[1:]]


def _shared_change(changes: Array, waiting: int | None = None) -> float:
    """The median. If it is to move stations that are `waiting`, a few cannot move many far."""
    known = changes[np.isfinite(changes)].tolist()
    if not known:
        return 0.0
    doubt = 0 if waiting is None else 1 + waiting / len(known) ** 2
    return float(median(known)) * len(known) / (len(known) + doubt)
