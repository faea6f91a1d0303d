"""Sets each photo against other days' photos of its view, or of its device.

The scene and the camera then cancel out, and what is left is the change in the air.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hazegrid.crowd.album import Snap
from hazegrid.domain.arrays import Array

CONDITIONS = 3  # the last columns of a row: the sun's height in two forms, and humidity
LEAST_OF_A_VIEW = 3  # photos to compare with
DEVICE_DOUBT = 3  # photos' worth of belief that a device is like all the others


class Comparison(NamedTuple):
    change: Array  # [photo, column]: its row, less the usual one
    usual_air: Array  # the log concentration in the photos that it was set against
    compared: Array  # how many of those there are


class Table:
    def __init__(self, snaps: Sequence[Snap]) -> None:
        sun = np.radians([snap.sun_degrees for snap in snaps])
        humidity = np.array([snap.humidity for snap in snaps], float)
        features = np.array([snap.features for snap in snaps])
        # A low sun changes the light fastest, and droplets swell fastest near saturation.
        rows = [features, np.sin(sun), np.exp(-sun / 0.15), -np.log(1.1 - humidity / 100)]
        self.air = np.array([snap.air for snap in snaps], float)
        self._values = np.column_stack([*rows, self.air])
        self.labelled = np.array([snap.labelled for snap in snaps])
        self.days = _numbered([snap.day for snap in snaps])
        self.devices = _numbered([snap.device for snap in snaps])
        self.views = _numbered([snap.view for snap in snaps])

    def by_view(self, own_device: bool = True) -> Comparison:
        devices = self.devices if own_device else np.zeros_like(self.devices)
        sums, counts = self._other_days(_numbered(self.views * len(devices) + devices))
        return self._against(sums, counts, counts[:, -1])

    def by_device(self) -> Comparison:
        sums, counts = self._other_days(self.devices)
        all_sums, all_counts = self._other_days(np.zeros_like(self.devices))
        doubt = DEVICE_DOUBT / np.maximum(all_counts, 1)
        return self._against(
            sums + all_sums * doubt, counts + all_counts * doubt, all_counts[:, -1]
        )

    def _against(self, sums: Array, counts: Array, count: Array) -> Comparison:
        with np.errstate(invalid="ignore", divide="ignore"):
            usual = np.where(counts > 0, sums / counts, np.nan)
        return Comparison(np.nan_to_num(self._values - usual)[:, :-1], usual[:, -1], count)

    def _other_days(self, groups: Array) -> tuple[Array, Array]:
        """For each photo, sums and counts over its group's other days, where the air is known."""
        known = np.isfinite(self._values) & np.isfinite(self.air)[:, None]
        both = np.hstack([np.where(known, self._values, 0), known])
        same_day = _numbered(groups * len(groups) + self.days)
        sums, counts = np.hsplit(_totals(both, groups) - _totals(both, same_day), 2)
        return sums, counts


def _numbered(keys: Sequence[object] | Array) -> Array:
    return np.asarray(np.unique(np.asarray(keys), return_inverse=True)[1])


def _totals(values: Array, groups: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in values.T])[groups]
