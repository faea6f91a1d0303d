"""Carries the stations' last changes to the places beyond them, which they have yet to reach."""

from typing import NamedTuple

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import Kriging, KrigingSolution, Observations, as_float32

LAG_KM = np.float32(10)  # the distance at which a station's lead or lag counts by half
FLOW_KM = np.float32(20)  # the distance over which the apparent motion is averaged
GRADIENT_NUGGET = 0.2  # smooths the surface whose gradients are taken
MISSING_NUGGET = 1e15  # takes a station with no earlier reading out of that surface
ONE = np.float32(1)


class Advection(NamedTuple):
    """Kriged sums of the stations' changes. Vectors are [east and north, patch, place]."""

    beyond: Array  # the vector sum of the changes, each pointing from its station to the place
    far: Array  # [patch, place]: the sum in which distant stations count the most
    flow: Array  # the direction in which the pollution pattern is moving


def advection(solution: KrigingSolution, changes: Array, gradients: Array) -> Advection:
    """`changes` is [patch, station], and `gradients` is the result of the function of that name."""
    places, stations, distance, _ = solution.lags
    lagged, near = (np.zeros((n, *solution.variance.shape), np.float32) for n in (3, 4))
    _add_lagged(places, stations, distance, solution.weights, changes, lagged)
    _add_flow_products(distance, changes, gradients, near)
    # As in optical flow, readings fall where the pattern moves up its own gradient.
    return Advection(lagged[:2], lagged[2], near[:2] * (-3 / np.sqrt(near[2] * near[3] + 1e-18)))


def gradients(kriging: Kriging, pm25: Array) -> Array:
    """Returns the gradient of the kriged `pm25` at each station, as [2, patch, station].

    All gradients share one arbitrary scale. A station whose value is NaN gets 0.
    """
    known, lags = np.isfinite(pm25), kriging.lags
    noise = np.where(known, GRADIENT_NUGGET, MISSING_NUGGET)
    surface = Kriging(Observations(kriging.observed.km, np.where(known, pm25, 0), noise), lags=lags)
    sums, duals = np.zeros((3, *pm25.shape), np.float32), as_float32(-surface.duals[..., 0])
    _add_lagged(*lags[:3], 1 - lags.semivariance, duals, sums)
    return np.asarray(sums[:2] * known)


@compiled_sums
def _add_lagged(
    places: Array, stations: Array, distance: Array, weights: Array, values: Array, sums: Array
) -> None:
    """Sums the weighted values times each lag's east, north and length, over length + `LAG_KM`."""
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            (from_east, from_north), value = stations[patch, station], values[patch, station]
            for place in range(distance.shape[2]):
                weighted = weights[patch, station, place] * value
                per_km = weighted / (distance[patch, station, place] + LAG_KM)
                sums[0, patch, place] += per_km * (places[patch, 0, place] - from_east)
                sums[1, patch, place] += per_km * (places[patch, 1, place] - from_north)
                sums[2, patch, place] += weighted - per_km * LAG_KM  # the length may be infinite


@compiled_sums
def _add_flow_products(distance: Array, changes: Array, gradients: Array, sums: Array) -> None:
    """Sums the nearby stations' gradient times change, squared gradient, and squared change."""
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            change = changes[patch, station]
            east, north = gradients[0, patch, station], gradients[1, patch, station]
            for place in range(distance.shape[2]):
                km = distance[patch, station, place]
                nearness = ONE / (FLOW_KM * FLOW_KM + km * km)
                sums[0, patch, place] += nearness * (east * change)
                sums[1, patch, place] += nearness * (north * change)
                sums[2, patch, place] += nearness * (east * east + north * north)
                sums[3, patch, place] += nearness * (change * change)
