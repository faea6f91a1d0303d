"""The score of a structure, and the greedy search for a better one near the target."""

import math
from collections.abc import Iterator

from hazegrid.fusion.graph import Graph, ancestry, children
from hazegrid.fusion.memory import Memory
from hazegrid.fusion.settings import Settings
from hazegrid.fusion.statistics import Statistics

Parents = frozenset[int]
Move = dict[int, Parents]  # the new parents of one node or two

FURTHER = 1.3  # for each parameter of an arc after its first; BIC's price starves large tables
TENURE = 0.5  # off the first one's price, for an arc already there: weak sources should not flicker
LEAST_GAIN = 0.1  # in log-likelihood
TIE_BREAK = 0.01  # against an arc from a rarer source to a commoner, or to the target


class Score:
    """Weighted log-likelihood less the penalty, family by family, on the cases available.

    Parents join from the commonest to the rarest, each judged on the cases that hold it and
    those before it. A rare parent thus costs the others none of their evidence.
    """

    def __init__(
        self, memory: Memory, statistics: Statistics, graph: Graph, start: Graph, settings: Settings
    ):
        self.memory, self.statistics, self.before, self.start = memory, statistics, graph, start
        heard, penalty, self.surcharge = memory.heard(), settings.penalty, settings.surcharge
        self.entry: float = penalty * math.log(max(heard.max(), 100)) / 2
        self.further: float = penalty * FURTHER
        heard[memory.target] = math.inf
        self.rank = (-heard).argsort(kind="stable").argsort().tolist()
        self._known: dict[tuple[int, Parents], float] = {}

    def __call__(self, child: int, parents: Parents) -> float:
        if parents and (child, parents) not in self._known:
            ranked = sorted(parents, key=self.rank.__getitem__)
            rest = self(child, parents - {ranked[-1]})
            self._known[child, parents] = rest + self._last_arc(child, ranked)
        return self._known.get((child, parents), 0.0)

    def _last_arc(self, child: int, parents: list[int]) -> float:
        weights, parent = self.memory.family_weights(child, parents), parents[-1]
        gain, parameters = self.statistics.gain(child, parents, weights)
        price: float = self.entry + self.further * (parameters - 1)
        if parent in self.before[child] or child in self.before[parent]:
            price -= TENURE * self.entry
            # Only real cases can tell against an arc of the starting network.
            price *= float(1 - weights[: self.memory.imagined].sum() / weights.sum())
        if parent not in self.start[child] and child not in self.start[parent]:
            price *= self.surcharge
        return gain - price - (TIE_BREAK if self.rank[parent] > self.rank[child] else 0)


def improve(
    graph: Graph, start: Graph, memory: Memory, statistics: Statistics, settings: Settings
) -> Graph:
    """Make the best move, until none raises the score."""
    score = Score(memory, statistics, graph, start, settings)
    heard = [node for node, cases in enumerate(memory.heard()) if cases]
    current = [frozenset(parents) for parents in graph]
    while True:
        best, most = current, LEAST_GAIN
        for move in _moves(current, memory.target, heard, settings.most_parents):
            gain = sum(score(n, parents) - score(n, current[n]) for n, parents in move.items())
            if gain > most:
                moved = [move.get(node, parents) for node, parents in enumerate(current)]
                if not any(node in ancestry(moved, moved[node]) for node in move):
                    best, most = moved, gain
        if best is current:
            return current
        current = best


def _moves(graph: list[Parents], target: int, heard: list[int], most: int) -> Iterator[Move]:
    """A source that has not been heard keeps its arcs."""
    near = {target, *graph[target], *children(graph, target)}
    for child in heard:
        parents = graph[child]
        for parent in sorted(parents.intersection(heard)):
            yield {child: parents - {parent}}
            if len(graph[parent]) < most:
                yield {child: parents - {parent}, parent: graph[parent] | {child}}
        if len(parents) < most:
            for other in heard if child in near else sorted(near.intersection(heard)):
                if other != child and other not in parents and child not in graph[other]:
                    yield {child: parents | {other}}
        if child not in near and len(parents) + 2 <= most:
            # Two arcs at once, for a source that tells of the target only beside another.
            for other in sorted(near.intersection(heard) - {target}):
                yield {child: parents | {target, other}}
