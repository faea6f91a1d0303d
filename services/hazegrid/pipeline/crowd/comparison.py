"""Sets each photo against other days' photos of its view, or of its device.

The scene and the camera then cancel out, and what is left is the change in the air.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.pipeline.crowd.snaps import Snaps

CONDITIONS = 3  # the last columns of a row: the sun's height in two forms, and humidity
LEAST_OF_A_VIEW = 3  # photos to compare with
DEVICE_DOUBT = 3  # photos' worth of belief that a device is like all the others


class Comparison(NamedTuple):
    change: Array  # [photo, column]: its row, less the usual one
    usual_air: Array  # the log concentration in the photos that it was set against
    compared: Array  # how many of those there are


class Table:
    def __init__(self, snaps: Snaps, last_only: bool = False) -> None:
        """With `last_only`, a comparison has the last photo's row alone, at far less cost."""
        sun = np.radians(snaps.sun_degrees)
        # A low sun changes the light fastest, and droplets swell fastest near saturation.
        conditions = [np.sin(sun), np.exp(-sun / 0.15), -np.log(1.1 - snaps.humidity / 100)]
        self._values = np.column_stack([snaps.features, *conditions, snaps.air])
        known = np.isfinite(self._values)
        self._tallies = np.hstack([np.where(known, self._values, 0), known])
        self._snaps, self._last_only = snaps, last_only

    def by_view(self, own_device: bool = True) -> Comparison:
        snaps = self._snaps
        keys = [snaps.view, snaps.device] if own_device else [snaps.view]
        totals = self._other_days(keys, np.isfinite(snaps.air))
        return self._against(totals, totals[:, -1])

    def by_device(self) -> Comparison:
        """Against labelled photos of other views: its device's own, as far as there are any."""
        snaps = self._snaps

        def other_views(key: Array) -> Array:
            same_view = self._other_days([key, snaps.view], snaps.labelled)
            return np.asarray(self._other_days([key], snaps.labelled) - same_view)

        anyone = other_views(np.zeros(len(snaps)))
        doubt = DEVICE_DOUBT / np.maximum(anyone[:, -1:], 1)
        return self._against(other_views(snaps.device) + doubt * anyone, anyone[:, -1])

    def _against(self, totals: Array, compared: Array) -> Comparison:
        sums, counts = np.hsplit(totals, 2)
        usual = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        change = self._values[-len(usual) :] - usual
        return Comparison(np.where(np.isnan(change), 0, change)[:, :-1], usual[:, -1], compared)

    def _other_days(self, keys: list[Array], among: Array) -> Array:
        """For each photo, each column's sum and then its count, over its group's other days."""
        day = self._snaps.day
        if self._last_only:
            group = np.all([among, day != day[-1], *(key == key[-1] for key in keys)], axis=0)
            return np.asarray(group[None] @ self._tallies)
        tallies = self._tallies * among[:, None]
        return np.asarray(_totals(tallies, keys) - _totals(tallies, [*keys, day]))


def _totals(values: Array, keys: list[Array]) -> Array:
    groups = np.zeros(len(values), int)
    for key in keys:
        groups = _numbered(groups * len(key) + _numbered(key))
    return np.column_stack([np.bincount(groups, column) for column in values.T])[groups]


def _numbered(keys: Array) -> Array:
    return np.asarray(np.unique(keys, return_inverse=True)[1])
