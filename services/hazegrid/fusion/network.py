"""The base class of discrete and Gaussian networks."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Generic, TypeVar

from hazegrid.fusion import graph
from hazegrid.fusion.columns import Array, Columns

MAX_NODES = 500

Fused = TypeVar("Fused", covariant=True)


class BayesianNetwork(ABC, Generic[Fused]):
    """An immutable directed acyclic graph of named nodes. An invalid one raises `ValueError`.

    Cases are arrays of [node, row], with NaN for a missing value.
    """

    def __init__(self, names: Sequence[str], parents: Sequence[Collection[str]]) -> None:
        if not 1 <= len(names) <= MAX_NODES:
            raise ValueError(f"a network has 1 to {MAX_NODES} nodes, not {len(names)}")
        if not all(isinstance(name, str) for name in names):
            raise ValueError("name each node with text")
        for listed in (names, *parents):
            if len(set(listed)) < len(listed):
                raise ValueError(f"{Counter(listed).most_common(1)[0][0]} is named twice")
        self.names = tuple(names)
        self._numbers = {name: number for number, name in enumerate(names)}
        self.graph = [tuple(map(self.number, each)) for each in parents]
        try:
            self.order = parents_first(self.graph)
        except CycleError as error:
            cycle = " → ".join(names[node] for node in error.args[1])
            raise ValueError(f"the arcs form a cycle: {cycle}") from None

    def number(self, name: str) -> int:
        """Returns the index of the node with this name, or raises `ValueError`."""
        if name not in self._numbers:
            raise ValueError(f"{name} is not a node of the network")
        return self._numbers[name]

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """All the arcs, as (parent, child) pairs of names."""
        families = zip(self.names, self.graph, strict=True)
        return [(self.names[p], child) for child, parents in families for p in sorted(parents)]

    def blanket(self, target: str) -> list[str]:
        """Returns the target's Markov blanket. Given these sources, the others add nothing."""
        return [self.names[n] for n in sorted(graph.blanket(self.graph, self.number(target)))]

    @abstractmethod
    def fuse(self, table: Columns, target: str) -> Fused:
        """Returns the target's exact posterior for each row, with missing sources summed out.

        The target's own column is ignored. A malformed table raises `ValueError`.
        """

    @abstractmethod
    def read(self, table: Columns) -> Array:
        """Converts a table to cases. A malformed table raises `ValueError`."""

    @abstractmethod
    def loss(self, cases: Array, target: int) -> Array:
        """Returns how badly each case's target is predicted, on a scale whose range is about 1."""

    @abstractmethod
    def typical_cases(self, worth: float) -> Array:
        """Returns enough synthetic cases to stand for this network as a prior worth `worth` cases.

        The result must be the same on every call.
        """


def parents_first(parents: graph.Graph) -> list[int]:
    """Returns the nodes in topological order, or raises `CycleError`."""
    return list(TopologicalSorter({n: sorted(p) for n, p in enumerate(parents)}).static_order())
