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
from hazegrid.geostat.kriging import Kriging, KrigingSolution, as_float32, dot
from hazegrid.geostat.nanstats import nan_mean
from hazegrid.geostat.prior.advection import advection, gradients
from hazegrid.geostat.prior.anisotropy import correlation_changes
from hazegrid.geostat.prior.majority import move_to_median

TERMS = (
    *("stretched_east", "stretched_north_east", "stretched_downwind", "less_noise", "majority"),
    *("carried_by_wind", "carried_by_flow", "far_change", "common_change"),
)
CALM_WIND = 0.7  # the m/s at which the wind's direction counts by half
# Limits on the hourly change of the square root, for the stations' mean and for one station. The
# fit has seen few larger changes, so they are damped or clipped.
MAX_COMMON_CHANGE, MAX_CHANGE = 6, 8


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
        self._changes = as_float32(np.where(known, changes, 0).clip(-MAX_CHANGE, MAX_CHANGE))
        self._known, self._gradients = as_float32(known[..., None]), gradients(kriging, previous)
        self._anisotropy = correlation_changes(kriging.lags)

    def at(self, solution: KrigingSolution) -> Array:
        """Returns the terms at the places of a kriging solution, as [term, patch, place]."""
        (east, north), (lags, weights, duals, included, _, estimate) = self._wind, solution
        along, across = (
            dot(own, duals) - dot(weights, theirs @ duals)
            for own, theirs in zip(correlation_changes(lags), self._anisotropy, strict=True)
        )
        downwind = (east**2 - north**2) * along + 2 * east * north * across
        less_noise = dot(weights, duals * as_float32(self._kriging.observed.noise[..., None]))
        majority = move_to_median(self._kriging.sqrt_pm25, solution)

        beyond, far, flow = advection(solution, self._changes, self._gradients)
        carried = [beyond[0] * way[0] + beyond[1] * way[1] for way in (self._wind, flow)]
        common = dot(included, self._changes[..., None]) / np.maximum(dot(included, self._known), 1)
        common = common + np.zeros_like(estimate)
        return np.array([along, across, downwind, less_noise, majority, *carried, far, common])
