"""Finds the hourly values and 24-hour means of the watched positions and districts."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.districts import District
from hazegrid.domain.places import MAX_OBSERVED_AGE_HOURS
from hazegrid.domain.region import STALE_AFTER_HOURS, Region
from hazegrid.domain.sources import PHOTOS
from hazegrid.domain.watches import Watch
from hazegrid.formats.envelope import Unreadable
from hazegrid.pipeline.api.export.values import MIN_COMPLETENESS, DistrictMeans, HourValues
from hazegrid.storage.history import History, HourMap, HourStack
from hazegrid.storage.history.hours import ALL_FIELDS, FROM_PHOTOS

DAY = 24
KEPT_HOURS = DAY + STALE_AFTER_HOURS + 1  # enough for the 24-hour means that a check usually needs
COLUMNS = ("pm25", "mean", "low", "high", "evidence_age_hours", "stale", "disputed")
# The rows of a site's values. They are all NaN if the site is stale, or has no estimate.
MEDIAN, MEAN, LOW, HIGH, AGE, DOUBT, DISPUTED, PROVISIONAL = range(FIELDS := 8)


class Level(NamedTuple):
    """The value that a watch compares with its threshold in one hour. It is never stale."""

    pm25: float
    low: float
    high: float
    age: float  # of the evidence, in hours
    doubt: float  # how much higher it could be, if disputed values counted and pictures did not
    disputed: bool
    provisional: bool

    @property
    def observed(self) -> bool:
        """Whether the hour has closed, and the value rests on the hour's own readings.

        An estimate from older readings drifts towards the usual level, so it proves nothing.
        """
        return self.age < MAX_OBSERVED_AGE_HOURS and not self.provisional

    @property
    def at_most(self) -> float:
        """The value, allowing for doubt. It is infinite if it cannot be trusted to end an alert."""
        # A region may allow older evidence on its map, but that must not end an alert.
        is_sure = self.age <= STALE_AFTER_HOURS and not self.disputed
        return self.pm25 + self.doubt if is_sure else math.inf


class Sites:
    """The distinct positions and districts of some watches. A position has one cell."""

    def __init__(self, watches: Sequence[Watch]) -> None:
        members = {each.site: each.cells for each in watches}
        self.names = [*members]
        self.cells = np.unique(np.concatenate([*members.values()]))
        self.index = {name: index for index, name in enumerate(members)}
        self._means = DistrictMeans(self.cells, [District(n, "", c) for n, c in members.items()])

    def values(self, cells: Array, column: Callable[[str], Array], provisional: bool) -> Array:
        """Returns [field, site] for one hour, from the `COLUMNS` of some cells in rising order.

        As in exports, a district's mean leaves out stale and disputed cells, and needs most of its
        cells. If too few remain, the disputed ones count too, and the mean is marked as disputed.
        """
        rows = cells.searchsorted(self.cells).clip(max=len(cells) - 1)
        median, mean, low, high, age, stale, disputed = (column(name)[rows] for name in COLUMNS)
        usable = (cells[rows] == self.cells) & ~stale
        # Pictures may raise an alert, but must not end one.
        by_pictures = column(FROM_PHOTOS)[rows]
        is_unsure = disputed | ((by_pictures != 0) & (age > STALE_AFTER_HOURS))
        worst = np.where(is_unsure, high, mean) - by_pictures.clip(max=0)

        def averages(known: Array) -> Array:
            pairs = (median, mean), (low, high), (age, worst)
            means = [
                self._means(HourValues(known, a * known, b * known, disputed)) for a, b in pairs
            ]
            return np.where(
                means[0].known, [row for m in means for row in (m.pm25, m.mean)], np.nan
            )

        sure = averages(usable & ~disputed)
        return _combined(sure, averages(usable) if disputed.any() else sure, provisional)


class RecentValues(BaseModel):
    """The sites' values in the last `KEPT_HOURS` hours, so that a check need not read history."""

    sites: list[str] = []
    last_hour: int = 0
    values: Packed = np.zeros((KEPT_HOURS, FIELDS, 0), np.float32)  # [hour, field, site]

    def row(self, hour: int) -> int | None:
        age = self.last_hour - hour
        return KEPT_HOURS - 1 - age if 0 <= age < KEPT_HOURS else None


