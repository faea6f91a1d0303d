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

from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import (
    RANGE_KM,
    Kriging,
    KrigingSolution,
    Lags,
    Observations,
    as_float32,
    dot,
    sums,
)
from hazegrid.geostat.nanstats import nan_mean

TERMS = (
    *("stretched_east", "stretched_north_east", "stretched_downwind", "less_noise", "majority"),
    *("carried_by_wind", "carried_by_flow", "far_change", "common_change"),
)
CALM_WIND = 0.7  # the m/s at which the wind's direction counts by half
LAG_KM = 10  # the distance at which a station's lead or lag counts by half
FLOW_KM = 20  # the distance over which the apparent motion is averaged
# Limits on the hourly change of the square root, for the stations' mean and for one station. The
# fit has seen few larger changes, so they are damped or clipped.
MAX_COMMON_CHANGE, MAX_CHANGE = 6, 8
GRADIENT_NUGGET = 0.2  # smooths the surface whose gradients are taken
MISSING_NUGGET = 1e15  # takes a station with no earlier reading out of that surface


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
        changes = np.where(known, changes, 0).clip(-MAX_CHANGE, MAX_CHANGE)[..., None]
        self._changes, self._known = as_float32(changes), as_float32(known[..., None])
        self._anisotropy = _anisotropy(kriging.lags)
        gradients = _gradients(kriging, previous)
        squares = (gradients**2).sum(axis=2, keepdims=True)
        self._flow_products = np.concatenate([gradients * changes, squares, changes**2], axis=2)

    def at(self, solution: KrigingSolution) -> Array:
        """Returns the terms at the places of a kriging solution, as [term, patch, place]."""
        (east, north), changes = self._wind, self._changes
        lags, weights, duals, included, *_ = solution
        along, across = (
            dot(own, duals) - dot(weights, theirs @ duals)
            for own, theirs in zip(_anisotropy(lags), self._anisotropy, strict=True)
        )
        downwind = (east**2 - north**2) * along + 2 * east * north * across
        less_noise = dot(weights, duals * as_float32(self._kriging.observed.noise[..., None]))
        spatial = [along, across, downwind, less_noise, self._majority(solution)]

        # Air that has just changed at a station has yet to reach the places beyond it.
        lagged = weights * changes / (lags.distance + LAG_KM)
        beyond_east, beyond_north = dot(lagged, lags.east), dot(lagged, lags.north)
        carried = [
            beyond_east * to_east + beyond_north * to_north
            for to_east, to_north in (self._wind, self._flow(solution))
        ]
        far = dot(lagged, lags.distance)
        common = dot(included, changes) / np.maximum(dot(included, self._known), 1)
        return np.array([*spatial, *carried, far, np.broadcast_to(common, far.shape)])

    def _majority(self, solution: KrigingSolution) -> Array:
        """Returns the term that moves each estimate towards the stations' weighted median.

        Kriging averages across a pollution front, whereas a real place lies on one side of it.
        """
        weights = np.maximum(solution.weights, 0)
        gaps = as_float32(self._kriging.sqrt_pm25[..., None]) - solution.sqrt_pm25[:, None]
        total = weights.sum(axis=1)
        spread = dot(weights, abs(gaps)) / total + 0.05
        return np.asarray(spread * dot(weights, np.tanh(gaps * (2 / spread[:, None]))) / total)

    def _flow(self, solution: KrigingSolution) -> Array:
        """Returns the direction in which the pollution pattern is moving, as [2, patch, place].

        As in optical flow, readings fall where the pattern moves up its own gradient.
        """
        near = sums(self._flow_products, solution.included / (FLOW_KM**2 + solution.lags.squared))
        products, gradients_squared, changes_squared = near[:2], near[2], near[3]
        return np.asarray(-3 * products / np.sqrt(gradients_squared * changes_squared + 1e-18))


def _anisotropy(lags: Lags) -> tuple[Array, Array]:
    """Returns the change in each correlation as the range is stretched east, and north-east."""
    east, north = lags.east, lags.north
    rate = lags.correlation / (RANGE_KM * lags.distance + 1e-9)
    return rate * (east * east - north * north), 2 * rate * east * north


def _gradients(kriging: Kriging, pm25: Array) -> Array:
    """Returns the gradient of the kriged `pm25` at each station, as [patch, station, 2].

    All gradients share one arbitrary scale. A station whose value is NaN gets 0.
    """
    known, lags = np.isfinite(pm25), kriging.lags
    noise = np.where(known, GRADIENT_NUGGET, MISSING_NUGGET)
    surface = Kriging(Observations(kriging.observed.km, np.where(known, pm25, 0), noise), lags=lags)
    rate = lags.correlation * as_float32(-surface.duals) / (lags.distance + LAG_KM)
    return np.asarray(np.dstack([dot(rate, lags.east), dot(rate, lags.north)]) * known[..., None])
