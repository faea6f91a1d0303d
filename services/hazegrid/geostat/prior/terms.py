"""Correction terms: predictors of the error that isotropic kriging makes within one hour.

The prior adds a weighted sum of them, with weights that are fitted to the region. Each is in square
roots of µg/m³, and is 0 where the air is uniform and unchanging.

- The three `stretched` terms are the first-order effect of geometric anisotropy along an axis.
- `less_noise` is the first-order effect of a smaller nugget.
- `majority` moves the estimate towards the weighted median of the stations, to sharpen a front.
- The two `carried` terms advect the stations' last changes, by the wind or by the apparent motion
  of the concentrations themselves.
- `far_change` and `common_change` let a place lead or lag the changes at distant, or all, stations
  of its patch.
"""

import numpy as np

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import (
    RANGE_KM,
    Kriging,
    KrigingSolution,
    Observations,
    as_float32,
    dot,
)
from hazegrid.geostat.nanstats import nan_mean

TERMS = (
    *("stretched_east", "stretched_north_east", "stretched_downwind", "less_noise", "majority"),
    *("carried_by_wind", "carried_by_flow", "far_change", "common_change"),
)
CALM_WIND = 0.7  # the m/s at which the wind's direction counts by half
LAG_KM = np.float32(10)  # the distance at which a station's lead or lag counts by half
FLOW_KM = np.float32(20)  # the distance over which the apparent motion is averaged
# Limits on the hourly change of the square root, for the stations' mean and for one station. The
# fit has seen few larger changes, so they are damped or clipped.
MAX_COMMON_CHANGE, MAX_CHANGE = 6, 8
GRADIENT_NUGGET = 0.2  # smooths the surface whose gradients are taken
MISSING_NUGGET = 1e15  # takes a station with no earlier reading out of that surface

# The sums over the stations that the terms are made of. Those of the flow end in `_FLOW`.
SUMS = tuple(range(12))
ALONG, ACROSS, LESS_NOISE, MAJORITY, BEYOND_EAST, BEYOND_NORTH, FAR = SUMS[:7]
EAST_FLOW, NORTH_FLOW, GRADIENTS_FLOW, CHANGES_FLOW, POSITIVE_WEIGHT = SUMS[7:]
CHUNK = 128  # places that are summed at a time, so that their sums stay in the fastest cache
ZERO, ONE, TWO, TINY = np.float32([0, 1, 2, 1e-9])


class CorrectionTerms:
    """Computes the `TERMS` of one hour at any places in some patches.

    `previous` is [patch, station]: PM2.5 an hour earlier, or NaN. `wind` is the region's, in m/s
    towards the east and the north.
    """

    def __init__(self, kriging: Kriging, previous: Array, wind: Array) -> None:
        self._kriging, known = kriging, np.isfinite(previous)
        self._wind = (wind / (np.linalg.norm(wind) + CALM_WIND)).tolist()
        changes = kriging.sqrt_pm25 - np.sqrt(previous)
        # A jump that all stations share, as when smoke arrives, does not show which of them lag.
        changes *= np.exp(-((nan_mean(changes.T)[:, None] / MAX_COMMON_CHANGE) ** 4))
        changes = as_float32(np.where(known, changes, 0).clip(-MAX_CHANGE, MAX_CHANGE))
        self._changes, self._known = changes[..., None], as_float32(known[..., None])
        gradients = _gradients(kriging, previous)
        columns = [kriging.sqrt_pm25, kriging.observed.noise, changes, *gradients]
        self._by_station = np.stack(columns, axis=2, dtype=np.float32)
        self._anisotropy = np.empty((2, *kriging.lags.distance.shape), np.float32)
        _fill_anisotropy(*kriging.lags, self._anisotropy)

    def at(self, solution: KrigingSolution) -> Array:
        """Returns the terms at the places of a kriging solution, as [term, patch, place]."""
        (east, north), (lags, weights, duals, included, _, estimate) = self._wind, solution
        sums = np.empty((len(SUMS), *estimate.shape), np.float32)
        _add_up(*lags, weights, duals, estimate, self._anisotropy @ duals, self._by_station, sums)
        downwind = (east**2 - north**2) * sums[ALONG] + 2 * east * north * sums[ACROSS]
        spatial = [sums[ALONG], sums[ACROSS], downwind, sums[LESS_NOISE], sums[MAJORITY]]

        # As in optical flow, readings fall where the pattern moves up its own gradient.
        scale = -3 / np.sqrt(sums[GRADIENTS_FLOW] * sums[CHANGES_FLOW] + 1e-18)
        flow = (sums[EAST_FLOW] * scale, sums[NORTH_FLOW] * scale)
        carried = [
            sums[BEYOND_EAST] * to_east + sums[BEYOND_NORTH] * to_north
            for to_east, to_north in (self._wind, flow)
        ]
        common = dot(included, self._changes) / np.maximum(dot(included, self._known), 1)
        return np.array([*spatial, *carried, sums[FAR], common + np.zeros_like(estimate)])


