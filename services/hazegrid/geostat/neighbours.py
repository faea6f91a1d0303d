"""Finds the nearest stations with a k-d tree, and takes weighted averages over them.

Working with a few neighbours keeps the cost in proportion to the number of stations.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.domain.arrays import Array


class NearestStations(NamedTuple):
    """The stations nearest to each of some places, as [place, rank] arrays, nearest first.

    Where there are too few stations to fill a rank, its distance is infinite.
    """

    station: Array  # indices
    km: Array  # distances

    @classmethod
    def of_places(cls, places: Array, stations: Array, count: int) -> Self:
        """Finds the `count` nearest of the positions `stations` for each position in `places`."""
        if not len(stations):
            return cls(np.zeros((len(places), count), int), np.full((len(places), count), np.inf))
        km, index = cKDTree(stations).query(places, range(1, count + 1))
        return cls(np.minimum(index, len(stations) - 1), km)

    @classmethod
    def of_stations(cls, km: Array, among: Array, count: int) -> Self:
        """Finds each station's `count` nearest other stations, out of those in the mask `among`."""
        picked = np.flatnonzero(among)
        found = cls.of_places(km, km[picked], count + 1)
        index = picked[found.station] if len(picked) else found.station
        # Each row has one rank too many. It loses the station itself, or else its farthest.
        distance = np.where(index == np.arange(len(km))[:, None], np.inf, found.km)
        order = distance.argsort(axis=1, kind="stable")[:, :-1]
        return cls(*(np.take_along_axis(each, order, 1) for each in (index, distance)))


def weighted_median(values: Array, weights: Array) -> Array:
    """Returns a smoothed weighted median of each row, or 0 for a row with no weight.

    It is the mean of the 40th to 60th weighted percentiles, so it does not jump as weights change.
    """
    order = np.where(weights > 0, values, np.inf).argsort(axis=1)
    values, weights = (np.take_along_axis(each, order, 1) for each in (values, weights))
    cumulative = weights.cumsum(axis=1) / (weights.sum(axis=1, keepdims=True) + 1e-300)
    shares = np.diff(cumulative.clip(0.4, 0.6), axis=1, prepend=0.4) / 0.2
    return np.asarray((shares * np.where(weights > 0, values, 0)).sum(axis=1))


def weighted_mean(values: Array, weights: Array) -> Array:
    """Returns the weighted mean of each row, or 0 for a row with no weight."""
    total = (np.where(weights > 0, values, 0) * weights).sum(axis=1)
    return np.asarray(total / (weights.sum(axis=1) + 1e-300))
