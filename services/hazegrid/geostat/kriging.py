"""Ordinary kriging of the square root of PM2.5, with an exponential covariance and a sill of 1.

Taking square roots limits the pull of a single high reading. For ordinary kriging, see Cressie
(1993), Statistics for Spatial Data, chapter 3. Leave-one-out results come from the same inverse
matrix, by Dubrule (1983), "Cross validation of kriging in a unique neighborhood".
"""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import offsets

RANGE_KM = 200.0  # the distance over which the correlation falls by a factor of e
BASELINE_RANGE_KM, BASELINE_NUGGET, BASELINE_LOW_COST_NUGGET = 60.0, 0.03, 0.1


class Observations(NamedTuple):
    """The readings to interpolate, with one row for each station."""

    km: Array
    pm25: Array  # µg/m³, at least 0
    noise: Array  # each station's nugget, as a share of the sill


class Lags(NamedTuple):
    """The lag vectors from stations to places, and their correlations, as [place, station]."""

    east: Array  # km
    north: Array
    distance: Array
    correlation: Array

    @classmethod
    def between(cls, places: Array, stations: Array, range_km: float) -> Self:
        east, north = offsets(places, stations)
        distance = np.sqrt(east * east + north * north)
        return cls(east, north, distance, np.exp(distance / -range_km))


class KrigingSolution(NamedTuple):
    """The kriging estimates at some places, with the weights that gave them.

    `duals` and `included` are [place, station], or [1, station] if all places share them.
    """

    lags: Lags
    weights: Array  # [place, station]
    duals: Array  # the dual kriging coefficients, which multiply the correlations
    included: Array  # False for a station that is left out of the place's estimate
    variance: Array  # [place]: the kriging variance, as a share of the sill
    sqrt_pm25: Array  # [place]: the estimate of the square root of PM2.5

    @property
    def distance(self) -> Array:
        """The km from each place to each station, which is infinite if the station is left out."""
        distance = self.lags.distance
        return distance if self.included.all() else np.where(self.included, distance, np.inf)


class Kriging:
    """An ordinary kriging system, which is inverted once and can then be solved for any places.

    Halfway between readings of 16 and 36 µg/m³, the square root is 5:

    >>> km = np.array([[0.0, 0.0], [10.0, 0.0]])
    >>> kriging = Kriging(Observations(km, np.array([16.0, 36.0]), noise=np.full(2, 0.02)))
    >>> from_sqrt(kriging.at(np.array([[5.0, 0.0]])).sqrt_pm25).round(1)
    array([25.])
    >>> kriging.left_out_residuals().round(1)
    array([-2.,  2.])
    """

    def __init__(self, observed: Observations, range_km: float = RANGE_KM) -> None:
        self.observed, self.sqrt_pm25, self._range_km = observed, np.sqrt(observed.pm25), range_km
        self.lags = Lags.between(observed.km, observed.km, range_km)
        # The last row and column are the Lagrange multiplier's, which makes the weights sum to 1.
        system = np.ones((len(self.sqrt_pm25) + 1,) * 2)
        system[:-1, :-1] = self.lags.correlation + np.diag(observed.noise)
        system[-1, -1] = 0
        self._inverse = np.linalg.inv(system)
        self._duals = self._inverse[:-1, :-1] @ self.sqrt_pm25
        self.precisions = np.diag(self._inverse)[:-1]  # of each reading, given all the others

    def at(self, km: Array) -> KrigingSolution:
        """Estimates the places `km` from all the stations."""
        lags = Lags.between(km, self.observed.km, self._range_km)
        solved = lags.correlation @ self._inverse[:-1] + self._inverse[-1]
        weights, multiplier = solved[:, :-1], solved[:, -1]
        variance = 1 - np.einsum("ps,ps->p", weights, lags.correlation) - multiplier
        included, duals = np.ones((1, len(self.sqrt_pm25)), bool), self._duals[None]
        return KrigingSolution(lags, weights, duals, included, variance, weights @ self.sqrt_pm25)

    def left_out(self) -> KrigingSolution:
        """Estimates each station's own position from the other stations. It needs two or more."""
        included = ~np.eye(len(self.sqrt_pm25), dtype=bool)
        weights = -self._inverse[:-1, :-1] / self.precisions[:, None] * included
        duals = (self._duals + weights * self._duals[:, None]) * included
        variance = 1 / self.precisions - self.observed.noise
        return KrigingSolution(
            self.lags, weights, duals, included, variance, weights @ self.sqrt_pm25
        )

    def left_out_residuals(self) -> Array:
        """Returns the square root of each station's reading, less its leave-one-out estimate."""
        return np.asarray(self._duals / self.precisions)

    def left_out_at(self, km: Array) -> Array:
        """Returns [station, place]: square-root estimates at `km`, made without that station."""
        solution = self.at(km)
        return np.asarray(
            solution.sqrt_pm25 - solution.weights.T * self.left_out_residuals()[:, None]
        )


def baseline_left_out(km: Array, pm25: Array, reference: Array) -> Array:
    """Returns each station's leave-one-out estimate by textbook kriging of untransformed PM2.5.

    The map's own error is reported beside the error of this baseline.
    """
    nuggets = np.where(reference, BASELINE_NUGGET, BASELINE_LOW_COST_NUGGET)
    weights = Kriging(Observations(km, pm25, nuggets), BASELINE_RANGE_KM).left_out().weights
    return np.asarray((weights @ pm25).clip(0))


def from_sqrt(sqrt_pm25: Array) -> Array:
    """Turns square-root estimates back into µg/m³. A negative estimate gives 0."""
    return np.asarray(np.maximum(sqrt_pm25, 0) ** 2)
