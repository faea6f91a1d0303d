"""Networks over real values: each node is a weighted sum of its parents, plus normal noise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from hazegrid.fusion.columns import LARGEST, Array, Table, count_rows, read_numbers
from hazegrid.fusion.graph import relatives
from hazegrid.fusion.network import Network

FEW_SOURCES = 8  # up to here, every pattern of gaps is solved once, ahead of need
BATCH_CELLS = 2**22  # bounds the memory of solving many patterns together


@dataclass(frozen=True)
class GaussianNode:
    name: str
    spread: float  # the standard deviation of the noise
    intercept: float = 0.0
    weights: Mapping[str, float] = field(default_factory=dict)  # by parent


class Estimates(NamedTuple):
    mean: Array  # the baseline plus all contributions
    spread: Array
    baseline: float  # the mean when no source reports
    contributions: dict[str, Array]  # by source


class GaussianNetwork(Network[Estimates]):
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
        self.spreads = np.linalg.norm(self._mixing, axis=1)  # of each node, with nothing known
        scaled = links / spreads[:, None] * self.spreads
        self._precision = scaled.T @ scaled  # of the values, each in units of its spread
        self._views: dict[int, _View] = {}

    @classmethod
    def unconnected(cls, table: Table) -> Self:
        """A start that knows only each column's mean and spread."""
        names, nodes = list(table), []
        columns = read_numbers(table, names, count_rows(table, names))
        for name, column in zip(names, columns, strict=True):
            if not len(seen := column[~np.isnan(column)]):
                raise ValueError(f"{name} has no values to take a mean and spread from")
            nodes.append(GaussianNode(name, float(seen.std()) or 1.0, float(seen.mean())))
        return cls(nodes)

    def fuse(self, table: Table, target: str) -> Estimates:
        rows, view = count_rows(table, self.names), self._view(self.number(target))
        mean, spread, moves = view.fuse(read_numbers(table, view.names, rows))
        contributions = dict(zip(view.names, moves, strict=True))
        contributions |= {name: np.zeros(rows) for name in view.strangers}
        return Estimates(mean, spread, view.baseline, contributions)

    def read(self, table: Table) -> Array:
        return read_numbers(table, self.names, count_rows(table, self.names))

    def surprise(self, cases: Array, target: int) -> Array:
        view = self._view(target)
        mean, spread, _ = view.fuse(cases[view.sources])
        # The log loss, capped at three spreads: heavy tails are no misfit.
        squares = np.minimum(((cases[target] - mean) / spread) ** 2, 9)
        return np.asarray((squares + 2 * np.log(spread)) / 9)

    def typical_cases(self, worth: float) -> Array:
        size = len(self.names)
        noise = np.random.default_rng(0).standard_normal((100 + 4 * size, size))
        # Made to have exactly the network's means and covariances.
        noise = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(len(noise))
        return np.asarray(self.means[:, None] + self._mixing @ noise.T)

    def _view(self, target: int) -> "_View":
        if target not in self._views:
            self._views[target] = _View(self, self._precision, target)
        return self._views[target]


class _View:
    """The network as one target sees it: a linear formula for each pattern of gaps."""

    def __init__(self, network: GaussianNetwork, precision: Array, target: int) -> None:
        self.sources = sorted(relatives(network.graph, target))
        members = [target, *self.sources]
        self.names = [network.names[source] for source in self.sources]
        self.strangers = [name for n, name in enumerate(network.names) if n not in members]
        self.baseline = float(network.means[target])
        self._means, self._spreads = network.means[self.sources, None], network.spreads[members]
        self._precision = precision[np.ix_(members, members)]
        self._ready = None
        if len(self.sources) <= FEW_SOURCES:
            self._bits = 1 << np.arange(len(self.sources))
            self._ready = self._solve(np.arange(2 ** len(self.sources))[:, None] & self._bits > 0)

    def fuse(self, values: Array) -> tuple[Array, Array, Array]:
        gaps = np.isnan(values)
        if self._ready is not None:
            formulas = self._ready.take(self._bits @ gaps, axis=1)
        else:
            patterns, which = np.unique(gaps.T, axis=0, return_inverse=True)
            batches = np.array_split(patterns, 1 + patterns.size * len(values) // BATCH_CELLS)
            formulas = np.hstack([self._solve(batch) for batch in batches])[:, which.ravel()]
        moves = np.where(gaps, 0.0, values - self._means) * formulas[1:]
        return self.baseline + moves.sum(axis=0), formulas[0], moves

    def _solve(self, gaps: Array) -> Array:
        """[the posterior spread and then each source's weight, pattern]."""
        unknown, unit = np.insert(gaps, 0, True, axis=1), np.eye(len(self._precision))
        among_unknown = np.where(unknown[:, :, None] & unknown[:, None], self._precision, unit)
        covariances = np.linalg.solve(among_unknown, unit[None, :, :1])[..., 0]
        formulas = np.where(unknown, 0.0, -covariances @ self._precision)
        formulas[abs(formulas) < 1e-13] = 0  # what is left when paths cancel
        formulas *= self._spreads[0] / self._spreads
        formulas[:, 0] = np.sqrt(covariances[:, 0]) * self._spreads[0]
        return np.ascontiguousarray(formulas.T)
