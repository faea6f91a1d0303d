"""Linear Gaussian networks, in which each node is a weighted sum of its parents plus noise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from hazegrid.fusion.columns import LARGEST, Array, Columns, count_rows, read_numbers
from hazegrid.fusion.graph import relatives
from hazegrid.fusion.network import BayesianNetwork

FEW_SOURCES = 8  # with no more, a pattern of gaps fits in a byte, and all are solved in advance
BATCH_CELLS = 2**22  # bounds the memory of solving many patterns together
MAX_SQUARED_ERROR = 9  # three spreads; the loss is capped so heavy tails are not seen as drift


@dataclass(frozen=True)
class GaussianNode:
    """A node whose value is its intercept, plus its weighted parents, plus normal noise."""

    name: str
    spread: float  # the standard deviation of the noise
    intercept: float = 0.0
    weights: Mapping[str, float] = field(default_factory=dict)  # by parent


class Estimates(NamedTuple):
    """The target's normal posterior for each row of a table, and each source's part in its mean."""

    mean: Array  # the baseline plus all contributions
    spread: Array  # the posterior standard deviation
    baseline: float  # the mean when no source reports
    contributions: dict[str, Array]  # by source: how far it moves the mean from the baseline


class GaussianNetwork(BayesianNetwork[Estimates]):
    """A linear Gaussian network, with exact inference when some sources are missing.

    >>> network = GaussianNetwork([
    ...     GaussianNode("air", spread=1.0),
    ...     GaussianNode("sensor", spread=1.0, weights={"air": 1.0}),
    ... ])
    >>> fused = network.fuse({"sensor": [2.0, None]}, target="air")
    >>> fused.mean.round(2).tolist(), fused.spread.round(2).tolist()
    ([1.0, 0.0], [0.71, 1.0])
    """

    def __init__(self, nodes: Iterable[GaussianNode]) -> None:
        self.nodes = list(nodes)
        super().__init__([n.name for n in self.nodes], [n.weights for n in self.nodes])
        links = np.eye(len(self.nodes))  # links @ values = intercepts + noise
        for at, node in enumerate(self.nodes):
            if not np.isfinite([node.intercept, *node.weights.values()]).all():
                raise ValueError(f"{node.name}'s intercept and weights must be finite")
            if not LARGEST**-2 <= node.spread <= LARGEST**2:
                raise ValueError(f"{node.name}'s spread is {node.spread}: give 1e-30 to 1e30")
            links[at, list(self.graph[at])] = [-weight for weight in node.weights.values()]
        spreads, effects = np.array([n.spread for n in self.nodes]), np.eye(len(self.nodes))
        for at in self.order:
            parents = sorted(self.graph[at])
            effects[at] -= links[at, parents] @ effects[parents]
        self.means = effects @ [node.intercept for node in self.nodes]
        self._mixing = effects * spreads  # values = means + mixing @ standard noise
        self.spreads = np.linalg.norm(self._mixing, axis=1)  # each node's marginal spread
        scaled = links / spreads[:, None] * self.spreads
        self._precision = scaled.T @ scaled  # of the values, each in units of its spread
        self._conditionals: dict[int, _Conditional] = {}

    @classmethod
    def unconnected(cls, table: Columns) -> Self:
        """Returns a network with no arcs, in which each node has its column's mean and spread."""
        names, nodes = list(table), []
        columns = read_numbers(table, names, count_rows(table, names))
        for name, column in zip(names, columns, strict=True):
            if not len(seen := column[~np.isnan(column)]):
                raise ValueError(f"{name} has no values to take a mean and spread from")
            nodes.append(GaussianNode(name, float(seen.std()) or 1.0, float(seen.mean())))
        return cls(nodes)

    def fuse(self, table: Columns, target: str) -> Estimates:
        rows, conditional = count_rows(table, self.names), self._conditional(self.number(target))
        mean, spread, moves = conditional.fuse(read_numbers(table, conditional.names, rows))
        contributions = dict(zip(conditional.names, moves, strict=True))
        contributions |= {name: np.zeros(rows) for name in conditional.unrelated}
        return Estimates(mean, spread, conditional.baseline, contributions)

    def read(self, table: Columns) -> Array:
        return read_numbers(table, self.names, count_rows(table, self.names))

    def loss(self, cases: Array, target: int) -> Array:
        """Returns the log loss of each case's target, with outliers capped, scaled to about 1."""
        conditional = self._conditional(target)
        mean, spread, _ = conditional.fuse(cases[conditional.sources])
        squares = np.minimum(((cases[target] - mean) / spread) ** 2, MAX_SQUARED_ERROR)
        return np.asarray((squares + 2 * np.log(spread)) / MAX_SQUARED_ERROR)

    def typical_cases(self, worth: float) -> Array:
        size = len(self.names)
        noise = np.random.default_rng(0).standard_normal((100 + 4 * size, size))
        # Orthogonalise the noise, to get exactly the network's means and covariances.
        noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(len(noise))
        return np.asarray(self.means[:, None] + self._mixing @ noise.T)

    def _conditional(self, target: int) -> "_Conditional":
        if target not in self._conditionals:
            self._conditionals[target] = _Conditional(self, self._precision, target)
        return self._conditionals[target]


