"""Finds the nearest stations with a k-d tree, and takes weighted averages over them.

Working with a few neighbours keeps the cost in proportion to the number of stations.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import cKDTree

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array

CACHED_NEIGHBOURS = 24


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
        if (picked := np.flatnonzero(among)).size == 0:
            return cls.of_places(km, km[picked], count)
        # Stations seldom move, so most find enough among their nearest of all, which are cached.
        found = cls._others(
            nearest_cached(km, km, CACHED_NEIGHBOURS), np.arange(len(km)), among, count
        )
        if len(km) > CACHED_NEIGHBOURS and len(rows := np.flatnonzero(np.isinf(found.km[:, -1]))):
            further = cls.of_places(km[rows], km[picked], count + 1)
            further = further._replace(station=picked[further.station])
            found.station[rows], found.km[rows] = cls._others(further, rows, among, count)
        return found

    @classmethod
    def _others(cls, near: "NearestStations", own: Array, among: Array, count: int) -> Self:
        """Keeps each row's first `count` stations that are in the mask `among`, and not `own`."""
        kept = cls(np.zeros((len(own), count), int), np.full((len(own), count), np.inf))
        _keep_others(*near, own, among, *kept)
        return kept


@compiled
def _keep_others(
    stations: Array, km: Array, own: Array, among: Array, kept_stations: Array, kept_km: Array
) -> None:
    for row in range(len(own)):
        count = 0
        for rank in range(stations.shape[1]):
            station = stations[row, rank]
            if among[station] and station != own[row]:
                kept_stations[row, count], kept_km[row, count] = station, km[row, rank]
                count += 1
                if count == kept_km.shape[1]:
                    break


def nearest_cached(places: Array, stations: Array, count: int) -> NearestStations:
    """Does what `NearestStations.of_places` does, for positions that seldom change.

    The result is shared, so do not change it.
    """
    return _nearest(places.astype(float).tobytes(), stations.astype(float).tobytes(), count)


@lru_cache(maxsize=16)
def _nearest(places: bytes, stations: bytes, count: int) -> NearestStations:
    km, stations_km = (np.frombuffer(each).reshape(-1, 2) for each in (places, stations))
    return NearestStations.of_places(km, stations_km, count)


def weighted_median(values: Array, weights: Array) -> Array:
    """Returns a smoothed weighted median of each row, or 0 for a row with no weight.

    It is the mean of the 40th to 60th weighted percentiles, so it does not jump as weights change.
    """
    medians = np.zeros(len(weights))
    values, weights = (np.ascontiguousarray(each.T, float) for each in (values, weights))
    _add_middle_shares(values, weights, weights.sum(axis=0), medians)
    return medians


@compiled
def _add_middle_shares(values: Array, weights: Array, totals: Array, medians: Array) -> None:
    """Adds each value to its row's median, by how much of the middle percentiles it covers.

    The first two arrays are [rank, row]. Comparing all pairs is faster than sorting so few values.
    """
    below = np.empty(len(totals))
    for rank in range(len(values)):
        below[:] = 0
        for other in range(len(values)):
            for row in range(len(totals)):
                own, theirs = values[rank, row], values[other, row]
                is_below = (theirs < own) | ((theirs == own) & (other < rank))
                below[row] += weights[other, row] * is_below
        for row in range(len(totals)):
            start = max(below[row] / totals[row], 0.4)
            share = min((below[row] + weights[rank, row]) / totals[row], 0.6) - start
            is_counted = (share > 0) & (weights[rank, row] > 0)
            medians[row] += share / 0.2 * values[rank, row] if is_counted else 0


def weighted_mean(values: Array, weights: Array) -> Array:
    """Returns the weighted mean of each row, or 0 for a row with no weight."""
    total = (np.where(weights > 0, values, 0) * weights).sum(axis=1)
    return np.asarray(total / (weights.sum(axis=1) + 1e-300))