@compiled_sums
def _add_up(
    places: Array,
    stations: Array,
    distance: Array,
    semivariance: Array,
    weights: Array,
    duals: Array,
    estimate: Array,
    stretched: Array,
    by_station: Array,
    sums: Array,
) -> None:
    """Fills in the `SUMS`. `stretched` is the stations' own anisotropy, times the `duals`."""
    own, vary_by_place = np.empty((len(SUMS), CHUNK), np.float32), duals.shape[2] > 1
    for patch in range(weights.shape[0]):
        for first in range(0, weights.shape[2], CHUNK):
            own[:], count = 0, min(CHUNK, weights.shape[2] - first)
            for station in range(weights.shape[1]):
                from_east, from_north = stations[patch, station]
                value, noise, change, gradient_east, gradient_north = by_station[patch, station]
                gradient_squared = gradient_east * gradient_east + gradient_north * gradient_north
                shared = (
                    duals[patch, station, 0],
                    stretched[0, patch, station, 0],
                    stretched[1, patch, station, 0],
                )
                for n in range(count):
                    place = np.uint64(first + n)
                    east = places[patch, 0, place] - from_east
                    north = places[patch, 1, place] - from_north
                    km, weight = distance[patch, station, place], weights[patch, station, place]
                    dual, own_along, own_across = shared
                    if vary_by_place:
                        dual = duals[patch, station, place]
                        own_along = stretched[0, patch, station, place]
                        own_across = stretched[1, patch, station, place]
                    along, across = _stretch(east, north, km, semivariance[patch, station, place])
                    own[ALONG, n] += along * dual - weight * own_along
                    own[ACROSS, n] += across * dual - weight * own_across
                    own[LESS_NOISE, n] += weight * dual * noise

                    positive = max(weight, ZERO)
                    own[POSITIVE_WEIGHT, n] += positive
                    own[MAJORITY, n] += positive * abs(value - estimate[patch, place])

                    # Air that has just changed at a station has yet to reach the places beyond it.
                    lagged = weight * change / (km + LAG_KM)
                    own[BEYOND_EAST, n] += lagged * east
                    own[BEYOND_NORTH, n] += lagged * north
                    own[FAR, n] += weight * change - lagged * LAG_KM

                    near = ONE / (FLOW_KM * FLOW_KM + km * km)
                    own[EAST_FLOW, n] += near * gradient_east * change
                    own[NORTH_FLOW, n] += near * gradient_north * change
                    own[GRADIENTS_FLOW, n] += near * gradient_squared
                    own[CHANGES_FLOW, n] += near * change * change
            for number in range(len(SUMS)):
                for n in range(count):
                    sums[number, patch, np.uint64(first + n)] = own[number, n]
        _finish_majority(
            weights[patch],
            by_station[patch],
            estimate[patch],
            sums[POSITIVE_WEIGHT, patch],
            sums[MAJORITY, patch],
        )


@compiled_sums
def _finish_majority(
    weights: Array, by_station: Array, estimate: Array, total: Array, majority: Array
) -> None:
    """Turns the sums of absolute gaps in `majority` into a move towards the weighted median.

    Kriging averages across a pollution front, whereas a real place lies on one side of it.
    """
    steepness = np.empty(len(total), np.float32)
    for place in range(len(total)):
        steepness[place], majority[place] = TWO / (majority[place] / total[place] + 0.05), 0
    for station in range(len(weights)):
        value = by_station[station, 0]
        for place in range(len(total)):
            side = _soft_sign((value - estimate[place]) * steepness[place])
            majority[place] += max(weights[station, place], ZERO) * side
    for place in range(len(total)):
        majority[place] *= TWO / (steepness[place] * total[place])


@compiled_sums
def _soft_sign(x: np.float32) -> np.float32:
    """Approximates tanh, which numba cannot compute with SIMD instructions."""
    x = min(max(x, np.float32(-3)), np.float32(3))
    return x * (np.float32(27) + x * x) / (np.float32(27) + np.float32(9) * x * x)


@compiled_sums
def _stretch(
    east: np.float32, north: np.float32, km: np.float32, semivariance: np.float32
) -> tuple[np.float32, np.float32]:
    """Returns the change in a correlation as the range is stretched east, and north-east."""
    rate = (ONE - semivariance) / (np.float32(RANGE_KM) * km + TINY)
    return rate * (east * east - north * north), TWO * rate * east * north


@compiled_sums
def _fill_anisotropy(
    places: Array, stations: Array, distance: Array, semivariance: Array, changes: Array
) -> None:
    """Fills in `_stretch` for every lag, as [2, patch, station, place]."""
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            from_east, from_north = stations[patch, station]
            for place in range(distance.shape[2]):
                east = places[patch, 0, place] - from_east
                north = places[patch, 1, place] - from_north
                km, gamma = distance[patch, station, place], semivariance[patch, station, place]
                along, across = _stretch(east, north, km, gamma)
                changes[0, patch, station, place] = along
                changes[1, patch, station, place] = across


def _gradients(kriging: Kriging, pm25: Array) -> Array:
    """Returns the gradient of the kriged `pm25` at each station, as [2, patch, station].

    All gradients share one arbitrary scale. A station whose value is NaN gets 0.
    """
    known, lags = np.isfinite(pm25), kriging.lags
    noise = np.where(known, GRADIENT_NUGGET, MISSING_NUGGET)
    surface = Kriging(Observations(kriging.observed.km, np.where(known, pm25, 0), noise), lags=lags)
    gradients = np.zeros((2, *pm25.shape), np.float32)
    _add_gradients(*lags, as_float32(surface.duals[..., 0]), gradients)
    return np.asarray(gradients * known)


@compiled_sums
def _add_gradients(
    places: Array, stations: Array, distance: Array, semivariance: Array, duals: Array, sums: Array
) -> None:
    for patch in range(distance.shape[0]):
        for station in range(distance.shape[1]):
            (from_east, from_north), dual = stations[patch, station], duals[patch, station]
            for place in range(distance.shape[2]):
                correlation = ONE - semivariance[patch, station, place]
                rate = correlation * dual / (distance[patch, station, place] + LAG_KM)
                sums[0, patch, place] -= rate * (places[patch, 0, place] - from_east)
                sums[1, patch, place] -= rate * (places[patch, 1, place] - from_north)
