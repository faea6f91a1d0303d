"""Finds readings that come from a faulty instrument, and not from the air.

Hiding real smoke is worse than showing a fault. So being high is never enough: each rule asks for
something that air does not do, and a flag lasts only while its cause explains the reading. No rule
sees anything later than the hour that it judges.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.status import FLAGS
from hazegrid.grid.gaps import latest_of, mean_of, median_of

SENTINEL, STUCK, SPIKE, DISAGREES = (
    FLAGS.index(f) + 1 for f in ("sentinel", "stuck", "spike", "disagrees")
)

HOURS = 48  # that it looks at, the judged one included
WITNESSES, WITNESS_KM, CLOSE_KM = 4, 50, 15
ERROR_CODES = (985, 999, 999.9, 999.99, 1999.9)  # of monitors, and the ceilings of optical sensors
STUCK_HOURS, FROZEN_HOURS = 6, 40
FLOOR = 3.0  # µg/m³: about the least that monitors detect. It is added to both sides of a ratio


class Record(NamedTuple):
    """[hour, station], up to the hour that is judged."""

    raw: Array
    pm25: Array  # corrected, if low-cost
    pm10: Array
    flags: Array  # the last row is still empty


class Witnesses:
    """For each station [row], the nearest of those that may speak [column]; and what they read."""

    def __init__(self, distances: Array, may_speak: Array, pm25: Array) -> None:
        distances = np.where(may_speak & (distances <= WITNESS_KM), distances, np.inf)
        np.fill_diagonal(distances, np.inf)
        self._nearest = distances.argsort(axis=1, kind="stable")[:, :WITNESSES]
        self.km = np.take_along_axis(distances, self._nearest, 1)
        self.count = np.isfinite(self.km).sum(axis=1)
        told = self.told(pm25)
        self.usual = median_of(told)
        self.least, self.most = np.fmin.reduce(told, axis=2), np.fmax.reduce(told, axis=2)

    def told(self, values: Array) -> Array:
        """[hour, station, witness]"""
        return np.where(np.isfinite(self.km), values[:, self._nearest], np.nan)


class Suspects:
    def __init__(self, record: Record, km: Array, reference: Array) -> None:
        self._record, self._reference = record, reference
        raw, self._now = record.raw.round(2), record.pm25[-1]
        self._was = latest_of(np.where(np.isnan(raw), np.nan, record.flags)[:-1])
        # The hours since its value last changed.
        earlier = np.logical_or.accumulate((np.isfinite(raw) & (raw != raw[-1]))[::-1])[::-1]
        self._run = ~earlier & np.isfinite(raw)
        self._coded = np.isin(raw[-1], ERROR_CODES)
        self._earlier = np.where(earlier, raw, np.nan)
        self._unearned = self._coded & ~_climbed(self._earlier, raw[-1])

        good = np.where(record.flags == 0, record.pm25, np.nan)
        self._before = latest_of(good[-4:-1])
        good[-1] = latest_of(good[-3:])  # so that an hour's first reading has witnesses too
        frozen = (self._run.sum(axis=0) >= STUCK_HOURS) & ~self._coded
        fit = np.isfinite(good[-1]) & ~(self._was > 0) & ~self._unearned & ~frozen
        distances = np.linalg.norm(km[:, None] - km, axis=2)
        # A low-cost sensor is corrected against the references, so it says little against one.
        self._near = Witnesses(distances, fit & (reference | ~reference[:, None]), good)
        self._anyone = self._near if reference.all() else Witnesses(distances, fit, good)
        self._ratios = ratio_of(record.pm25, self._near.usual)

    def flags(self) -> Array:
        found = [self._error_code() | self._dead(), self._stuck(), self._spike(), self._disagrees()]
        flags = np.select(found, [SENTINEL, STUCK, SPIKE, DISAGREES])
        return np.where(np.isfinite(self._now), flags, 0).astype(np.uint8)

    def _error_code(self) -> Array:
        return np.asarray(self._unearned & ~self._borne_out())

    def _borne_out(self) -> Array:
        return np.asarray(self._anyone.most[-1] > self._record.raw[-1] / 2)

    def _dead(self) -> Array:
        """Next to nothing, amid dirty air: at once if it is 0, or else from the third hour."""
        raw, near = self._record.raw, self._anyone
        amid_dirt = (raw <= FLOOR) & (near.least > 25) & (near.count >= 2)
        found = amid_dirt[-1] & ((raw[-1] == 0) | (amid_dirt[-4:].sum(axis=0) >= 3))
        still = (self._was == SENTINEL) & (raw[-1] <= FLOOR) & (near.least[-1] > 10)
        # A feed may fill an outage with zeros, at every station at once.
        filled = (raw[-1] == 0) & (self._run.sum(axis=0) >= 3) & (latest_of(self._earlier) > 15)
        return np.asarray(found | still | filled)

    def _stuck(self) -> Array:
        """One value while the neighbours move away from it; or for days, whatever they do."""
        hours, around = self._run.sum(axis=0), np.where(self._run, self._near.usual, np.nan)
        moved = ratio_of(np.fmax.reduce(around), np.fmin.reduce(around)) > 1.5
        left_behind = (hours >= STUCK_HOURS) & moved & (abs(np.log(self._ratios[-1])) > np.log(1.5))
        still = (hours > 1) & np.isin(self._was, (SENTINEL, STUCK))
        at_its_ceiling = self._coded & self._borne_out()
        return np.asarray((left_behind | (hours >= FROZEN_HOURS) | still) & ~at_its_ceiling)

    def _spike(self) -> Array:
        """The first hour of a leap: one to more than its PM10, or one that nothing close shares."""
        now, pm10 = self._now, np.where(self._reference, self._record.pm10[-1], np.nan)
        leap = ratio_of(now, np.maximum(self._before, self._near.most[-1]))
        impossible = (leap > 3) & (pm10 > 0) & (now > 2 * pm10 + 50)
        watched = (self._near.km <= CLOSE_KM).sum(axis=1) >= 3
        unshared = (leap > 10) & (now > 300) & watched & ~(pm10 > now / 2)
        return np.asarray((impossible | unshared) & (self._was != SPIKE))

    def _disagrees(self) -> Array:
        """For two days a multiple of its neighbours, or a fraction; or for hours, erratic."""
        near, logs = self._near, np.log(self._ratios)
        known = np.isfinite(logs)
        own, around = (np.where(known, each, np.nan) for each in (self._record.pm25, near.usual))
        hours, ratio = known.sum(axis=0), ratio_of(mean_of(own), mean_of(around))
        above = (ratio_of(own, near.most) > 1.25).sum(axis=0) > 0.75 * hours
        below = (ratio_of(near.least, own) > 1.25).sum(axis=0) > 0.75 * hours
        high = above & (ratio > 2) & _magnifies(own, around) & ~self._pm10_is_high()
        proven = (hours >= 30) & (near.count >= 3) & (high | (below & (ratio < 0.4)))
        proven |= (self._record.flags[-7:] == DISAGREES).any(axis=0) & (near.count >= 2)

        usual, lately = median_of(logs.T), median_of(logs[-12:].T)
        goes_on = np.sign(usual) * lately > np.log(1.4)
        explained = logs[-1] < np.where(usual > 0, usual + np.log(2.5), 0)
        biased = proven & (abs(usual) > np.log(1.4)) & goes_on & explained
        return np.asarray(biased | self._erratic())

    def _erratic(self) -> Array:
        """A plume may come and go, but never leaves the air cleaner than the neighbours'."""
        own, near = self._record.pm25[-12:], self._near
        jumps = (abs(np.log(ratio_of(own[1:], own[:-1]))) > np.log(2.5)).sum(axis=0)
        dips = (ratio_of(near.least[-12:], own) > 2).sum(axis=0)
        return np.asarray((jumps >= 6) & (dips >= 2) & (near.count >= 2))

    def _pm10_is_high(self) -> Array:
        """A reference station measures it with another instrument."""
        pm10 = self._record.pm10
        excess = mean_of(np.log(ratio_of(pm10, median_of(self._near.told(pm10)))), doubt=6)
        return np.asarray(self._reference & (excess > np.log(1.5)))


