"""The lags from stations to places, and their semivariances under an exponential variogram."""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array

ONE, TWO, HALF, TWELFTH = map(np.float32, (1, 2, 1 / 2, 1 / 12))
DOUBLINGS = 3


class Lags(NamedTuple):
    """How some places lie from the stations of their patches, in km and in single precision."""

    places: Array  # [patch, east and north, place]
    stations: Array  # [patch, station, east and north]
    distance: Array  # [patch, station, place]
    semivariance: Array  # likewise: 1 - exp(-distance / range), which is 1 less the correlation

    @classmethod
    def between(cls, places: Array, stations: Array, range_km: float) -> Self:
        """`places` is [patch, place, 2], and `stations` is [patch, station, 2]."""
        shape = (*stations.shape[:2], places.shape[1])
        places, stations = (np.ascontiguousarray(km, np.float32) for km in (places.mT, stations))
        distance, semivariance = np.empty(shape, np.float32), np.empty(shape, np.float32)
        _fill(places, stations, distance, semivariance, np.float32(1 / range_km))
        return cls(places, stations, distance, semivariance)


@compiled_sums
def _fill(
    places: Array, stations: Array, distance: Array, semivariance: Array, per_km: np.float32
) -> None:
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            from_east, from_north = stations[patch, station, 0], stations[patch, station, 1]
            for place in range(distance.shape[2]):
                east = places[patch, 0, place] - from_east
                north = places[patch, 1, place] - from_north
                distance[patch, station, place] = km = np.sqrt(east * east + north * north)
                semivariance[patch, station, place] = _one_less_exp(km * per_km)


@compiled_sums
def _one_less_exp(x: np.float32) -> np.float32:
    """Returns 1 - exp(-x) for x from 0 to 30, as numba's own `exp` cannot use SIMD instructions.

    It takes the (2, 2) Padé approximant at a fraction of x, and then doubles the argument.
    """
    x *= np.float32(0.5**DOUBLINGS)
    value = x / (ONE + x * (HALF + x * TWELFTH))
    for _ in range(DOUBLINGS):
        value *= TWO - value
    return value
