"""Learns a network's arcs and parameters incrementally, for either kind of network."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast, overload

import numpy as np

from hazegrid.formats.arrays import pack_floats
from hazegrid.fusion.columns import Array, Columns
from hazegrid.fusion.counts import Counts
from hazegrid.fusion.discounting import discount
from hazegrid.fusion.discrete import Chances, DiscreteNetwork, DiscreteNode
from hazegrid.fusion.drift import DriftDetector
from hazegrid.fusion.gaussian import Estimates, GaussianNetwork
from hazegrid.fusion.memory import CaseMemory
from hazegrid.fusion.moments import Moments
from hazegrid.fusion.search import improve
from hazegrid.fusion.settings import Settings
from hazegrid.fusion.snapshot import Nodes, Snapshot, unpack
from hazegrid.fusion.statistics import Statistics

MAX_VALUES = 10_000_000  # in memory: columns × cases

Trigger = Literal["count", "misfit", "forgetting"]
Kind = TypeVar("Kind", DiscreteNetwork, GaussianNetwork)


class Update(NamedTuple):
    """What one update of a learner's network changed, and why it took place."""

    trigger: Trigger  # enough new cases, a worsening fit, or a call of `forget`
    entered: list[str]  # the sources that joined the target's Markov blanket
    left: list[str]  # the sources that left it
    eta: dict[str, float]  # by column: the share of its total weight that the new cases make up


