"""Correction terms: predictors of the error that isotropic kriging makes within one hour.

The prior adds a weighted sum of them, with weights that are fitted to the region. Each is in square
roots of µg/m³, and is 0 where the air is uniform and unchanging.

- The three `stretched` terms are the first-order effect of geometric anisotropy along an axis.
- `less_noise` is the first-order effect of a smaller nugget.
- `majority` moves the estimate towards the weighted median of the stations, to sharpen a front.
- The two `carried` terms advect the stations' last changes, by the wind or by the apparent motion
  of the concentrations themselves.
- `far_change` and `common_change` let a place lead or lag the changes at distant, or all, stations.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.kriging import RANGE_KM, Kriging, KrigingSolution, Lags, Observations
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


class CorrectionTerms:
    """Computes the `TERMS` of one hour at any places.

    `previous` is each station's PM2.5 an hour earlier, or NaN. `wind` is the region's, in m/s
    towards the east and the north.
    """

    def __init__(self, kriging: Kriging, previous: Array, wind: Array) -> None:
        self._kriging, self._known = kriging, (known := np.isfinite(previous))
        self._wind = wind / (np.linalg.norm(wind) + CALM_WIND)
        changes = kriging.sqrt_pm25 - np.sqrt(previous)
        # A jump that all stations share, as when smoke arrives, does not show which of them lag.
        changes *= np.exp(-((nan_mean(changes) / MAX_COMMON_CHANGE) ** 4))
        self._changes = np.nan_to_num(changes).clip(-MAX_CHANGE, MAX_CHANGE)
        self._anisotropy = _anisotropy(kriging.lags)
        self._gradients = np.zeros((len(previous), 2))
        if known.any():
            self._gradients[known] = _gradients(kriging.observed.km[known], previous[known])

    def at(self, solution: KrigingSolution) -> Array:
        """Returns the terms at the places of a kriging solution, as [place, term]."""
        (east, north), changes = self._wind, self._changes
        lags, weights, duals, included, *_ = solution
        along, across = (
            _dot(own, duals) - _dot(weights, duals @ theirs)
            for own, theirs in zip(_anisotropy(lags), self._anisotropy, strict=True)
        )
        downwind = (east**2 - north**2) * along + 2 * east * north * across
        less_noise = _dot(weights, duals * self._kriging.observed.noise)
        spatial = [along, across, downwind, less_noise, self._majority(solution)]

        # Air that has just changed at a station has yet to reach the places beyond it.
        lagged = weights / (lags.distance + LAG_KM)
        beyond = np.column_stack([lagged * axis @ changes for axis in (lags.east, lags.north)])
        carried = [beyond @ self._wind, _dot(beyond, self._flow(solution))]
        far = lagged * lags.distance @ changes
        common = included @ changes / np.maximum(included @ (1.0 * self._known), 1)
        return np.column_stack([*spatial, *carried, far, np.broadcast_to(common, len(far))])

    def _majority(self, solution: KrigingSolution) -> Array:
        """Returns the term that moves each estimate towards the stations' weighted median.

        Kriging averages across a pollution front, whereas a real place lies on one side of it.
        """
        weights, gaps = (
            solution.weights.clip(0),
            self._kriging.sqrt_pm25 - solution.sqrt_pm25[:, None],
        )
        total = weights.sum(axis=1)
        spread = _dot(weights, abs(gaps)) / total + 0.05
        return np.asarray(spread * _dot(weights, np.tanh(gaps * (2 / spread[:, None]))) / total)

    def _flow(self, solution: KrigingSolution) -> Array:
        """Returns the direction in which the pollution pattern is moving, as [place, 2].

        As in optical flow, readings fall where the pattern moves up its own gradient.
        """
        gradients, changes = self._gradients, self._changes
        sums = np.column_stack(
            [gradients * changes[:, None], _dot(gradients, gradients), changes**2]
        )
        near = solution.included / (FLOW_KM**2 + solution.lags.distance**2) @ sums
        products, gradients_squared, changes_squared = np.split(near, [2, 3], axis=1)
        return np.asarray(-3 * products / np.sqrt(gradients_squared * changes_squared + 1e-18))


def _anisotropy(lags: Lags) -> tuple[Array, Array]:
    """Returns the change in each correlation as the range is stretched east, and north-east."""
    east, north, distance, correlation = lags
    rate = correlation / (RANGE_KM * distance + 1e-9)
    return rate * (east * east - north * north), 2 * rate * east * north


def _gradients(km: Array, pm25: Array) -> Array:
    """Returns the kriged surface's gradient at each station, as [station, 2], to a common scale."""
    lags, _, duals, *_ = Kriging(Observations(km, pm25, np.full(len(km), GRADIENT_NUGGET))).at(km)
    rate = -lags.correlation * duals / (lags.distance + LAG_KM)
    return np.column_stack([_dot(rate, lags.east), _dot(rate, lags.north)])


def _dot(a: Array, b: Array) -> Array:
    """Returns the dot products along the last axis."""
    return np.asarray(np.einsum("...i,...i->...", a, b))
