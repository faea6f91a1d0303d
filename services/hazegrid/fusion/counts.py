"""The statistics for learning a discrete network, which are weighted counts of the cases."""

import math
from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.discrete import MAX_CELLS, DiscreteNetwork, DiscreteNode
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import CaseMemory
from hazegrid.fusion.statistics import z_scores

SMOOTHING = 4  # pseudo-cases added to each row of a table, split by the states' overall shares


class Counts:
    """Implements `Statistics` for a discrete network."""

    def __init__(self, network: DiscreteNetwork, memory: CaseMemory) -> None:
        self.network, self.memory, self.sizes = network, memory, network.sizes
        self.states = np.nan_to_num(memory.cases).astype(int)  # a missing value weighs nothing

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        if self._size([*parents, child]) > MAX_CELLS:
            return -math.inf, 0
        counts = self._count([*parents, child], weights)
        added = self._size(parents) - self._size(parents[:-1])
        gain = _log_likelihood(counts).sum() - _log_likelihood(counts.sum(axis=-2)).sum()
        return float(gain), added * (self.sizes[child] - 1)

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """Returns a z-score for a change in the child's distribution at each block boundary.

        A G-test compares the child's distribution given its parents before and after it.
        """
        contexts = self._cells(parents)
        if self._size(parents) > len(weights):  # most combinations never occur
            contexts = np.unique(contexts, return_inverse=True)[1]
        blocks = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(weights)))
        shape = (len(starts), int(contexts.max()) + 1, self.sizes[child])
        cells = np.ravel_multi_index((blocks, contexts, self.states[child]), shape)
        running = np.bincount(cells, weights, math.prod(shape)).reshape(shape).cumsum(axis=0)
        old, new, both = running[:-1], running[-1] - running[:-1], running[-1]
        ratio = (_log_likelihood(old) + _log_likelihood(new) - _log_likelihood(both)).sum(axis=1)
        compared = old.any(axis=2) & new.any(axis=2)
        return z_scores(2 * ratio, compared @ ((both > 0).sum(axis=1) - 1))

    def fit(self, graph: Graph) -> DiscreteNetwork:
        """Estimates each node's table from smoothed counts."""
        nodes = list(self.network.nodes)
        for child in np.flatnonzero(self.memory.real_weights()).tolist():
            parents, node = sorted(graph[child]), nodes[child]
            counts = self._count([*parents, child], self.memory.family_weights(child, parents))
            counts = counts.reshape(-1, self.sizes[child])
            overall = counts.sum(axis=0) + 1
            counts += SMOOTHING * overall / overall.sum()
            chances = (counts / counts.sum(axis=1, keepdims=True)).tolist()
            names = [self.network.names[parent] for parent in parents]
            nodes[child] = DiscreteNode(node.name, node.states, chances, names)
        return DiscreteNetwork(nodes)

    def _size(self, nodes: Sequence[int]) -> int:
        """Returns the number of combinations of these nodes' states."""
        return math.prod(self.sizes[node] for node in nodes)

    def _cells(self, nodes: Sequence[int]) -> Array:
        """Returns each case's combination of these nodes' states, as one number."""
        cells = np.zeros(self.states.shape[1], int)
        for node in nodes:
            cells *= self.sizes[node]
            cells += self.states[node]
        return cells

    def _count(self, nodes: Sequence[int], weights: Array) -> Array:
        """Returns the weighted number of cases for each combination, with an axis for each node."""
        counts = np.bincount(self._cells(nodes), weights, self._size(nodes))
        return counts.reshape([self.sizes[node] for node in nodes])


def _log_likelihood(counts: Array) -> Array:
    """Returns the multinomial log-likelihood of each row of counts, under that row's own shares."""
    shares = counts / (counts.sum(axis=-1, keepdims=True) + 1e-300)
    return np.asarray((counts * np.log(shares + 1e-300)).sum(axis=-1))
