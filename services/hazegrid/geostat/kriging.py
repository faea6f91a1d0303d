"""Ordinary kriging of the square root of PM2.5, with an exponential covariance and a sill of 1.

Taking square roots limits the pull of a single high reading. For ordinary kriging, see Cressie
(1993), Statistics for Spatial Data, chapter 3. Leave-one-out results come from the same inverse
matrix, by Dubrule (1983), "Cross validation of kriging in a unique neighborhood".

`Kriging` solves several `patches` at once. Its large arrays are [patch, station, place] in single
precision, so that NumPy runs along many places at a time. Matrices are factored in double.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from hazegrid.domain.arrays import Array
from hazegrid.geostat.patches import Block, patches_of

RANGE_KM = 200.0  # the distance over which the correlation falls by a factor of e
BASELINE_RANGE_KM, BASELINE_NUGGET, BASELINE_LOW_COST_NUGGET = 60.0, 0.03, 0.1


class Observations(NamedTuple):
    """The readings to interpolate. The arrays are [station], or [patch, station] for `Kriging`."""

    km: Array  # with a last axis for east and north
    pm25: Array  # µg/m³, at least 0
    noise: Array  # each station's nugget, as a share of the sill; above 0

    def only(self, stations: Array | slice) -> "Observations":
        return Observations._make(column[stations] for column in self)


class Lags(NamedTuple):
    """The lag vectors from stations to places, and their correlations: [patch, station, place]."""

    east: Array  # km
    north: Array
    squared: Array  # the distance squared
    distance: Array
    correlation: Array

    @classmethod
    def between(cls, places: Array, stations: Array, range_km: float) -> Self:
        """`places` is [patch, place, 2], and `stations` is [patch, station, 2]."""
        east, north = (
            places[:, None, :, axis].astype(np.float32) - as_float32(stations[..., axis, None])
            for axis in range(2)
        )
        distance = np.sqrt(squared := east * east + north * north)
        return cls(east, north, squared, distance, np.exp(distance * (-1 / range_km)))


class KrigingSolution(NamedTuple):
    """The kriging estimates at some places, with the weights that gave them.

    The last axis of `duals` and `included` has length 1 if a patch's places all share them.
    """

    lags: Lags
    weights: Array  # [patch, station, place]
    duals: Array  # the dual kriging coefficients, which multiply the correlations
    included: Array  # 1, or 0 for a station that is left out of the place's estimate
    distance: Array  # as in `lags`, but infinite for a station that is left out
    variance: Array  # [patch, place]: the kriging variance, as a share of the sill
    sqrt_pm25: Array  # [patch, place]: the estimate of the square root of PM2.5


class Kriging:
    """The ordinary kriging systems of some patches, factored once and then solved for any places.

    Halfway between readings of 16 and 36 µg/m³, the square root is 5:

    >>> km, pm25 = np.array([[[0.0, 0.0], [10.0, 0.0]]]), np.array([[16.0, 36.0]])
    >>> kriging = Kriging(Observations(km, pm25, noise=np.full((1, 2), 0.02)))
    >>> from_sqrt(kriging.at(np.array([[[5.0, 0.0]]])).sqrt_pm25).round(1).tolist()
    [[25.0]]
    >>> kriging.left_out_residuals().round(1)
    array([[-2.,  2.]])

    `lags` are those between the stations, and may be taken from another system with the same ones.
    """

    def __init__(
        self, observed: Observations, range_km: float = RANGE_KM, lags: Lags | None = None
    ) -> None:
        self.observed, self.sqrt_pm25, self._range_km = observed, np.sqrt(observed.pm25), range_km
        self.lags = lags or Lags.between(observed.km, observed.km, range_km)
        self._factors = _cholesky_factors(self.lags.correlation, observed.noise)
        sides = np.dstack([np.ones_like(self.sqrt_pm25), self.sqrt_pm25])
        solved = np.array(
            [dpotrs(*each, lower=True)[0] for each in zip(self._factors, sides, strict=True)]
        )
        # The generalised least squares estimate of the mean has this variance and these weights.
        self._mean_variance = 1 / solved[..., :1].sum(axis=1)
        self._mean_weights = solved[..., :1] * self._mean_variance[:, None]
        self._mean = dot(self._mean_weights, self.sqrt_pm25[..., None])
        self.duals = solved[..., 1:] - solved[..., :1] * self._mean[:, None]

    @cached_property
    def precisions(self) -> Array:
        """[patch, station]: the inverse of each reading's variance, given all the others."""
        whole = np.einsum("pij,pij->pj", self._inverse_factors, self._inverse_factors)
        return np.asarray(whole - self._mean_weights[..., 0] ** 2 / self._mean_variance)

    @cached_property
    def _inverse_factors(self) -> Array:
        for factor in self._factors:
            dtrtri(factor, lower=True, overwrite_c=True)
        return self._factors

    @cached_property
    def _inverse(self) -> Array:
        """The stations' part of the inverse of the system whose weights add up to 1."""
        # The mean is removed in double precision, because what remains may be very small.
        whitened_mean = self._inverse_factors.sum(axis=2, keepdims=True)
        factors = as_float32(self._inverse_factors - whitened_mean * self._mean_weights.mT)
        return np.asarray(factors.mT @ factors)

    def solve(self, block: Block) -> KrigingSolution:
        """Estimates a block's places, without the stations that it leaves out."""
        solution = self.at(block.km)
        if block.without is None:
            return solution
        return self._without(solution, block.members[..., None] == block.without[:, None])

    def at(self, km: Array) -> KrigingSolution:
        """Estimates the places `km`, which is [patch, place, 2], from all of a patch's stations."""
        lags = Lags.between(km, self.observed.km, self._range_km)
        semivariance = 1 - lags.correlation  # being small, it keeps its precision in the sums
        mean_weights, duals = as_float32(self._mean_weights), as_float32(self.duals)
        weights = mean_weights - self._inverse @ semivariance
        variance = dot(semivariance, weights) + dot(semivariance, mean_weights)
        variance += as_float32(self._mean_variance - 1)
        estimate = as_float32(self._mean) - dot(semivariance, duals)
        included = np.ones_like(duals)
        return KrigingSolution(lags, weights, duals, included, lags.distance, variance, estimate)

    def left_out_residuals(self) -> Array:
        """Returns [patch, station]: each reading's square root, less its leave-one-out estimate."""
        return np.asarray(self.duals[..., 0] / self.precisions)

    def _without(self, solution: KrigingSolution, is_left_out: Array) -> KrigingSolution:
        """Takes at most one station out of each place's estimate, given a mask like the weights."""
        left_out = as_float32(is_left_out)
        column, included = self._inverse @ left_out, 1 - left_out
        precision = dot(left_out, as_float32(self.precisions[..., None])) + 1e-20
        weight, dual = dot(left_out, solution.weights), dot(left_out, solution.duals)
        return KrigingSolution(
            lags=solution.lags,
            weights=(solution.weights - column * (weight / precision)[:, None]) * included,
            duals=(solution.duals - column * (dual / precision)[:, None]) * included,
            included=included,
            distance=np.where(is_left_out, np.inf, solution.distance),
            variance=solution.variance + weight**2 / precision,
            sqrt_pm25=solution.sqrt_pm25 - weight * dual / precision,
        )


