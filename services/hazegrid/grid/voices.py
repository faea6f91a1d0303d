"""Adds up what scattered witnesses say of the stations' map, fading with distance and age."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.internal import Say

REACH_KM = 8.0
FADE_KM = 5.0
REACH_HOURS = 3
FADE_HOURS = 3.0
MAP_ERROR = 0.3  # typical, on the log scale: what differs between a witness's place and a cell's


@dataclass(frozen=True)
class Voices:
    """Those that bear on one hour."""

    km: Array  # their cells' centres
    ages: Array
    speakers: Array  # in order, so that each one's entries lie together

    def __len__(self) -> int:
        return len(self.km)

    def near(self, km: Array) -> Self:
        """Those that may reach any of these places."""
        outside = self.km - self.km.clip(km.min(axis=0), km.max(axis=0))
        kept = np.linalg.norm(outside, axis=1) < REACH_KM
        return type(self)(*(array[kept] for array in vars(self).values()))

    def parts(self) -> list[bytes]:
        """Not the speakers, whose numbers change when one joins far away."""
        return [each.tobytes() for name, each in vars(self).items() if name != "speakers"]

    def _add_up(self, km: Array, gaps: Array, variances: Array) -> Say:
        """`gaps` and `variances` have one row, or one for each place."""
        gap, precision = np.zeros((2, len(km)), np.float32)
        squared = (km[:, :1] - self.km[:, 0]) ** 2 + (km[:, 1:] - self.km[:, 1]) ** 2
        place, voice = np.nonzero(squared < REACH_KM**2)
        if not len(place):
            return Say(gap=gap, precision=precision)
        gaps, variances = (
            np.broadcast_to(a, squared.shape)[place, voice] for a in (gaps, variances)
        )
        distance = np.sqrt(squared[place, voice])
        bearing = np.exp(-distance / FADE_KM - self.ages[voice] / FADE_HOURS)
        bearing *= np.maximum(1 - (distance / REACH_KM) ** 2, 1e-6)
        noise = variances + (1 - bearing**2) * MAP_ERROR**2
        precisions = bearing**2 / noise

        # However much a speaker says, it counts for as much as its best word.
        starts = _starts(place, self.speakers[voice])
        weights = np.maximum.reduceat(precisions, starts)
        said = np.add.reduceat(bearing / noise * gaps, starts) / np.add.reduceat(precisions, starts)

        # Witnesses share half their error, so a crowd is never worth more than two of them.
        starts = _starts(place := place[starts])
        total, best = np.add.reduceat(weights, starts), np.maximum.reduceat(weights, starts)
        gap[place[starts]] = np.add.reduceat(weights * said, starts) / total
        precision[place[starts]] = 2 * best * total / (best + total)
        return Say(gap=gap, precision=precision)


def _starts(*keys: Array) -> Array:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.any([np.diff(key, prepend=-1) for key in keys], axis=0))
