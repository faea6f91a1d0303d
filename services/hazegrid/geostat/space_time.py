"""Simple kriging, in space and time, of scattered observations of the map's error.

An observation, such as a photo, says how far the log concentration at one place is from the map
that the stations give. Observations are noisy, and some may be lies.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import bounds, offsets

MAP_ERROR = 0.3  # the standard deviation of the map's error, on the log scale
# That error's covariance in space is the sum of a short-range and a long-range spherical model.
LOCAL_SHARE, LOCAL_KM, RANGE_KM = 0.6, 4.0, 40.0
DECAY_HOURS, RANGE_HOURS = 3.0, 6  # in time it decays exponentially, and older data are not used
REGIONAL_DECAY_HOURS = 12.0  # of the error that silent stations add, which has the long range only
MAX_GROUPS = 400  # above this, observations are merged over larger squares and longer times


@dataclass(frozen=True)
class PointObservations:
    """The point observations that affect one hour's map. Each array has a row for each of them.

    One observation, as noisy as the map, has 3% as much precision 10 km away as in its own cell:

    >>> one = PointObservations(np.zeros((1, 2)), *np.array([[0], [MAP_ERROR**2], [0], [0]]))
    >>> gap, precision = one.krige(np.array([[0.0, 0.0], [10.0, 0.0]]), gaps=np.array([0.5]))
    >>> float(gap[0]), [round(each * MAP_ERROR**2, 2) for each in precision.tolist()]
    (0.5, [1.0, 0.03])
    """

    km: Array  # [observation, east and north]: the centre of its cell
    ages: Array  # in hours
    variances: Array  # of its error, if it is honest
    doubts: Array  # the variance that the chance of a lie adds
    lasting: Array  # the share of its error's variance that the next hour's observation repeats

    def __len__(self) -> int:
        return len(self.km)

    def near(self, km: Array) -> Self:
        """Returns the observations that are within range of these places' bounding box."""
        outside = self.km - self.km.clip(*bounds(km))
        return self.only(np.linalg.norm(outside, axis=1) < RANGE_KM)

    def only(self, kept: Array) -> Self:
        return type(self)(*(array[kept] for array in vars(self).values()))

    def krige(self, km: Array, gaps: Array, regional: float = 0.0) -> tuple[Array, Array]:
        """Condenses the observations into one unbiased measurement of the map's error per place.

        `km` is [place, east and north]. `gaps` are the observed errors, as [observation] or as
        [place, observation]. Returns each place's measurement and its precision (one over its
        variance), both of which are 0 where no observation is in range.

        `regional` is the standard deviation of the regional level, which grows while the stations
        are silent. Distant places share that error, so an observation then tells more about them.
        """
        if not len(self):
            return np.zeros(len(km), np.float32), np.zeros(len(km), np.float32)
        groups, gaps = self._grouped(gaps)
        variance = MAP_ERROR**2 + regional**2

        def covariance(local: Array, wide: Array, hours: Array) -> Array:
            own = MAP_ERROR**2 * local * np.exp(-hours / DECAY_HOURS)
            return np.asarray(own + regional**2 * wide * np.exp(-hours / REGIONAL_DECAY_HOURS))

        correlation, wide = _correlations(groups.km, groups.km)
        hours = np.abs(groups.ages[:, None] - groups.ages)
        lasting = groups.lasting * (groups.variances - groups.doubts)
        # A pair shares the lesser of its two errors, so a poor observation never helps cancel one.
        among = (
            covariance(correlation, wide, hours)
            + np.minimum.outer(groups.doubts, groups.doubts)
            + np.minimum.outer(lasting, lasting) * correlation
        )
        np.fill_diagonal(among, variance + groups.variances)
        to_places = covariance(*_correlations(km, groups.km), groups.ages)
        weights = to_places @ np.linalg.inv(among)
        explained = (weights * to_places).sum(axis=1) / variance
        gap = (weights * gaps).sum(axis=1) / np.maximum(explained, 1e-12)
        precision = explained / (1 - explained) / variance
        return gap.astype(np.float32), precision.astype(np.float32)

    def _grouped(self, gaps: Array) -> tuple["PointObservations", Array]:
        """Merges the observations of each cell and hour, and their gaps, by inverse variance.

        A group's `variances` include its `doubts`, which are the part that all groups share.
        """
        keys, side = np.column_stack([self.km, self.ages]), 1
        while (labels := np.unique(keys, axis=0, return_inverse=True)[1]).max() >= MAX_GROUPS:
            keys, side = np.column_stack([self.km // side, np.frexp(self.ages)[1]]), side * 2
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        weights = 1 / (self.variances + self.doubts)[order]
        total, best = np.add.reduceat(weights, starts), np.maximum.reduceat(weights, starts)
        km, ages, lasting, gaps = (
            np.add.reduceat(each[..., order] * (weights / total[labels[order]]), starts, axis=-1)
            for each in (self.km.T, self.ages, self.lasting, gaps)
        )
        # A group's observations share half their error, so the group is never worth more than twice
        # its best one. Liars may collude, so half of the doubt is shared with every other group
        # too.
        doubts = np.minimum.reduceat(self.doubts[order], starts) / 2
        return PointObservations(km.T, ages, (1 / best + 1 / total) / 2, doubts, lasting), gaps


def _correlations(a: Array, b: Array) -> tuple[Array, Array]:
    """Returns the correlation of the map's error, and of its long-range part, as [a, b]."""
    km = np.hypot(*offsets(a, b))
    local, wide = (np.minimum(km / limit, 1) for limit in (LOCAL_KM, RANGE_KM))
    local, wide = ((1 - each) ** 2 * (1 + each / 2) for each in (local, wide))
    return LOCAL_SHARE * local + (1 - LOCAL_SHARE) * wide, wide
