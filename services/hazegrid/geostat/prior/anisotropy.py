"""The first-order effect on correlations of stretching the variogram's range along an axis."""

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import RANGE_KM
from hazegrid.geostat.lags import Lags

ONE, TWO, TINY = map(np.float32, (1, 2, 1e-9))


def correlation_changes(lags: Lags) -> Array:
    """Returns [2, patch, station, place]: the changes for a stretch to the east, and north-east."""
    changes = np.empty((2, *lags.distance.shape), np.float32)
    _fill(*lags, np.float32(RANGE_KM), changes)
    return changes


@compiled_sums
def _fill(
    places: Array,
    stations: Array,
    distance: Array,
    semivariance: Array,
    range_km: np.float32,
    changes: Array,
) -> None:
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            from_east, from_north = stations[patch, station]
            for place in range(distance.shape[2]):
                east = places[patch, 0, place] - from_east
                north = places[patch, 1, place] - from_north
                correlation = ONE - semivariance[patch, station, place]
                rate = correlation / (range_km * distance[patch, station, place] + TINY)
                changes[0, patch, station, place] = rate * (east * east - north * north)
                changes[1, patch, station, place] = rate * TWO * east * north
