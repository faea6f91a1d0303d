"""Learns from the stations' cases which sources to hear, and fuses each tile."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.internal import Cases, Forecast, ForgetCases, FuserInput, decode_fuser_input
from hazegrid.domain.messages import Estimates, Topic
from hazegrid.domain.sources import SOURCES, TARGET, Change, FuserReport, Node
from hazegrid.fuser import network
from hazegrid.fuser.estimates import estimates_of
from hazegrid.fusion import GaussianNetwork, Learner, Snapshot
from hazegrid.runtime import metrics
from hazegrid.runtime.networks import find_experts_network, save_fuser_report
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.store import Store

CHANGES_KEPT = 100


class FuserState(BaseModel):
    learner: Snapshot | None = None
    experts: list[Node] = []
    hours: list[int] = []  # of the cases that the learner may still hold
    changes: list[Change] = []


class Fuser(StatefulService[FuserInput]):
    name = "fuser"
    topic = Topic.FUSER

    _learner: Learner[GaussianNetwork]

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state, self._reported = FuserState(), False

    def decode(self, raw: bytes) -> FuserInput:
        return decode_fuser_input(raw)

    def save(self) -> bytes:
        self.state.learner = self._learner.snapshot() if hasattr(self, "_learner") else None
        return self.state.model_dump_json().encode()

    def load(self, saved: bytes) -> None:
        self.state = FuserState.model_validate_json(saved)
        if self.state.learner:
            self._learner = Learner.restore(self.state.learner)

    def handle(self, message: FuserInput) -> Iterator[Estimates]:
        if not self._reported:
            self._start(message.region)
            self._report(message.region)
        match message:
            case Forecast():
                yield self._fuse(message)
            case Cases() if message.settings.fuser:
                self._learn(message)
            case ForgetCases():
                self._learner.forget("photos", np.isin(self.state.hours, message.hours))

    def _fuse(self, forecast: Forecast) -> Estimates:
        if not forecast.settings.fuser:
            return estimates_of(forecast, network.unweighed(forecast.suggestions))
        moves = network.moves_of(self._learner, forecast.suggestions, forecast.around)
        return estimates_of(forecast, moves)

    def _learn(self, cases: Cases) -> None:
        state, settings = self.state, self._learner.settings
        state.hours += [cases.hour] * len(cases.residuals)
        del state.hours[: -settings.memory - settings.update_every]
        if not (update := self._learner.learn(network.table_of(cases, self._learner))):
            return
        time = cases.settings.start_of(cases.hour)
        for source in (*update.entered, *update.left):
            state.changes.append(Change(time=time, source=source, entered=source in update.entered))
            way = "entered" if source in update.entered else "left"
            metrics.BLANKET_CHANGES.labels(cases.region, source, way).inc()
        del state.changes[:-CHANGES_KEPT]
        self._start(cases.region)
        self._report(cases.region)

    def _start(self, region: str) -> None:
        """Afresh, if it has not started or an expert has supplied another network."""
        experts = find_experts_network(self.store, region)
        if not hasattr(self, "_learner") or experts != self.state.experts:
            self._learner = Learner(network.starting_network(experts), TARGET, network.SETTINGS)
            self.state.experts, self.state.hours = experts, []

    def _report(self, region: str) -> None:
        learner = self._learner
        report = FuserReport(
            nodes=[Node.model_validate(vars(node)) for node in learner.network.nodes],
            blanket=learner.blanket,
            weights=network.weights_of(learner),
            updates=learner.updates,
            changes=self.state.changes,
        )
        save_fuser_report(self.store, region, report)
        for source in SOURCES:
            metrics.IN_BLANKET.labels(region, source).set(source in report.blanket)
        self._reported = True