class Learner(Generic[Kind]):
    """Keeps a network fitted to a stream of cases, for estimating the column `target`.

    An update discounts outdated cases, searches for better arcs near the target, and refits the
    parameters. A learner reads no clock and no global random state. It is not safe to share
    between threads.

    Here it finds which of two sources is informative:

    >>> air, noise, useless = np.random.default_rng(0).normal(size=(3, 500))
    >>> cases = {"air": air, "sensor": air + 0.1 * noise, "useless": useless}
    >>> learner = Learner(GaussianNetwork.unconnected(cases), "air", Settings(start_worth=1))
    >>> learner.learn(cases).entered
    ['sensor']
    >>> learner.fuse({"sensor": [1.0]}).mean.round(1).tolist()
    [1.0]
    """

    def __init__(self, start: Kind, target: str, settings: Settings | None = None) -> None:
        self.start: Kind = start
        self.network: Kind = start
        self.target, self.updates = target, 0
        self.settings = settings = settings or Settings()
        values = len(start.names) * (settings.memory + settings.update_every + settings.start_worth)
        if values > MAX_VALUES:
            raise ValueError(f"{values:,.0f} values would be kept; the limit is {MAX_VALUES:,}")
        prior = start.typical_cases(settings.start_worth)
        weights = np.full(prior.shape, settings.start_worth / prior.shape[1])
        self._memory = CaseMemory(prior, weights, prior.shape[1], start.number(target))
        self._fresh: Array = prior[:, :0]  # the cases since the last update
        self._drift = DriftDetector(settings.alarm_delta)

    @property
    def blanket(self) -> list[str]:
        """The sources that are now in the target's Markov blanket."""
        return self.network.blanket(self.target)

    @overload
    def fuse(self: "Learner[DiscreteNetwork]", table: Columns) -> Chances: ...
    @overload
    def fuse(self: "Learner[GaussianNetwork]", table: Columns) -> Estimates: ...
    def fuse(self, table: Columns) -> Chances | Estimates:
        """Returns the target's posterior for each row, under the current network."""
        return self.network.fuse(table, self.target)

    def learn(self, table: Columns) -> Update | None:
        """Takes in cases, oldest first, and updates the network once if an update is due.

        Rows without the target are skipped. Returns None if there was no update.
        """
        if self.target not in table:
            raise ValueError(f"the table has no column {self.target} to learn from")
        cases, target = self.network.read(table), self._memory.target
        cases = cases.compress(~np.isnan(cases[target]), axis=1)
        misfit = self._drift.update(self.network.loss(cases, target))
        self._fresh = np.concatenate([self._fresh, cases], axis=1)
        if misfit or self._fresh.shape[1] >= self.settings.update_every:
            return self._update("misfit" if misfit else "count", self.blanket)
        return None

    def forget(self, column: str, which: Sequence[bool] | Array) -> Update:
        """Erases one column's values from some of the latest cases, and updates the network.

        `which` has a flag for each of the latest cases, and its last flag is for the newest.
        """
        memory, number = self._memory, self.network.number(column)
        remembered = memory.cases.shape[1] - memory.prior_rows
        flags = np.concatenate([np.zeros(remembered + self._fresh.shape[1], bool), which]) > 0
        old, new = np.split(flags[len(which) :], [remembered])
        at = (number, memory.prior_rows + np.flatnonzero(old))
        memory.cases, memory.weights = memory.cases.copy(), memory.weights.copy()
        self._fresh = self._fresh.copy()
        memory.cases[at], memory.weights[at], self._fresh[number, new] = np.nan, 0, np.nan
        before = self.blanket
        if not memory.real_weights()[number]:  # no values left, so discard what they taught
            self.network = self.start
        return self._update("forgetting", before)

    def _update(self, trigger: Trigger, before: list[str]) -> Update:
        """Adds the new cases to the memory and relearns. `before` is the earlier blanket."""
        memory, settings = self._memory, self.settings
        memory.add(self._fresh, settings.case_worth, settings.memory)
        fresh, self._fresh = min(self._fresh.shape[1], settings.memory), self._fresh[:, :0].copy()
        statistics = _statistics(self.network, memory)
        discount(memory, statistics, self.network.graph)
        graph = improve(self.network.graph, self.start.graph, memory, statistics, settings)
        self.network = cast(Kind, statistics.fit(graph))
        self.network.fuse({self.target: ()}, self.target)  # fills caches for the next call
        self.updates += 1
        new = memory.weights[:, memory.weights.shape[1] - fresh :]
        eta = new.sum(axis=1) / (memory.weights.sum(axis=1) + 1e-300)
        after = self.blanket
        return Update(
            trigger,
            entered=[name for name in after if name not in before],
            left=[name for name in before if name not in after],
            eta=dict(zip(self.network.names, eta.tolist(), strict=True)),
        )

    def snapshot(self) -> Snapshot:
        """Returns the learner's whole state, which can be stored as JSON."""
        return Snapshot(
            target=self.target,
            settings=self.settings,
            start=self.start.nodes,
            network=self.network.nodes,
            cases=pack_floats(self._memory.cases),
            weights=pack_floats(self._memory.weights),
            fresh=pack_floats(self._fresh),
            updates=self.updates,
            alarm_seen=self._drift.seen,
            alarm_waiting=self._drift.waiting,
        )

    @staticmethod
    def restore(saved: Snapshot) -> "Learner[Any]":
        """Returns a learner that continues exactly as the saved one would have.

        Raises `ValueError` if the snapshot is damaged.
        """
        learner = Learner(_network(saved.start), saved.target, saved.settings)
        learner.network, learner.updates = _network(saved.network), saved.updates
        memory, columns = learner._memory, len(saved.start)
        memory.cases = unpack(saved.cases, columns, memory.prior_rows + saved.settings.memory)
        memory.weights = unpack(saved.weights, columns, memory.cases.shape[1])
        same_names = learner.network.names == learner.start.names
        if memory.weights.shape != memory.cases.shape or not same_names:
            raise ValueError("the snapshot is damaged: its parts do not match")
        learner._fresh = unpack(saved.fresh, columns, saved.settings.update_every)
        learner._drift.seen, learner._drift.waiting = [*saved.alarm_seen], [*saved.alarm_waiting]
        return learner


def _statistics(network: DiscreteNetwork | GaussianNetwork, memory: CaseMemory) -> Statistics:
    if isinstance(network, DiscreteNetwork):
        return Counts(network, memory)
    return Moments(network, memory)


def _network(nodes: Nodes) -> Any:
    discrete = any(isinstance(node, DiscreteNode) for node in nodes)
    return (DiscreteNetwork if discrete else GaussianNetwork)(cast(Any, nodes))
