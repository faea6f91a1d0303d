"""Moves kriging estimates towards the weighted median of the stations.

Kriging averages across a pollution front, whereas a real place lies on one side of it.
"""

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import KrigingSolution, as_float32

ZERO, ONE, TWO, THREE, MIN_SPREAD = map(np.float32, (0, 1, 2, 3, 0.05))


def move_to_median(sqrt_pm25: Array, solution: KrigingSolution) -> Array:
    """Returns each place's move as [patch, place], given the stations' [patch, station] values."""
    totals, spreads, sides = np.zeros((3, *solution.sqrt_pm25.shape), np.float32)
    _add_up(as_float32(sqrt_pm25), solution.weights, solution.sqrt_pm25, totals, spreads, sides)
    return np.asarray(spreads * sides / totals)


@compiled_sums
def _add_up(
    values: Array, weights: Array, estimates: Array, totals: Array, spreads: Array, sides: Array
) -> None:
    """Sums the positive weights, the mean absolute gaps, and the weighted sides of the gaps."""
    patches, stations, places = weights.shape
    for patch in range(patches):
        for station in range(stations):
            for place in range(places):
                weight = max(weights[patch, station, place], ZERO)
                totals[patch, place] += weight
                spreads[patch, place] += weight * abs(
                    values[patch, station] - estimates[patch, place]
                )
        for place in range(places):
            spreads[patch, place] = spreads[patch, place] / totals[patch, place] + MIN_SPREAD
        for station in range(stations):
            for place in range(places):
                gap = values[patch, station] - estimates[patch, place]
                side = _soft_sign(TWO * gap / spreads[patch, place])
                sides[patch, place] += max(weights[patch, station, place], ZERO) * side


@compiled_sums
def _soft_sign(x: np.float32) -> np.float32:
    """Returns a Padé approximant of tanh, as numba's own cannot use SIMD instructions."""
    third = min(max(x / THREE, -ONE), ONE)
    return third * (THREE + third * third) / (ONE + THREE * third * third)
