"""Decides, for many subscriptions at once, whose air has passed its threshold or has cleared.

The rules are those of an alert on the map. Stale air neither raises nor clears a warning, and
disputed air or a picture raises one but clears none. A warning is also raised again at each worse
level.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.places import CLEAR_SHARE, MAX_OBSERVED_AGE_HOURS
from hazegrid.domain.region import HOUR, STALE_AFTER_HOURS, Region
from hazegrid.domain.scales import scale_named
from hazegrid.domain.subscriptions import MINUTES_A_DAY, Change, Subscription, minute_of_day
from hazegrid.storage.history import History
from hazegrid.storage.history.hours import FROM_PHOTOS
from hazegrid.storage.store import Store

HOURS = STALE_AFTER_HOURS + 2  # the newest hour, those that may still raise, and one before them
NOT_RAISED = np.iinfo(np.int32).min
CHANGES: tuple[Change | None, ...] = (None, "raised", "cleared", "withdrawn")
COLUMNS = ("pm25", "low", "high", "dispute", "evidence_age_hours", "stale")


class Watches(NamedTuple):
    """What the rules need of some subscriptions, as one array for each field."""

    cell: Array
    above: Array
    raised_in: Array  # the number of the hour that raised a standing warning, or `NOT_RAISED`
    raised_at: Array  # the PM2.5 that it quoted
    quiet_start: Array  # a minute of the day
    quiet_length: Array

    @classmethod
    def of(cls, region: Region, subscriptions: Sequence[Subscription]) -> Self:
        def row(each: Subscription) -> tuple[float, ...]:
            last, quiet = each.last, each.quiet.minutes if each.quiet else (0, 0)
            hour = region.hour_of(last.time) if last and last.change == "raised" else NOT_RAISED
            return each.cell, each.above, hour, last.pm25 if last else 0, *quiet

        return cls(*map(np.array, zip(*map(row, subscriptions), strict=True)))

    def are_quiet(self, local_time: datetime) -> Array:
        since_start = (minute_of_day(local_time) - self.quiet_start) % MINUTES_A_DAY
        return np.asarray(since_start < self.quiet_length)


class RecentAir:
    """A live region's last few maps, as arrays of [hour, cell] with NaN where there is none."""

    def __init__(
        self, region: Region, newest: int, columns: dict[str, Array], closed: Array, now: datetime
    ) -> None:
        self.region, self.columns, self._first = region, columns, newest - HOURS + 1
        pm25, age = columns["pm25"], columns["evidence_age_hours"]
        rows, disputed = np.arange(HOURS)[:, None], columns["dispute"] > 0
        # If the maps have stopped, their evidence goes on ageing.
        behind = max(region.hour_of(now) - newest, 0)
        usable = (columns["stale"] == 0) & (
            (age + behind <= region.stale_after_hours) | (not behind)
        )
        certain = usable & (age + behind <= STALE_AFTER_HOURS) & ~disputed
        observed = closed[:, None] & (age < MAX_OBSERVED_AGE_HOURS)

        # An hour may raise a warning, unless a later one is observed and undisputed.
        sure = np.where(observed & ~disputed, rows, 0).max(axis=0)
        self._raising = np.where(usable & (rows >= sure) & (rows > behind), pm25, -np.inf)
        self._peak = self._raising.max(axis=0)
        # An hour with its own readings is quoted first, as a later estimate only follows from it.
        self._preference = np.nan_to_num(rows / HOURS / 100 - age, nan=-np.inf)
        best = np.where(np.isfinite(self._raising), self._preference, -np.inf).argmax(axis=0)
        self._current = np.take_along_axis(self._raising, best[None], axis=0)[0]

        unlowered = pm25 - np.fmin(columns.get(FROM_PHOTOS, 0), 0)
        # The highest value from each hour on, which is infinite if any of them is in doubt.
        self._since = np.maximum.accumulate(np.where(certain, unlowered, np.inf)[::-1])[::-1]
        self._closed = closed
        # A warning clears on two observed hours in a row, and all the estimates after them.
        self._latest = np.where(observed, rows, 0).max(axis=0)
        before, cells = np.maximum(self._latest - 1, 0), np.arange(pm25.shape[1])
        is_pair = (self._latest > 0) & observed[before, cells]
        self._clearing = np.where(is_pair, self._since[before, cells], np.inf)

    @classmethod
    def read(cls, store: Store, region: Region, now: datetime) -> Self | None:
        """Reads the history. Returns None unless the newest map is open, as only live ones are."""
        history = History(store, region.name, clamp_to_now=lambda time: min(time, now + HOUR))
        if not (latest := history.latest()) or latest < now - HOURS * HOUR:
            return None
        names = (*COLUMNS, FROM_PHOTOS)
        columns = {name: np.full((HOURS, region.cells.count), np.nan) for name in names}
        newest, closed, is_live = region.hour_of(latest), np.zeros(HOURS, bool), False
        for row in range(HOURS):
            if hour := history.read(region.start_of(newest - HOURS + 1 + row)):
                for name, values in columns.items():
                    values[row, hour.columns["cells"]] = hour.column(name)
                closed[row] = not hour.metadata.provisional
            is_live = bool(hour) and not closed[row]
        return cls(region, newest, columns, closed, now) if is_live else None

    def changes(self, watches: Watches, now: datetime) -> Array:
        """Returns what each subscriber must be told now, as an index into `CHANGES`."""
        cell, clears_at = watches.cell, CLEAR_SHARE * watches.above
        is_raised, row = watches.raised_in != NOT_RAISED, watches.raised_in - self._first
        kept, level = row.clip(0, HOURS - 1), scale_named(self.region.scale).level
        now_known = np.where(row == kept, self.columns["pm25"][kept, cell], np.nan)
        told = np.fmin(watches.raised_at, now_known).clip(min=watches.above)
        is_worse = level(self._current[cell]) > np.maximum(level(told), level(watches.above + 0.1))
        raises = np.where(is_raised, is_worse, self._peak[cell] > watches.above)
        # The hour that raised the warning is now far lower, as after a corrected reading. An open
        # hour must fall further, because its mean still moves with each reading.
        margin = np.where(self._closed[kept], watches.above - clears_at, watches.raised_at / 2)
        revised = (now_known < watches.raised_at - margin) & (
            self._since[kept, cell] <= watches.above
        )
        clears = is_raised & (row < self._latest[cell]) & (self._clearing[cell] < clears_at)
        revised &= self._peak[cell] <= watches.above  # or it would be raised again at once
        changes = np.select([raises, revised, clears], [1, 3, 2])
        return np.where(watches.are_quiet(now.astimezone(self.region.zone)), 0, changes)

    def evidence(
        self, change: Change, cell: int, above: float
    ) -> tuple[datetime, dict[str, float]]:
        """Returns the hour that a push about a change should quote, and the cell's values in it."""
        if change == "raised":
            is_over = self._raising[:, cell] > above
            row = int(np.where(is_over, self._preference[:, cell], -np.inf).argmax())
        else:
            row = int(self._latest[cell]) if change == "cleared" else HOURS - 1
        values = {name: float(self.columns[name][row, cell]) for name in COLUMNS}
        return self.region.start_of(self._first + row), values