class _Conditional:
    """One target's distribution given its sources, for any combination of missing sources.

    Each combination has its own linear formula for the mean, and its own spread.
    """

    def __init__(self, network: GaussianNetwork, precision: Array, target: int) -> None:
        self.sources = sorted(relatives(network.graph, target))
        members = [target, *self.sources]
        self.names = [network.names[source] for source in self.sources]
        self.unrelated = [name for n, name in enumerate(network.names) if n not in members]
        self.baseline = float(network.means[target])
        self._means, self._spreads = network.means[self.sources, None], network.spreads[members]
        self._precision = precision[np.ix_(members, members)]
        self._ready = None
        if len(self.sources) <= FEW_SOURCES:
            self._bits = 1 << np.arange(len(self.sources), dtype=np.uint8)[:, None]
            self._ready = self._solve((np.arange(2 ** len(self.sources)) & self._bits).T > 0)

    def fuse(self, values: Array) -> tuple[Array, Array, Array]:
        """Returns the means, spreads and contributions for values given as [source, row].

        The contributions overwrite `values`, as a large new array costs more than the arithmetic.
        """
        gaps = np.isnan(values)
        if self._ready is not None:
            formulas, which = self._ready, (self._bits * gaps).sum(axis=0, dtype=np.uint8)
        else:
            patterns, which = np.unique(gaps.T, axis=0, return_inverse=True)
            batches = np.array_split(patterns, 1 + patterns.size * len(values) // BATCH_CELLS)
            formulas = np.hstack([self._solve(batch) for batch in batches])
        which = which.astype(np.intp).ravel()
        values -= self._means
        np.copyto(values, 0.0, where=gaps)
        for moves, weights in zip(values, formulas[1:], strict=True):
            moves *= weights.take(which)
        return self.baseline + values.sum(axis=0), formulas[0].take(which), values

    def _solve(self, gaps: Array) -> Array:
        """Returns a formula for each pattern of missing sources in `gaps`, [pattern, source].

        Each column of the result has the posterior spread, followed by each source's weight.
        """
        unknown, unit = np.insert(gaps, 0, True, axis=1), np.eye(len(self._precision))
        among_unknown = np.where(unknown[:, :, None] & unknown[:, None], self._precision, unit)
        covariances = np.linalg.solve(among_unknown, unit[None, :, :1])[..., 0]
        formulas = np.where(unknown, 0.0, -covariances @ self._precision)
        formulas[abs(formulas) < 1e-13] = 0  # what is left when paths cancel
        formulas *= self._spreads[0] / self._spreads
        formulas[:, 0] = np.sqrt(covariances[:, 0]) * self._spreads[0]
        return np.ascontiguousarray(formulas.T)