class Levels:
    """The watches' levels in any hour up to the newest, for the length of one check."""

    def __init__(
        self, region: Region, sites: Sites, recent: RecentValues, history: History
    ) -> None:
        self._region, self._sites, self._recent, self._history = region, sites, recent, history
        self._stored: dict[int, Array] = {}  # by day
        self._levels: dict[tuple[int, int], list[list[float]]] = {}  # by hour and length

    def update(self, hour_map: HourMap, newest: int) -> None:
        """Brings the recent values up to date with a map that has been written to history."""
        recent, hour = self._recent, self._region.hour_of(hour_map.metadata.time)
        if recent.sites != self._sites.names or newest < recent.last_hour:
            values = [
                self._from_history(each) for each in range(newest + 1 - KEPT_HOURS, newest + 1)
            ]
        else:
            values = [*recent.values][newest - recent.last_hour :]
            values += [self._blank()] * (KEPT_HOURS - len(values))
        recent.sites, recent.last_hour = self._sites.names, newest
        if (row := recent.row(hour)) is not None:
            columns = hour_map.columns
            covered = np.isin(self._sites.cells, columns["cells"], assume_unique=True)
            if covered.all():
                provisional = hour_map.metadata.provisional
                values[row] = self._sites.values(columns["cells"], hour_map.column, provisional)
            elif covered.any():  # a revision holds only the tiles that changed
                values[row] = self._read(range(hour, hour + 1))[0]
        recent.values = np.array(values, np.float32)

    def at(self, watch: Watch, hour: int) -> Level | None:
        """Returns a watch's level in an hour, or None if it is stale or unknown."""
        if (key := (hour, watch.place.hours)) not in self._levels:
            values = self._daily(hour) if watch.place.hours == DAY else self._hourly(hour)
            self._levels[key] = values.astype(float).round(1).T.tolist()
        row = self._levels[key][self._sites.index[watch.site]]
        if math.isnan(row[MEAN]):
            return None
        # Medians cannot be averaged, so a mean over cells or hours is of the expected values.
        pm25 = row[MEAN if watch.place.district or watch.place.hours == DAY else MEDIAN]
        flags = bool(row[DISPUTED]), bool(row[PROVISIONAL])
        return Level(pm25, row[LOW], row[HIGH], row[AGE], row[DOUBT], *flags)

    def _hourly(self, hour: int) -> Array:
        row = self._recent.row(hour)
        return self._from_history(hour) if row is None else np.asarray(self._recent.values[row])

    def _daily(self, last: int) -> Array:
        """Returns [field, site] for the 24 hours that end with `last`, which must have closed.

        Hours are averaged by the same rules as a district's cells.
        """
        hours = np.array([self._hourly(hour) for hour in range(last + 1 - DAY, last + 1)], float)
        closed, disputed = hours[:, PROVISIONAL] == 0, hours[:, DISPUTED] == 1
        hours[:, DOUBT] = np.where(disputed, hours[:, HIGH], hours[:, MEAN] + hours[:, DOUBT])
        hours[:, AGE] = hours[-1, AGE]

        def averages(known: Array) -> Array:
            count, total = known.sum(axis=0), np.where(known[:, None], hours, 0).sum(axis=0)
            is_complete = (count >= MIN_COMPLETENESS * DAY) & closed[-1]
            return np.where(is_complete, total[: DOUBT + 1] / count.clip(min=1), np.nan)

        return _combined(averages(closed & ~disputed), averages(closed), provisional=False)

    def _from_history(self, hour: int) -> Array:
        day, row = divmod(hour, DAY)
        if day not in self._stored:
            self._stored[day] = self._read(range(day * DAY, (day + 1) * DAY))
        return np.asarray(self._stored[day][row])

    def _read(self, hours: range) -> Array:
        """Returns [hour, field, site] from the stored maps."""
        region, values = self._region, np.array([self._blank()] * len(hours))
        period = region.start_of(hours.start), region.start_of(hours.stop)
        with suppress(Unreadable):  # a damaged file of the past must not stop new maps
            for day in self._history.days(*period, self._sites.cells, ALL_FIELDS):
                for row, label in enumerate(day.labels if len(day.cells) else ()):
                    one = HourStack([label], day.cells, day.numbers[:, row : row + 1])
                    columns = {name: one.column(name)[0] for name in COLUMNS}
                    columns["stale"] |= ~one.column("estimated")[0]
                    columns[FROM_PHOTOS] = one.sources(0)[PHOTOS]
                    found = self._sites.values(day.cells, columns.__getitem__, label.provisional)
                    values[region.hour_of(label.time) - hours.start] = found
        return values

    def _blank(self) -> Array:
        return np.full((FIELDS, len(self._sites.names)), np.nan, np.float32)


def _combined(sure: Array, with_disputed: Array, provisional: bool) -> Array:
    """Returns [field, site], from averages without and with the disputed values.

    Both have the fields up to `DOUBT`. In that row they have the expected value, but with each
    disputed value at the top of its interval.
    """
    disputed = np.isnan(sure[MEAN])
    values = np.where(disputed, with_disputed, sure)
    values[DOUBT] = (with_disputed[DOUBT] - values[MEAN]).clip(min=0)
    values = np.vstack([values, disputed, np.full(len(disputed), provisional)])
    return np.where(np.isnan(values[MEAN]), np.nan, values)