def krige(observed: Observations, km: Array) -> Array:
    """Returns the kriging estimate of PM2.5 at each of the places `km`, in µg/m³."""

    def estimate(block: Block) -> list[Array]:
        return [Kriging(observed.only(block.members)).solve(block).sqrt_pm25]

    return from_sqrt(patches_of(observed.km).blend(km, estimate)[0])


def krige_left_out(
    km: Array, noise: Array, values: Array, stations: Array, range_km: float = RANGE_KM
) -> Array:
    """Kriges the [station, column] `values` at each of `stations` from the others, untransformed.

    `stations` are indices, and the result has a row for each.
    """
    observed = Observations(km, np.zeros(len(km)), noise)

    def estimate(block: Block) -> list[Array]:
        weights = Kriging(observed.only(block.members), range_km).solve(block).weights
        return [*sums(values[block.members], weights)]

    return np.asarray(patches_of(km).left_out(stations, estimate).T)


def baseline_left_out(km: Array, pm25: Array, reference: Array, stations: Array) -> Array:
    """Returns leave-one-out estimates of `stations`, by textbook kriging of untransformed PM2.5.

    The map's own error is reported beside the error of this baseline.
    """
    nuggets = np.where(reference, BASELINE_NUGGET, BASELINE_LOW_COST_NUGGET)
    kriged = krige_left_out(km, nuggets, pm25[:, None], stations, BASELINE_RANGE_KM)
    return np.asarray(kriged[:, 0].clip(0))


def from_sqrt(sqrt_pm25: Array) -> Array:
    """Turns square-root estimates back into µg/m³. A negative estimate gives 0."""
    return np.asarray(np.maximum(sqrt_pm25, 0) ** 2)


def as_float32(values: Array) -> Array:
    """Returns the values in single precision, as one double would make a whole result double."""
    return values.astype(np.float32, copy=False)


def dot(a: Array, b: Array) -> Array:
    """Sums the products of two [patch, station, place] arrays over the stations.

    The last axis of `b` may have length 1.
    """
    if b.shape[2] == 1:
        return np.asarray((b.mT @ a)[:, 0])
    return np.asarray(np.einsum("psr,psr->pr", a, b))


def sums(values: Array, weights: Array) -> Array:
    """Returns [column, patch, place]: sums of [patch, station, column] values, under `weights`."""
    return np.asarray((as_float32(values).mT @ weights).swapaxes(0, 1))


def _cholesky_factors(correlations: Array, noise: Array) -> Array:
    """Returns the lower triangular Cholesky factor of each patch's covariance matrix."""
    # The matrices are symmetric. In Fortran's order, LAPACK can work on them in place.
    matrices, diagonal = correlations.astype(float, order="C").mT, np.arange(noise.shape[1])
    matrices[:, diagonal, diagonal] += noise
    if any(dpotrf(each, lower=True, overwrite_a=True)[1] for each in matrices):
        raise ValueError("the stations' covariance matrix is not positive definite")
    return matrices
