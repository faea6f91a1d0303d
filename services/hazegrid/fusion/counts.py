"""The statistics of a discrete network: weighted counts."""

import math
from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.discrete import MOST_CELLS, DiscreteNetwork, DiscreteNode
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import Memory
from hazegrid.fusion.statistics import deviations

SMOOTHING = 4  # cases added to each row of a table, shared as the states are overall


class Counts:
    def __init__(self, network: DiscreteNetwork, memory: Memory) -> None:
        self.network, self.memory, self.sizes = network, memory, network.sizes
        self.states = np.nan_to_num(memory.cases).astype(int)  # a missing value weighs nothing

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        if self._size([*parents, child]) > MOST_CELLS:
            return -math.inf, 0
        counts = self._tally([*parents, child], weights)
        added = self._size(parents) - self._size(parents[:-1])
        gain = _likelihood(counts).sum() - _likelihood(counts.sum(axis=-2)).sum()
        return float(gain), added * (self.sizes[child] - 1)

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """The G-test."""
        contexts = self._cells(parents)
        if self._size(parents) > len(weights):  # most combinations never occur
            contexts = np.unique(contexts, return_inverse=True)[1]
        blocks = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(weights)))
        shape = (len(starts), int(contexts.max()) + 1, self.sizes[child])
        cells = np.ravel_multi_index((blocks, contexts, self.states[child]), shape)
        running = np.bincount(cells, weights, math.prod(shape)).reshape(shape).cumsum(axis=0)
        old, new, both = running[:-1], running[-1] - running[:-1], running[-1]
        ratio = (_likelihood(old) + _likelihood(new) - _likelihood(both)).sum(axis=1)
        compared = old.any(axis=2) & new.any(axis=2)
        return deviations(2 * ratio, compared @ ((both > 0).sum(axis=1) - 1))

    def fit(self, graph: Graph) -> DiscreteNetwork:
        nodes = list(self.network.nodes)
        for child in np.flatnonzero(self.memory.heard()).tolist():
            parents, node = sorted(graph[child]), nodes[child]
            counts = self._tally([*parents, child], self.memory.family_weights(child, parents))
            counts = counts.reshape(-1, self.sizes[child])
            overall = counts.sum(axis=0) + 1
            counts += SMOOTHING * overall / overall.sum()
            chances = (counts / counts.sum(axis=1, keepdims=True)).tolist()
            names = [self.network.names[parent] for parent in parents]
            nodes[child] = DiscreteNode(node.name, node.states, chances, names)
        return DiscreteNetwork(nodes)

    def _size(self, nodes: Sequence[int]) -> int:
        return math.prod(self.sizes[node] for node in nodes)

    def _cells(self, nodes: Sequence[int]) -> Array:
        cells = np.zeros(self.states.shape[1], int)
        for node in nodes:
            cells *= self.sizes[node]
            cells += self.states[node]
        return cells

    def _tally(self, nodes: Sequence[int], weights: Array) -> Array:
        counts = np.bincount(self._cells(nodes), weights, self._size(nodes))
        return counts.reshape([self.sizes[node] for node in nodes])


def _likelihood(counts: Array) -> Array:
    """Of each row of counts, under its own shares."""
    shares = counts / (counts.sum(axis=-1, keepdims=True) + 1e-300)
    return np.asarray((counts * np.log(shares + 1e-300)).sum(axis=-1))
