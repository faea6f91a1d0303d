"""Ordinary kriging of the square root of PM2.5, with an exponential covariance and a sill of 1.

Taking square roots limits the pull of a single high reading. For ordinary kriging, see Cressie
(1993), Statistics for Spatial Data, chapter 3. Leave-one-out results come from the same inverse
matrix, by Dubrule (1983), "Cross validation of kriging in a unique neighborhood".

`Kriging` solves several `patches` at once. Its large arrays are [patch, station, place] in single
precision, so that SIMD instructions run along the places. Matrices are factored in double.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import strsm
from scipy.linalg.lapack import dposv

from hazegrid.compiled import compiled_sums
from hazegrid.domain.arrays import Array
from hazegrid.geostat.lags import Lags
from hazegrid.geostat.patches import Block, patches_of

RANGE_KM = 200.0  # the distance over which the correlation falls by a factor of e
BASELINE_RANGE_KM, BASELINE_NUGGET, BASELINE_LOW_COST_NUGGET = 60.0, 0.03, 0.1


class Observations(NamedTuple):
    """The readings to interpolate. The arrays are [station], or [patch, station] for `Kriging`."""

    km: Array  # with a last axis for east and north
    pm25: Array  # µg/m³, at least 0
    noise: Array  # each station's nugget, as a share of the sill; above 0

    def only(self, rows: Array) -> "Observations":
        """Returns the rows with these indices."""
        return Observations._make(column.take(rows, axis=0) for column in self)


class KrigingSolution(NamedTuple):
    """The kriging estimates at some places, with the weights that gave them.

    The last axis of `duals` and `included` has length 1 if a patch's places all share them.
    """

    lags: Lags  # the distance is infinite for a station that is left out of the place's estimate
    weights: Array  # [patch, station, place]
    duals: Array  # the dual kriging coefficients, which multiply the correlations
    included: Array  # 1, or 0 for a station that is left out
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
        self._factors, solved = _solve(self.lags.semivariance, observed.noise, self.sqrt_pm25)
        # The generalised least squares estimate of the mean has this variance and these weights.
        self._mean_variance = 1 / solved[..., :1].sum(axis=1)
        self._mean_weights = solved[..., :1] * self._mean_variance[:, None]
        self._mean = dot(self._mean_weights, self.sqrt_pm25[..., None])
        self.duals = solved[..., 1:] - solved[..., :1] * self._mean[:, None]

    @cached_property
    def precisions(self) -> Array:
        """[patch, station]: the inverse of each reading's variance, given all the others."""
        return np.asarray(np.einsum("pij,pij->pj", self._inverse_root, self._inverse_root))

    @cached_property
    def _inverse_root(self) -> Array:
        """A matrix R for each patch, such that R'R is `_inverse`."""
        identity = np.eye(self.duals.shape[1], dtype=np.float32)
        centring = np.subtract(identity, as_float32(self._mean_weights), order="C")
        for factor, matrix in zip(as_float32(self._factors), roots := centring.mT, strict=True):
            strsm(1, factor, matrix, lower=True, overwrite_b=True)
        del self._factors
        return np.asarray(roots)

    @cached_property
    def _inverse(self) -> Array:
        """The stations' part of the inverse of the system whose weights add up to 1."""
        # Without the copy, NumPy would use its routine for a symmetric product, which is slower.
        return np.asarray(self._inverse_root.mT.copy() @ self._inverse_root)

    def solve(self, block: Block) -> KrigingSolution:
        """Estimates a block's places, without the stations that it leaves out."""
        solution = self.at(block.km)
        if block.without is None:
            return solution
        is_left_out = block.members[..., None] == block.without[:, None]
        duals, included = np.empty_like(solution.weights), as_float32(~is_left_out)
        columns = np.where(is_left_out.any(axis=1), is_left_out.argmax(axis=1), -1)
        _leave_out(columns, self._inverse, solution.duals, solution.weights, duals, *solution[-2:])
        solution.lags.distance[is_left_out] = np.inf
        return solution._replace(duals=duals, included=included)

    def at(self, km: Array) -> KrigingSolution:
        """Estimates the places `km`, which is [patch, place, 2], from all of a patch's stations."""
        lags = Lags.between(km, self.observed.km, self._range_km)
        # Being small, semivariances keep their precision in the sums, as correlations would not.
        weights, duals = self._inverse @ lags.semivariance, as_float32(self.duals)
        variance, estimate = (
            as_float32(each).repeat(km.shape[1], 1)
            for each in (self._mean_variance - 1, self._mean)
        )
        mean_weights = as_float32(self._mean_weights)
        _finish_estimates(lags.semivariance, mean_weights, duals, weights, variance, estimate)
        return KrigingSolution(lags, weights, duals, np.ones_like(duals), variance, estimate)

    def left_out_residuals(self) -> Array:
        """Returns [patch, station]: each reading's square root, less its leave-one-out estimate."""
        return np.asarray(self.duals[..., 0] / self.precisions)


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


