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
MOST_AN_HOUR = 2000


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
    devices: Array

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
        gaps = self.air - priors
        total, weighted, best = np.zeros((3, len(km)))
        for device in np.unique(self.devices):
            own = self.devices == device
            distance = np.linalg.norm(km[:, None] - self.km[own], axis=2)
            bearing = np.exp(-distance / FADE_KM - self.ages[own] / FADE_HOURS)
            bearing *= np.maximum(1 - (distance / REACH_KM) ** 2, 0)
            noise = self.errors[own] ** 2 + (1 - bearing**2) * MAP_ERROR**2
            precisions = bearing**2 / noise
            # However many a device sends, they count for as much as its best one.
            precision = precisions.max(axis=1)
            pull = (bearing / noise * gaps[..., own]).sum(axis=1)
            gap = pull / np.maximum(precisions.sum(axis=1), 1e-30)
            total, weighted = total + precision, weighted + precision * gap
            best = np.maximum(best, precision)
        # Photos share half their error, so a crowd is never worth more than two of them.
        reached = np.maximum(total, 1e-30)
        precision = 2 * best * total / (best + reached)
        return Say((weighted / reached).astype(np.float32), precision.astype(np.float32))