def without_error_codes(values: list[float]) -> list[float]:
    """Of readings within one hour. A code among ordinary ones would pass unseen in their mean."""
    others = [value for value in values if value not in ERROR_CODES]
    are_ordinary = len(others) > len(values) / 2 and max(others) < min(ERROR_CODES) / 4
    return others if are_ordinary else values


def _climbed(earlier: Array, top: Array) -> Array:
    """It was on its way up, as in smoke, before it reached this value."""
    last = latest_of(earlier)
    rows = len(earlier) - np.isfinite(earlier[::-1]).argmax(axis=0)
    recent = np.where(np.arange(len(earlier))[:, None] >= rows - 4, earlier, np.nan)
    return np.asarray((last > top / 2) | ((last > top / 6) & (last > 2 * np.fmin.reduce(recent))))


def _magnifies(own: Array, around: Array) -> Array:
    """A wrong gain keeps its ratio through the neighbours' rises and falls. A plume does not."""
    ratios, levels = np.log(ratio_of(own, around)), np.log(ratio_of(around, np.zeros(1)))
    unsteady, varied = (mean_of(abs(each - mean_of(each))) for each in (ratios, levels))
    return np.asarray(unsteady < 0.45 * varied)


def ratio_of(a: Array, b: Array) -> Array:
    return np.asarray((np.maximum(a, 0) + FLOOR) / (np.maximum(b, 0) + FLOOR))
