"""Each place's nearest stations, so that the cost grows with the stations and not their square."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.domain.arrays import Array


class Neighbours(NamedTuple):
    """[place, rank], nearest first. A rank with no station to fill it is infinitely far."""

    station: Array
    km: Array

    @classmethod
    def of_places(cls, places: Array, stations: Array, count: int) -> Self:
        if not len(stations):
            return cls(np.zeros((len(places), count), int), np.full((len(places), count), np.inf))
        km, index = cKDTree(stations).query(places, range(1, count + 1))
        return cls(np.minimum(index, len(stations) - 1), km)

    @classmethod
    def of_stations(cls, km: Array, among: Array, count: int) -> Self:
        """For every station, the nearest others of those that the mask `among` picks."""
        picked = np.flatnonzero(among)
        found = cls.of_places(km, km[picked], count + 1)
        index = picked[found.station] if len(picked) else found.station
        return cls(index, found.km).without(np.arange(len(km)))

    def without(self, stations: Array) -> Self:
        """One rank fewer: each row loses the given station, or else its farthest."""
        km = np.where(self.station == stations[:, None], np.inf, self.km)
        order = km.argsort(axis=1, kind="stable")[:, :-1]
        return type(self)(*(np.take_along_axis(each, order, 1) for each in (self.station, km)))


def weighted_median(values: Array, weights: Array) -> Array:
    """Of each row, interpolated so that it moves smoothly with the weights. 0 with no weight."""
    order = np.where(weights > 0, values, np.inf).argsort(axis=1)
    values, weights = (np.take_along_axis(each, order, 1) for each in (values, weights))
    above = weights.cumsum(axis=1) / (weights.sum(axis=1, keepdims=True) + 1e-300)
    # The mean of the middle fifth of the weight.
    shares = np.diff(above.clip(0.4, 0.6), axis=1, prepend=0.4) / 0.2
    return np.asarray((shares * np.where(weights > 0, values, 0)).sum(axis=1))


def weighted_mean(values: Array, weights: Array) -> Array:
    """Of each row. 0 with no weight."""
    total = (np.where(weights > 0, values, 0) * weights).sum(axis=1)
    return np.asarray(total / (weights.sum(axis=1) + 1e-300))
