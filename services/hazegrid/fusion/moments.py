"""The statistics for learning a Gaussian network, by weighted least squares."""

import math
from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.gaussian import GaussianNetwork, GaussianNode
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import CaseMemory
from hazegrid.fusion.network import parents_first
from hazegrid.fusion.statistics import z_scores

RIDGE = 1e-8  # of a column's variance, so that constants and exact copies can be solved for
CLIP = 3.0  # spreads at which a value is clipped, so that heavy tails do not pass for change
TARGET_BONUS = 0.3  # added to the z-score of a change in the target's weight, which matters most
ONES = -1  # the row of values that gives a regression its intercept


class Moments:
    """Implements `Statistics` for a Gaussian network, on standardised values."""

    def __init__(self, network: GaussianNetwork, memory: CaseMemory) -> None:
        self.network, self.memory = network, memory
        self.present = ~np.isnan(memory.cases)
        values = np.where(self.present, memory.cases, 0.0)
        shares = memory.weights + 1e-12 * self.present
        shares /= shares.sum(axis=1, keepdims=True)
        self.centres = np.vecdot(shares, values)
        values = (values - self.centres[:, None]) * self.present
        # A stuck sensor has no spread of its own, so its scale needs a floor.
        floor = 1e-3 * memory.cases[:, : memory.prior_rows].std(axis=1) + 1e-9 * abs(self.centres)
        self.scales = np.maximum(np.sqrt(np.vecdot(shares * values, values)), floor)
        self.values = np.vstack([values / self.scales[:, None], np.ones(values.shape[1])])

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        factor = _cholesky(self._family(child, parents), weights)
        return float(weights.sum()) / 2 * math.log1p((factor[-1, -2] / factor[-1, -1]) ** 2), 1

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """Returns a z-score for a change in the child's regression at each block boundary.

        A score test covers the intercept, the parents' weights and the spread.
        """
        values = self._family(child, parents)
        # Whiten the rows. The last one then is the standardised residual.
        scores = np.clip(np.linalg.inv(_cholesky(values, weights)) @ values, -CLIP, CLIP)
        scores = np.vstack([self.values[ONES], scores * scores[-1]])
        running = np.add.reduceat(scores * weights, starts, axis=1).cumsum(axis=1)
        running = np.linalg.solve(_cholesky(scores, weights), running)
        old, both = running[0, :-1], running[0, -1]
        squares = running[1:, :-1] ** 2 * both / (old * (both - old) + 1e-9)
        misfit = z_scores(squares.sum(axis=0), len(squares))
        if self.memory.target in parents[:1]:
            # Also test the target's weight alone, or the sum would hide a weak source's failure.
            misfit = np.maximum(misfit, np.sqrt(squares[1]) + TARGET_BONUS)
        return misfit

    def fit(self, graph: Graph) -> GaussianNetwork:
        """Regresses each node on its parents, taking parents before their children."""
        nodes, names = list(self.network.nodes), self.network.names
        observed = self.memory.real_weights()
        means, covariance = np.zeros(len(graph)), np.zeros((len(graph), len(graph)))
        for child in parents_first(graph):
            parents = sorted(graph[child])
            among, scale = covariance[parents][:, parents], self.scales[child]
            units = scale / self.scales[parents]
            if observed[child]:
                coefs, variance = self._regress(child, parents, means[parents], among)
                weights = coefs[1:] * units
                intercept = self.centres[child] + coefs[0] * scale - weights @ self.centres[parents]
                by_parent = {names[p]: float(w) for p, w in zip(parents, weights, strict=True)}
                spread = float(math.sqrt(variance) * scale)
                nodes[child] = GaussianNode(names[child], spread, float(intercept), by_parent)
            # The joint distribution so far, in scaled units, is used to impute missing parents.
            node = nodes[child]
            weights = np.array([node.weights[names[parent]] for parent in parents])
            mean = node.intercept + weights @ (self.centres + means * self.scales)[parents]
            means[child], slopes = (mean - self.centres[child]) / scale, weights / units
            covariance[child] = covariance[:, child] = slopes @ covariance[parents]
            covariance[child, child] = slopes @ among @ slopes + (node.spread / scale) ** 2
        return GaussianNetwork(nodes)

    def _family(self, child: int, parents: Sequence[int]) -> Array:
        """Returns a copy of a regression's rows: ones, then the parents, then the child."""
        return self.values.take([ONES, *parents, child], axis=0)

    def _regress(
        self, child: int, parents: list[int], means: Array, covariance: Array
    ) -> tuple[Array, float]:
        """Returns a node's intercept and slopes as one array, and its residual variance.

        `means` and `covariance` are those of the parents, and serve to impute missing ones.
        """
        values = self._family(child, parents)
        weights = self.memory.family_weights(child, parents)
        coefs, variance = _least_squares(values, weights)
        gaps = ~self.present[parents] & (self.memory.weights[child] > 0)
        if not gaps.any():
            return coefs, variance
        # Impute each missing parent by its conditional mean, and lower that row's weight by the
        # variance that the imputation adds.
        added = np.zeros(len(weights))
        patterns = 2.0 ** np.arange(len(parents)) @ gaps
        for pattern in np.unique(patterns[patterns > 0]):
            rows = np.flatnonzero(patterns == pattern)
            lost, seen = np.flatnonzero(gaps[:, rows[0]]), np.flatnonzero(~gaps[:, rows[0]])
            slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, lost]).T
            offsets = values[1 + seen[:, None], rows] - means[seen, None]
            values[1 + lost[:, None], rows] = means[lost, None] + slopes @ offsets
            unexplained = covariance[lost][:, lost] - slopes @ covariance[seen][:, lost]
            added[rows] = abs(coefs[1 + lost] @ unexplained @ coefs[1 + lost])
            weights[rows] = self.memory.family_weights(child, [parents[p] for p in seen])[rows]
        reliability = variance / (variance + added)
        coefs, _ = _least_squares(values, weights * reliability)
        squares, weights = (values[-1] - coefs @ values[:-1]) ** 2 - added, weights * reliability**2
        return coefs, max(float(weights @ squares / weights.sum()), variance / 4)


def _cholesky(values: Array, weights: Array) -> Array:
    """Returns the Cholesky factor of the rows' weighted mean products, with a small ridge added."""
    from scipy.linalg import lapack  # slow to import, but far cheaper to call than numpy's wrapper

    # For so few rows, dot products are several times faster than a matrix product.
    products = np.vecdot((values * weights)[:, None], values) / weights.sum()
    diagonal = products.ravel()[:: len(values) + 1]
    diagonal += RIDGE * (1 + diagonal)
    factor, failed = lapack.dpotrf(products, lower=True)
    if failed:
        raise np.linalg.LinAlgError("the mean products are not positive definite")
    return np.asarray(factor)


def _least_squares(values: Array, weights: Array) -> tuple[Array, float]:
    """Regresses the last row on the others. Returns the coefficients and the residual variance."""
    factor = _cholesky(values, weights)
    return np.linalg.solve(factor[:-1, :-1].T, factor[-1, :-1]), float(factor[-1, -1] ** 2)
