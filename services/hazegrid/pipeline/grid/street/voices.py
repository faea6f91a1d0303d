"""Kriges, in space and time, how far scattered witnesses put the air from the stations' map."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.messages.learner import LocalEstimate

# The map's error, on the log scale: part is a place's own, and part is shared by a district.
MAP_ERROR = 0.3
LOCAL_SHARE, LOCAL_KM, REACH_KM = 0.6, 4.0, 40.0
FADE_HOURS, REACH_HOURS = 3.0, 6
MOST_GROUPS = 400  # past this, witnesses are merged over larger squares and longer times


class Groups(NamedTuple):
    km: Array
    ages: Array
    variances: Array
    doubts: Array  # the part of each variance that all groups share
    lasting: Array  # the part that stays with a place from hour to hour
    order: Array  # of the voices, with each group's together
    starts: Array
    shares: Array  # each voice's weight in its group


@dataclass(frozen=True)
class Voices:
    """Those that bear on one hour."""

    km: Array  # their cells' centres
    ages: Array
    variances: Array  # of an honest word
    doubts: Array  # what the chance of a lie adds to that
    lasting: Array  # the share of the variance that the next hour repeats

    def __len__(self) -> int:
        return len(self.km)

    def near(self, km: Array) -> Self:
        """Those that may reach any of these places."""
        outside = self.km - self.km.clip(km.min(axis=0), km.max(axis=0))
        kept = np.linalg.norm(outside, axis=1) < REACH_KM
        return type(self)(*(array[kept] for array in vars(self).values()))

    def parts(self) -> list[bytes]:
        return [each.tobytes() for each in vars(self).values()]

    def _krige(self, km: Array, gaps: Array) -> LocalEstimate:
        """As one measurement of each place. `gaps` has one row, or one for each place."""
        if not len(self):
            return LocalEstimate(
                gap=np.zeros(len(km), np.float32), precision=np.zeros(len(km), np.float32)
            )
        groups = self._grouped()
        gaps = np.add.reduceat(gaps[..., groups.order] * groups.shares, groups.starts, axis=-1)
        nearness = _nearness(groups.km, groups.km)
        hours = np.abs(groups.ages[:, None] - groups.ages)
        # Taking the lesser of each pair means that a poor witness never helps to cancel an error.
        between = (
            MAP_ERROR**2 * nearness * np.exp(-hours / FADE_HOURS)
            + np.minimum.outer(groups.doubts, groups.doubts)
            + np.minimum.outer(groups.lasting, groups.lasting) * nearness
        )
        np.fill_diagonal(between, MAP_ERROR**2 + groups.variances)
        reach = MAP_ERROR**2 * _nearness(km, groups.km) * np.exp(-groups.ages / FADE_HOURS)
        weights = reach @ np.linalg.inv(between)
        explained = (weights * reach).sum(axis=1) / MAP_ERROR**2
        return LocalEstimate(
            gap=((weights * gaps).sum(axis=1) / np.maximum(explained, 1e-12)).astype(np.float32),
            precision=(explained / (1 - explained) / MAP_ERROR**2).astype(np.float32),
        )

    def _grouped(self) -> Groups:
        keys, side = np.column_stack([self.km, self.ages]), 1
        while (labels := np.unique(keys, axis=0, return_inverse=True)[1]).max() >= MOST_GROUPS:
            keys = np.column_stack([self.km // side, np.frexp(self.ages)[1]])
            side *= 2
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        weights = 1 / (self.variances + self.doubts)[order]
        total, best = np.add.reduceat(weights, starts), np.maximum.reduceat(weights, starts)
        shares = weights / total[labels[order]]
        km, ages, lasting = (
            np.add.reduceat(each[order].T * shares, starts, axis=-1).T
            for each in (self.km, self.ages, self.lasting)
        )
        # A group shares half its error, so it is never worth more than two of its best voice.
        # Liars may collude, so half of the doubt is shared with every other group too.
        variances = (1 / best + 1 / total) / 2
        doubts = np.minimum.reduceat(self.doubts[order], starts) / 2
        lasting = lasting * (variances - doubts)
        return Groups(km, ages, variances, doubts, lasting, order, starts, shares)


def _nearness(a: Array, b: Array) -> Array:
    """Two spherical variograms, so that it ends at `REACH_KM`."""
    km = np.hypot(a[:, :1] - b[:, 0], a[:, 1:] - b[:, 1])
    local, wide = (np.minimum(km / reach, 1) for reach in (LOCAL_KM, REACH_KM))
    local, wide = ((1 - each) ** 2 * (1 + each / 2) for each in (local, wide))
    return np.asarray(LOCAL_SHARE * local + (1 - LOCAL_SHARE) * wide)
