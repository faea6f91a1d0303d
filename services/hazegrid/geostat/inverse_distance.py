"""Inverse distance weighted means of the stations around each place (Shepard, 1968)."""

from typing import NamedTuple

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import as_float32, sums
from hazegrid.geostat.lags import Lags

WIDE_KM = np.float32(20)  # the wide weights level off within this distance
# Where each kind of weight's sums start: that of the weights, then that of the weighted levels and,
# for the first two kinds, that of their weighted squares. The last row holds the least distance.
NEAR, WIDE, UPWIND, NEAREST, NEAREST_KM, SUM_COUNT = 0, 3, 6, 8, 10, 11
CHUNK = 128  # places that are summed at a time, so that their sums stay in the fastest cache
ZERO, ONE = map(np.float32, (0, 1))


class LevelsAround(NamedTuple):
    """The stations' levels around some places, as [patch, place]. Spreads are standard deviations.

    The near weights fall with the square of the distance, and the wide ones with the distance.
    """

    nearest_km: Array
    nearest: Array
    near: Array
    near_spread: Array
    wide: Array
    wide_spread: Array
    upwind: Array  # NaN if no station lies upwind
    near_weights: Array  # [patch, station, place]


def levels_around(lags: Lags, levels: Array, wind: Array) -> LevelsAround:
    """Averages the [patch, station] `levels`. `wind` is [east and north, patch, place].

    A station at an infinite distance is left out.
    """
    # Levels are taken from each patch's mean, or their squares would lose their precision.
    usual = as_float32(levels.mean(axis=1, keepdims=True))
    totals = np.empty((SUM_COUNT, *wind.shape[1:]), np.float32)
    weights = np.empty_like(lags.distance)
    _add_up(*lags[:3], as_float32(levels - usual), wind, weights, totals)
    with np.errstate(invalid="ignore"):
        nearest, near, wide, upwind = (
            totals[kind + 1] / totals[kind] for kind in (NEAREST, NEAR, WIDE, UPWIND)
        )
    near_spread, wide_spread = (
        np.sqrt(np.maximum(totals[kind + 2] / totals[kind] - mean * mean, 0))
        for kind, mean in ((NEAR, near), (WIDE, wide))
    )
    return LevelsAround(
        *(totals[NEAREST_KM], nearest + usual, near + usual, near_spread),
        *(wide + usual, wide_spread, upwind + usual, weights),
    )


def weighted_means(values: Array, weights: Array) -> Array:
    """Returns [column, patch, place] means of [patch, site, column] values.

    `weights` is [patch, site, place]. NaN is skipped, and a column that no site has gives NaN.
    """
    present, count = np.isfinite(values), values.shape[2]
    counted = present[..., :1] if present.all() else present
    totals = sums(np.dstack([np.where(present, values, 0), counted]), weights)
    with np.errstate(invalid="ignore"):
        return np.asarray(totals[:count] / totals[count:])


@compiled_sums
def _add_up(
    places: Array,
    stations: Array,
    distance: Array,
    levels: Array,
    wind: Array,
    near_weights: Array,
    totals: Array,
) -> None:
    """Fills in `near_weights`, and `totals` as [sum, patch, place]."""
    own = np.empty((SUM_COUNT, CHUNK), np.float32)
    for patch in range(distance.shape[0]):
        for first in range(0, distance.shape[2], CHUNK):
            count = min(CHUNK, distance.shape[2] - first)
            own[:], own[NEAREST_KM] = 0, np.inf
            for station in range(distance.shape[1]):
                (from_east, from_north), level = stations[patch, station], levels[patch, station]
                for n in range(count):
                    place = np.uint64(first + n)
                    km = distance[patch, station, place]
                    near, wide = ONE / (km * km + ONE), ONE / (km + WIDE_KM)
                    near_weights[patch, station, place] = near
                    own[NEAR, n] += near
                    own[NEAR + 1, n] += near * level
                    own[NEAR + 2, n] += near * level * level
                    own[WIDE, n] += wide
                    own[WIDE + 1, n] += wide * level
                    own[WIDE + 2, n] += wide * level * level

                    east = (places[patch, 0, place] - from_east) * wind[0, patch, place]
                    north = (places[patch, 1, place] - from_north) * wind[1, patch, place]
                    upwind = near * max(east + north, ZERO) / (km + ONE)
                    own[UPWIND, n] += upwind
                    own[UPWIND + 1, n] += upwind * level

                    # Stations that tie for the nearest are averaged.
                    least = own[NEAREST_KM, n]
                    kept, added = ZERO if km < least else ONE, ZERO if km > least else ONE
                    own[NEAREST, n] = own[NEAREST, n] * kept + added
                    own[NEAREST + 1, n] = own[NEAREST + 1, n] * kept + added * level
                    own[NEAREST_KM, n] = km if km < least else least
            for number in range(SUM_COUNT):
                for n in range(count):
                    totals[number, patch, np.uint64(first + n)] = own[number, n]
