"""Incremental learning of arcs and parameters, for either kind of network."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast, overload

import numpy as np

from hazegrid.fusion.alarm import Alarm
from hazegrid.fusion.columns import Array, Table
from hazegrid.fusion.counts import Counts
from hazegrid.fusion.discrete import Chances, DiscreteNetwork, DiscreteNode
from hazegrid.fusion.forgetting import forget
from hazegrid.fusion.gaussian import Estimates, GaussianNetwork
from hazegrid.fusion.memory import Memory
from hazegrid.fusion.moments import Moments
from hazegrid.fusion.search import improve
from hazegrid.fusion.settings import Settings
from hazegrid.fusion.snapshot import Nodes, Snapshot, pack, unpack
from hazegrid.fusion.statistics import Statistics

MOST_VALUES = 10_000_000  # remembered: columns × cases

Trigger = Literal["count", "misfit", "forgetting"]
Kind = TypeVar("Kind", DiscreteNetwork, GaussianNetwork)


class Update(NamedTuple):
    trigger: Trigger
    entered: list[str]  # the blanket
    left: list[str]
    eta: dict[str, float]  # by column: the share of its evidence that the new cases make up


class Learner(Generic[Kind]):
    """Reads no clock and no global random state. Not safe to share between threads."""

    def __init__(self, start: Kind, target: str, settings: Settings | None = None) -> None:
        self.start: Kind = start
        self.network: Kind = start
        self.target, self.updates = target, 0
        self.settings = settings = settings or Settings()
        values = len(start.names) * (settings.memory + settings.update_every + settings.start_worth)
        if values > MOST_VALUES:
            raise ValueError(f"{values:,.0f} values would be kept; the limit is {MOST_VALUES:,}")
        typical = start.typical_cases(settings.start_worth)
        weights = np.full(typical.shape, settings.start_worth / typical.shape[1])
        self._memory = Memory(typical, weights, typical.shape[1], start.number(target))
        self._fresh: Array = typical[:, :0]  # the cases since the last update
        self._alarm = Alarm(settings.alarm_delta)

    @property
    def blanket(self) -> list[str]:
        return self.network.blanket(self.target)

    @overload
    def fuse(self: "Learner[DiscreteNetwork]", table: Table) -> Chances: ...
    @overload
    def fuse(self: "Learner[GaussianNetwork]", table: Table) -> Estimates: ...
    def fuse(self, table: Table) -> Chances | Estimates:
        return self.network.fuse(table, self.target)

    def learn(self, table: Table) -> Update | None:
        """Take cases, oldest first, and update once if that is due. Rows need the target."""
        if self.target not in table:
            raise ValueError(f"the table has no column {self.target} to learn from")
        cases, target = self.network.read(table), self._memory.target
        cases = cases.compress(~np.isnan(cases[target]), axis=1)
        misfit = self._alarm.rings(self.network.surprise(cases, target))
        self._fresh = np.concatenate([self._fresh, cases], axis=1)
        if misfit or self._fresh.shape[1] >= self.settings.update_every:
            return self._update("misfit" if misfit else "count", self.blanket)
        return None

    def forget(self, column: str, which: Sequence[bool] | Array) -> Update:
        """Take a column's values out of some of the latest cases, and update without them.

        `which` has a flag for each, and ends with the newest.
        """
        memory, number = self._memory, self.network.number(column)
        remembered = memory.cases.shape[1] - memory.imagined
        flags = np.concatenate([np.zeros(remembered + self._fresh.shape[1], bool), which]) > 0
        old, new = np.split(flags[len(which) :], [remembered])
        at = (number, memory.imagined + np.flatnonzero(old))
        memory.cases, memory.weights = memory.cases.copy(), memory.weights.copy()
        self._fresh = self._fresh.copy()
        memory.cases[at], memory.weights[at], self._fresh[number, new] = np.nan, 0, np.nan
        before = self.blanket
        if not memory.heard()[number]:  # it would keep what it had learned
            self.network = self.start
        return self._update("forgetting", before)

    def _update(self, trigger: Trigger, before: list[str]) -> Update:
        memory, settings = self._memory, self.settings
        memory.add(self._fresh, settings.case_worth, settings.memory)
        fresh, self._fresh = min(self._fresh.shape[1], settings.memory), self._fresh[:, :0].copy()
        statistics = _statistics(self.network, memory)
        forget(memory, statistics, self.network.graph)
        graph = improve(self.network.graph, self.start.graph, memory, statistics, settings)
        self.network = cast(Kind, statistics.fit(graph))
        self.network.fuse({self.target: ()}, self.target)  # now, so that the next call is quick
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
        return Snapshot(
            target=self.target,
            settings=self.settings,
            start=self.start.nodes,
            network=self.network.nodes,
            cases=pack(self._memory.cases),
            weights=pack(self._memory.weights),
            fresh=pack(self._fresh),
            updates=self.updates,
            alarm_seen=self._alarm.seen,
            alarm_waiting=self._alarm.waiting,
        )

    @staticmethod
    def restore(saved: Snapshot) -> "Learner[Any]":
        """A learner that goes on exactly as the saved one would."""
        learner = Learner(_network(saved.start), saved.target, saved.settings)
        learner.network, learner.updates = _network(saved.network), saved.updates
        memory, columns = learner._memory, len(saved.start)
        memory.cases = unpack(saved.cases, columns, memory.imagined + saved.settings.memory)
        memory.weights = unpack(saved.weights, columns, memory.cases.shape[1])
        if (
            memory.weights.shape != memory.cases.shape
            or learner.network.names != learner.start.names
        ):
            raise ValueError("the snapshot is damaged: its parts do not match")
        learner._fresh = unpack(saved.fresh, columns, saved.settings.update_every)
        learner._alarm = Alarm(saved.settings.alarm_delta, saved.alarm_seen, saved.alarm_waiting)
        return learner


def _statistics(network: DiscreteNetwork | GaussianNetwork, memory: Memory) -> Statistics:
    if isinstance(network, DiscreteNetwork):
        return Counts(network, memory)
    return Moments(network, memory)


def _network(nodes: Nodes) -> Any:
    discrete = any(isinstance(node, DiscreteNode) for node in nodes)
    return (DiscreteNetwork if discrete else GaussianNetwork)(cast(Any, nodes))
