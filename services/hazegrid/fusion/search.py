"""Scores a network's structure, and searches greedily for a better one around the target."""

import math
from collections.abc import Iterator

from hazegrid.fusion.graph import Graph, ancestry, children
from hazegrid.fusion.memory import CaseMemory
from hazegrid.fusion.settings import Settings
from hazegrid.fusion.statistics import Statistics

Parents = frozenset[int]
Move = dict[int, Parents]  # the new parents of one node or two

# A price is a penalty on the log-likelihood. An arc's first parameter has BIC's, log(cases) / 2.
# The others have this smaller one, or large tables would never form.
EXTRA_PARAMETER_PRICE = 1.3
KEPT_ARC_DISCOUNT = 0.5  # off the first parameter's price, so that weak sources do not come and go
# The least gain in score that a move needs, and a floor on the number of cases in BIC's price.
MIN_GAIN, MIN_BIC_CASES = 0.1, 100
TIE_BREAK = 0.01  # against an arc from a rarer source to a commoner, or to the target


class StructureScore:
    """A penalised, weighted log-likelihood, which is computed for one node at a time.

    Parents are added from the most often observed to the least. Each is scored on the cases that
    have it and the parents before it, so a rare parent costs the others none of their cases.
    """

    def __init__(
        self,
        memory: CaseMemory,
        statistics: Statistics,
        graph: Graph,
        start: Graph,
        settings: Settings,
    ):
        self.memory, self.statistics, self.before, self.start = memory, statistics, graph, start
        observed, self.surcharge = memory.real_weights(), settings.surcharge
        self.first_price = settings.penalty * math.log(max(observed.max(), MIN_BIC_CASES)) / 2
        self.extra_price = settings.penalty * EXTRA_PARAMETER_PRICE
        observed[memory.target] = math.inf
        self.rank = (-observed).argsort(kind="stable").argsort().tolist()
        self._cache: dict[tuple[int, Parents], float] = {}

    def __call__(self, child: int, parents: Parents) -> float:
        """Returns how much better `child` scores with these parents than with none."""
        if parents and (child, parents) not in self._cache:
            ranked = sorted(parents, key=self.rank.__getitem__)
            rest = self(child, parents - {ranked[-1]})
            self._cache[child, parents] = rest + self._last_arc(child, ranked)
        return self._cache.get((child, parents), 0.0)

    def _last_arc(self, child: int, parents: list[int]) -> float:
        """Returns the log-likelihood that the last parent adds, minus the penalty for its arc."""
        weights, parent = self.memory.family_weights(child, parents), parents[-1]
        gain, parameters = self.statistics.gain(child, parents, weights)
        price: float = self.first_price + self.extra_price * (parameters - 1)
        if parent in self.before[child] or child in self.before[parent]:
            price -= KEPT_ARC_DISCOUNT * self.first_price
            # Only real cases can tell against an arc of the starting network.
            price *= float(1 - weights[: self.memory.prior_rows].sum() / weights.sum())
        if parent not in self.start[child] and child not in self.start[parent]:
            price *= self.surcharge
        return gain - price - (TIE_BREAK if self.rank[parent] > self.rank[child] else 0)


def improve(
    graph: Graph, start: Graph, memory: CaseMemory, statistics: Statistics, settings: Settings
) -> Graph:
    """Returns the graph that hill climbing from `graph` reaches, by the best move at each step.

    `start` is the starting network's graph. The penalty for an arc that it lacks is multiplied by
    `settings.surcharge`.
    """
    score = StructureScore(memory, statistics, graph, start, settings)
    observed = [node for node, cases in enumerate(memory.real_weights()) if cases]
    current = [frozenset(parents) for parents in graph]
    while True:
        best, best_gain = current, MIN_GAIN
        for move in _moves(current, memory.target, observed, settings.most_parents):
            gain = sum(score(n, parents) - score(n, current[n]) for n, parents in move.items())
            if gain > best_gain:
                moved = [move.get(node, parents) for node, parents in enumerate(current)]
                if not any(node in ancestry(moved, moved[node]) for node in move):
                    best, best_gain = moved, gain
        if best is current:
            return current
        current = best


def _moves(graph: list[Parents], target: int, observed: list[int], limit: int) -> Iterator[Move]:
    """Yields deletions, reversals and additions of arcs, giving no node over `limit` parents.

    An addition must involve the target or one of its neighbours. A source that has never been
    observed keeps its arcs.
    """
    near = {target, *graph[target], *children(graph, target)}
    for child in observed:
        parents = graph[child]
        for parent in sorted(parents.intersection(observed)):
            yield {child: parents - {parent}}
            if len(graph[parent]) < limit:
                yield {child: parents - {parent}, parent: graph[parent] | {child}}
        if len(parents) < limit:
            for other in observed if child in near else sorted(near.intersection(observed)):
                if other != child and other not in parents and child not in graph[other]:
                    yield {child: parents | {other}}
        if child not in near and len(parents) + 2 <= limit:
            # Two arcs at once, for a source that is informative only together with another.
            for other in sorted(near.intersection(observed) - {target}):
                yield {child: parents | {target, other}}
