"""Bayesian networks whose nodes each take one of a few named states."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hazegrid.fusion.columns import (
    MISSING,
    Array,
    Columns,
    State,
    count_rows,
    read_states,
    states_in,
)
from hazegrid.fusion.elimination import posterior
from hazegrid.fusion.network import BayesianNetwork

MAX_STATES = 100
MAX_CELLS = 1_000_000  # in one node's table
ROUNDING = 0.011  # how far a row's sum may be from 1, since files write a third as 0.33


@dataclass(frozen=True)
class DiscreteNode:
    """A node and its conditional probability table. In its rows, the last parent varies fastest."""

    name: str
    states: Sequence[State]
    chances: Sequence[Sequence[float]]  # [combination of the parents' states, state]
    parents: Sequence[str] = ()


class Chances(NamedTuple):
    """The posterior probability of each of the target's states, for each row of a table."""

    states: Sequence[State]
    chances: Array  # [row, state]; NaN where the network holds the row impossible

    @property
    def best(self) -> Array:
        """Each row's most probable state, or None if the network gives the row no probability."""
        likeliest: Array = np.array(self.states, object)[self.chances.argmax(axis=1)]
        likeliest[np.isnan(self.chances[:, 0])] = None
        return likeliest


class DiscreteNetwork(BayesianNetwork[Chances]):
    """A discrete Bayesian network, with exact inference when some sources are missing.

    >>> network = DiscreteNetwork([
    ...     DiscreteNode("rain", ["yes", "no"], [[0.2, 0.8]]),
    ...     DiscreteNode("road", ["wet", "dry"], [[0.9, 0.1], [0.1, 0.9]], parents=["rain"]),
    ... ])
    >>> network.fuse({"road": ["wet", None]}, target="rain").chances.round(2).tolist()
    [[0.69, 0.31], [0.2, 0.8]]
    """

    def __init__(self, nodes: Iterable[DiscreteNode]) -> None:
        given = list(nodes)
        super().__init__([node.name for node in given], [node.parents for node in given])
        self.sizes = [len(node.states) for node in given]
        self.tables = [self._table(node) for node in given]  # [*each parent's state, state]
        self.nodes = [
            DiscreteNode(n.name, list(n.states), t.reshape(-1, size).tolist(), list(n.parents))
            for n, t, size in zip(given, self.tables, self.sizes, strict=True)
        ]

    @classmethod
    def unconnected(cls, table: Columns) -> Self:
        """Returns a network with no arcs, in which each column's states are equally probable."""
        found = {name: states_in(table[name]) for name in table}
        return cls(DiscreteNode(name, s, [[1 / len(s) for _ in s]]) for name, s in found.items())

    def fuse(self, table: Columns, target: str) -> Chances:
        rows, at = count_rows(table, self.names), self.number(target)
        chances = posterior(self.graph, self.tables, at, lambda n: self._read(table, n, rows), rows)
        return Chances(self.nodes[at].states, chances)

    def sample(self, rows: int, seed: int | np.random.Generator) -> dict[str, Array]:
        """Draws a table of independent cases from the network."""
        drawn = zip(self.nodes, self._draw(rows, np.random.default_rng(seed)), strict=True)
        return {node.name: np.array(node.states, object)[numbers] for node, numbers in drawn}

    def read(self, table: Columns) -> Array:
        rows = count_rows(table, self.names)
        numbers = np.array([self._read(table, node, rows) for node in range(len(self.names))])
        return np.where(numbers == MISSING, np.nan, numbers)

    def loss(self, cases: Array, target: int) -> Array:
        """Returns, for each case, 1 minus the posterior probability of the target's true state."""
        numbers, rows = np.nan_to_num(cases, nan=MISSING).astype(int), cases.shape[1]
        chances = posterior(self.graph, self.tables, target, lambda node: numbers[node], rows)
        return np.asarray(1 - np.nan_to_num(chances[np.arange(rows), numbers[target]]))

    def typical_cases(self, worth: float) -> Array:
        return self._draw(max(500, math.ceil(worth)), np.random.default_rng(0)).astype(float)

    def _read(self, table: Columns, node: int, rows: int) -> Array:
        return read_states(table, self.names[node], self.nodes[node].states, rows)

    def _draw(self, rows: int, random: np.random.Generator) -> Array:
        """Draws state numbers as [node, row], by ancestral sampling."""
        drawn = np.zeros((len(self.names), rows), int)
        for node in self.order:
            edges = self.tables[node].cumsum(axis=-1)[tuple(drawn[p] for p in self.graph[node])]
            drawn[node] = (random.random((rows, 1)) >= edges[..., :-1]).sum(axis=1)
        return drawn

    def _table(self, node: DiscreteNode) -> Array:
        """Validates a node's probabilities, and returns them as [*each parent's state, state]."""
        name, size = node.name, len(node.states)
        if not 1 <= size <= MAX_STATES or len(set(map(str, node.states))) < size:
            raise ValueError(f"{name} needs 1 to {MAX_STATES} different states; it has {size}")
        shape = [self.sizes[self.number(parent)] for parent in node.parents]
        if (rows := math.prod(shape)) * size > MAX_CELLS:
            raise ValueError(f"{name} has {rows * size:,} chances; the limit is {MAX_CELLS:,}")
        try:
            table = np.array(node.chances, float)
        except (TypeError, ValueError):
            table = np.empty(0)
        if table.shape != (rows, size):
            raise ValueError(f"{name} needs {rows} rows of {size} chances")
        sums = table.sum(axis=1, keepdims=True)
        if not ((table >= 0).all() and (abs(sums - 1) <= ROUNDING).all()):
            raise ValueError(f"each row of {name}'s chances must sum to 1, with none negative")
        # Dividing an exact row again would change the last bits of a restored network.
        return np.where(abs(sums - 1) > 1e-13, table / sums, table).reshape(*shape, size)