def _solve(semivariances: Array, noise: Array, values: Array) -> tuple[Array, Array]:
    """Solves each patch's covariance matrix for a column of ones, and for its `values`.

    Returns the lower triangular Cholesky factors, and the solutions as [patch, station, 2].
    """
    # LAPACK works in place only on arrays in Fortran's order. The matrices are symmetric.
    matrices = np.subtract(1, semivariances, dtype=float, order="C").mT
    sides, diagonal = np.ones((len(values), 2, values.shape[1])).mT, np.arange(values.shape[1])
    matrices[:, diagonal, diagonal] += noise
    sides[..., 1] = values
    lower = overwrite = True  # passed by position, as keywords take as long as a small solve
    for matrix, own_sides in zip(matrices, sides, strict=True):
        if dposv(matrix, own_sides, lower, overwrite, overwrite)[2]:
            raise ValueError("the stations' covariance matrix is not positive definite")
    return matrices, sides


@compiled_sums
def _finish_estimates(
    semivariance: Array,
    mean_weights: Array,
    duals: Array,
    weights: Array,
    variance: Array,
    estimate: Array,
) -> None:
    """Completes the last three arrays in place.

    `weights` comes as the inverse matrix times the semivariances. `variance` and `estimate` come
    with only the parts that are due to the mean.
    """
    for patch in range(weights.shape[0]):
        for station in range(weights.shape[1]):
            mean_weight, dual = mean_weights[patch, station, 0], duals[patch, station, 0]
            for place in range(weights.shape[2]):
                gamma = semivariance[patch, station, place]
                weight = mean_weight - weights[patch, station, place]
                weights[patch, station, place] = weight
                variance[patch, place] += gamma * (weight + mean_weight)
                estimate[patch, place] -= gamma * dual


@compiled_sums
def _leave_out(
    columns: Array,
    inverse: Array,
    all_duals: Array,
    weights: Array,
    duals: Array,
    variance: Array,
    estimate: Array,
) -> None:
    """Takes one station out of each place's solution, in place, and fills in its `duals`.

    `columns` is [patch, place]: the station's index within the patch, or -1 to take out none.
    """
    for patch in range(weights.shape[0]):
        for place in range(weights.shape[2]):
            out = max(columns[patch, place], 0)
            residual = gain = np.float32(0)
            if columns[patch, place] >= 0:
                precision = inverse[patch, out, out] + np.float32(1e-20)
                gain = weights[patch, out, place] / precision
                residual = all_duals[patch, out, 0] / precision
            variance[patch, place] += gain * weights[patch, out, place]
            estimate[patch, place] -= residual * weights[patch, out, place]
            for station in range(weights.shape[1]):
                row = inverse[patch, out, station]
                weights[patch, station, place] -= row * gain
                duals[patch, station, place] = all_duals[patch, station, 0] - row * residual
            if columns[patch, place] >= 0:
                weights[patch, out, place] = duals[patch, out, place] = 0
