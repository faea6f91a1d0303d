"""The statistics of a continuous network: weighted least squares."""

import math
from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.gaussian import GaussianNetwork, GaussianNode
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import Memory
from hazegrid.fusion.network import parents_first
from hazegrid.fusion.statistics import deviations

RIDGE = 1e-8  # of a column's variance, so that constants and exact copies can be solved for
FAR = 3.0  # spreads at which a value is clipped, so that heavy tails do not pass for change
HEAD_START = 0.3  # in standard deviations, for the change that matters most: the tie to the target
ONES = -1  # the row of values that gives a regression its intercept


class Moments:
    def __init__(self, network: GaussianNetwork, memory: Memory) -> None:
        self.network, self.memory = network, memory
        self.present = ~np.isnan(memory.cases)
        values = np.where(self.present, memory.cases, 0.0)
        shares = memory.weights + 1e-12 * self.present
        shares /= shares.sum(axis=1, keepdims=True)
        self.centres = np.vecdot(shares, values)
        values = (values - self.centres[:, None]) * self.present
        # A stuck sensor has no spread of its own to be measured in.
        least = 1e-3 * memory.cases[:, : memory.imagined].std(axis=1) + 1e-9 * abs(self.centres)
        self.scales = np.maximum(np.sqrt(np.vecdot(shares * values, values)), least)
        self.values = np.vstack([values / self.scales[:, None], np.ones(values.shape[1])])

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        root = _root(self.values[[ONES, *parents, child]], weights)
        return float(weights.sum()) / 2 * math.log1p((root[-1, -2] / root[-1, -1]) ** 2), 1

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """A score test of the intercept, the weights and the spread, by their observed scatter."""
        values = self.values[[ONES, *parents, child]]
        # Uncorrelated and of unit spread: the last row is the residual.
        scores = np.clip(np.linalg.inv(_root(values, weights)) @ values, -FAR, FAR)
        scores = np.vstack([self.values[ONES], scores * scores[-1]])
        running = np.add.reduceat(scores * weights, starts, axis=1).cumsum(axis=1)
        running = np.linalg.solve(_root(scores, weights), running)
        old, both = running[0, :-1], running[0, -1]
        squares = running[1:, :-1] ** 2 * both / (old * (both - old) + 1e-9)
        misfit = deviations(squares.sum(axis=0), len(squares))
        if self.memory.target in parents[:1]:
            # Its weight is also tested alone, or a weak source's failure would drown in the sum.
            misfit = np.maximum(misfit, np.sqrt(squares[1]) + HEAD_START)
        return misfit

    def fit(self, graph: Graph) -> GaussianNetwork:
        nodes, heard, names = list(self.network.nodes), self.memory.heard(), self.network.names
        means, covariance = np.zeros(len(graph)), np.zeros((len(graph), len(graph)))
        for child in parents_first(graph):
            parents = sorted(graph[child])
            among, scale = covariance[parents][:, parents], self.scales[child]
            units = scale / self.scales[parents]
            if heard[child]:
                line, variance = self._regress(child, parents, means[parents], among)
                weights = line[1:] * units
                intercept = self.centres[child] + line[0] * scale - weights @ self.centres[parents]
                by_parent = {names[p]: float(w) for p, w in zip(parents, weights, strict=True)}
                spread = float(math.sqrt(variance) * scale)
                nodes[child] = GaussianNode(names[child], spread, float(intercept), by_parent)
            # The joint distribution so far, in scaled units, tells what a missing parent may be.
            node = nodes[child]
            weights = np.array([node.weights[names[parent]] for parent in parents])
            mean = node.intercept + weights @ (self.centres + means * self.scales)[parents]
            means[child], slopes = (mean - self.centres[child]) / scale, weights / units
            covariance[child] = covariance[:, child] = slopes @ covariance[parents]
            covariance[child, child] = slopes @ among @ slopes + (node.spread / scale) ** 2
        return GaussianNetwork(nodes)

    def _regress(
        self, child: int, parents: list[int], means: Array, covariance: Array
    ) -> tuple[Array, float]:
        """The intercept and slopes, and the variance left."""
        values = self.values[[ONES, *parents, child]]
        weights = self.memory.family_weights(child, parents)
        line, variance = _least_squares(values, weights)
        gaps = ~self.present[parents] & (self.memory.weights[child] > 0)
        if not gaps.any():
            return line, variance
        # Rows that lack a parent still teach the rest: it takes its expected value, and the row
        # counts for less by the noise which that adds.
        added = np.zeros(len(weights))
        patterns = 2.0 ** np.arange(len(parents)) @ gaps
        for pattern in np.unique(patterns[patterns > 0]):
            rows = np.flatnonzero(patterns == pattern)
            lost, seen = np.flatnonzero(gaps[:, rows[0]]), np.flatnonzero(~gaps[:, rows[0]])
            pull = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, lost]).T
            offsets = values[1 + seen[:, None], rows] - means[seen, None]
            values[1 + lost[:, None], rows] = means[lost, None] + pull @ offsets
            doubt = covariance[lost][:, lost] - pull @ covariance[seen][:, lost]
            added[rows] = abs(line[1 + lost] @ doubt @ line[1 + lost])
            weights[rows] = self.memory.family_weights(child, [parents[p] for p in seen])[rows]
        sharpness = variance / (variance + added)
        line, _ = _least_squares(values, weights * sharpness)
        squares, weights = (values[-1] - line @ values[:-1]) ** 2 - added, weights * sharpness**2
        return line, max(float(weights @ squares / weights.sum()), variance / 4)


def _root(values: Array, weights: Array) -> Array:
    """The Cholesky factor of the rows' mean products."""
    products = (values * weights) @ values.T / weights.sum()
    products.flat[:: len(values) + 1] += RIDGE * (1 + products.diagonal())
    return np.linalg.cholesky(products)


def _least_squares(values: Array, weights: Array) -> tuple[Array, float]:
    """The last row, on the others."""
    root = _root(values, weights)
    return np.linalg.solve(root[:-1, :-1].T, root[-1, :-1]), float(root[-1, -1] ** 2)
