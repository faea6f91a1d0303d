"""What photos say of the stations' map, fading with distance and age."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array

REACH_KM = 8.0
FADE_KM = 5.0
REACH_HOURS = 3
FADE_HOURS = 3.0
MAP_ERROR = 0.3  # typical, on the log scale: what differs between a photo's place and a cell's
MOST_IN_A_CELL = 8  # devices an hour
MOST_AN_HOUR = 1000


class Shot(BaseModel):
    cell: int
    device: str
    air: float  # the log concentration
    error: float


class PhotoLog(BaseModel):
    hours: dict[int, list[Shot]] = {}

    def add(self, hour: int, shot: Shot) -> bool:
        """A device's newer photo of a cell replaces its older one. False if there is no room."""
        shots = self.hours.get(hour, [])
        others = [each for each in shots if (each.cell, each.device) != (shot.cell, shot.device)]
        in_cell = sum(each.cell == shot.cell for each in others)
        if in_cell >= MOST_IN_A_CELL or len(others) >= MOST_AN_HOUR:
            return False
        self.hours[hour] = [*others, shot]
        return True

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: shots for kept, shots in self.hours.items() if kept >= hour}


class Say(NamedTuple):
    """For each place: how far photos put the log concentration above the prior, and how surely."""

    gap: Array
    precision: Array  # 0 where no photo reaches


@dataclass(frozen=True)
class Photos:
    """Those that bear on one hour."""

    km: Array  # their cells' centres
    air: Array  # log concentrations, moved as the stations have moved since each was taken
    errors: Array
    ages: Array
    devices: Array  # in order, so that each one's photos lie together

    def __len__(self) -> int:
        return len(self.km)

    def near(self, km: Array) -> "Photos":
        """Those that may reach any of these places."""
        outside = self.km - self.km.clip(km.min(axis=0), km.max(axis=0))
        kept = np.linalg.norm(outside, axis=1) < REACH_KM
        return Photos(*(array[kept] for array in vars(self).values()))

    def fingerprint(self) -> str:
        arrays = b"".join(array.tobytes() for array in (self.km, self.air, self.errors))
        return hashlib.blake2b(arrays, digest_size=8).hexdigest()

    def say(self, km: Array, priors: Array) -> Say:
        """`priors` are the logs of the prior at the photos: one row, or one for each place."""
        gap, precision = np.zeros((2, len(km)), np.float32)
        squared = (km[:, :1] - self.km[:, 0]) ** 2 + (km[:, 1:] - self.km[:, 1]) ** 2
        place, photo = np.nonzero(squared < REACH_KM**2)
        if not len(place):
            return Say(gap, precision)
        gaps = np.broadcast_to(self.air - priors, squared.shape)[place, photo]
        distance = np.sqrt(squared[place, photo])
        bearing = np.exp(-distance / FADE_KM - self.ages[photo] / FADE_HOURS)
        bearing *= np.maximum(1 - (distance / REACH_KM) ** 2, 1e-6)
        noise = self.errors[photo] ** 2 + (1 - bearing**2) * MAP_ERROR**2
        precisions = bearing**2 / noise

        # However many a device sends, they count for as much as its best one.
        starts = _starts(place, self.devices[photo])
        voices = np.maximum.reduceat(precisions, starts)
        said = np.add.reduceat(bearing / noise * gaps, starts) / np.add.reduceat(precisions, starts)

        # Photos share half their error, so a crowd is never worth more than two of them.
        starts = _starts(place := place[starts])
        total, best = np.add.reduceat(voices, starts), np.maximum.reduceat(voices, starts)
        gap[place[starts]] = np.add.reduceat(voices * said, starts) / total
        precision[place[starts]] = 2 * best * total / (best + total)
        return Say(gap, precision)


def _starts(*keys: Array) -> Array:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.any([np.diff(key, prepend=-1) for key in keys], axis=0))
