"""What discrete and continuous networks share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Generic, TypeVar

from hazegrid.fusion import graph
from hazegrid.fusion.columns import Array, Table

MOST_NODES = 500

Fused = TypeVar("Fused", covariant=True)


class Network(ABC, Generic[Fused]):
    """Never changes once made. Its cases are arrays of [column, row], with NaN where missing."""

    def __init__(self, names: Sequence[str], parents: Sequence[Collection[str]]) -> None:
        if not 1 <= len(names) <= MOST_NODES:
            raise ValueError(f"a network has 1 to {MOST_NODES} nodes, not {len(names)}")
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
        if name not in self._numbers:
            raise ValueError(f"{name} is not a node of the network")
        return self._numbers[name]

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """(parent, child) pairs."""
        families = zip(self.names, self.graph, strict=True)
        return [(self.names[p], child) for child, parents in families for p in sorted(parents)]

    def blanket(self, target: str) -> list[str]:
        """The sources that, once known, leave the others nothing to say about the target."""
        return [self.names[n] for n in sorted(graph.blanket(self.graph, self.number(target)))]

    @abstractmethod
    def fuse(self, table: Table, target: str) -> Fused:
        """Each row's exact posterior. The target's own column is ignored."""

    @abstractmethod
    def read(self, table: Table) -> Array:
        """The table as cases."""

    @abstractmethod
    def surprise(self, cases: Array, target: int) -> Array:
        """How badly each case's target is foreseen, over a range of about 1."""

    @abstractmethod
    def typical_cases(self, worth: float) -> Array:
        """Cases that stand for this network when it is worth so many; the same every time."""


def parents_first(parents: graph.Graph) -> list[int]:
    return list(TopologicalSorter({n: sorted(p) for n, p in enumerate(parents)}).static_order())
