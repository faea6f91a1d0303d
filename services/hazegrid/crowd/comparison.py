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
        groups = _pairs(self.views, self.devices) if own_device else self.views
        totals = self._other_days(groups, np.isfinite(self.air))
        return self._against(totals, totals[:, -1])

    def by_device(self) -> Comparison:
        """Against labelled photos of other views: its device's own, as far as there are any."""

        def other_views(groups: Array) -> Array:
            same_view = self._other_days(_pairs(groups, self.views), self.labelled)
            return np.asarray(self._other_days(groups, self.labelled) - same_view)

        anyone = other_views(np.zeros_like(self.devices))
        doubt = DEVICE_DOUBT / np.maximum(anyone[:, -1:], 1)
        return self._against(other_views(self.devices) + doubt * anyone, anyone[:, -1])

    def _against(self, totals: Array, compared: Array) -> Comparison:
        sums, counts = np.hsplit(totals, 2)
        usual = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        return Comparison(np.nan_to_num(self._values - usual)[:, :-1], usual[:, -1], compared)

    def _other_days(self, groups: Array, among: Array) -> Array:
        """For each photo, each column's sum and then its count, over its group's other days."""
        known = np.isfinite(self._values) & among[:, None]
        both = np.hstack([np.where(known, self._values, 0), known])
        return np.asarray(_totals(both, groups) - _totals(both, _pairs(groups, self.days)))


def _pairs(first: Array, second: Array) -> Array:
    return _numbered(first * len(second) + second)


def _numbered(keys: Sequence[object] | Array) -> Array:
    return np.asarray(np.unique(np.asarray(keys), return_inverse=True)[1])


def _totals(values: Array, groups: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in values.T])[groups]
