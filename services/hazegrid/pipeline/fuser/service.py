"""The fuser service's state and message handlers. The package's docstring lists the steps."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.quantiles import narrowing
from hazegrid.domain.sources import PHOTOS, SOURCES, TARGET, Change, Node
from hazegrid.formats import Format
from hazegrid.fusion import Learner, Snapshot
from hazegrid.messages.fuser import (
    Cases,
    ForgetCases,
    FuserInput,
    FuserRelay,
    Prediction,
    StartingNetwork,
    decode_fuser_input,
)
from hazegrid.messages.public import Message
from hazegrid.pipeline.fuser import network
from hazegrid.pipeline.fuser.cameras import apply_cameras
from hazegrid.pipeline.fuser.estimates import messages_of
from hazegrid.pipeline.fuser.report import SourceActivity, report_of
from hazegrid.pipeline.fuser.upgrades import UPGRADES
from hazegrid.runtime.service import GaugeValue, StatefulService
from hazegrid.storage.status import save_fuser_report
from hazegrid.storage.store import Store

CHANGES_KEPT = 100


class FuserState(BaseModel):
    """Everything that the fuser remembers of one region."""

    learner: Snapshot | None = None
    experts: list[Node] = []  # the starting network that an expert gave, if any
    hours: list[int] = []  # the hour of each case that the field `learner` may still hold
    time: datetime | None = None  # of the latest case
    changes: list[Change] = []  # sources that entered or left the Markov blanket, oldest first
    activity: SourceActivity = SourceActivity()


STATE = Format("fuser state", FuserState, UPGRADES)


class Fuser(StatefulService[FuserInput]):
    """Learns how far to trust each source in one region, and publishes each tile's estimates."""

    name = "fuser"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = FuserState()
        self._learner = network.learner_from([])
        self._report_saved = False

    def decode(self, raw: bytes) -> FuserInput:
        return decode_fuser_input(raw)

    def save(self) -> bytes:
        self.state.learner = self._learner.snapshot()
        return STATE.dump(self.state)

    def load(self, saved: bytes) -> None:
        self.state = STATE.load(saved)
        if self.state.learner:
            self._learner = Learner.restore(self.state.learner)

    def is_idle_input(self, message: FuserInput) -> bool:
        if isinstance(message, Prediction):
            return self.state.activity.after(message) == self.state.activity
        return isinstance(message, FuserRelay)

    def report(self) -> Iterator[GaugeValue]:
        """Yields a gauge for each source, which is 1 if it is in the residual's Markov blanket."""
        blanket = self.state.activity.among(self._learner.blanket)
        for source in SOURCES:
            yield metrics.IN_BLANKET, (source,), source in blanket

    def handle(self, message: FuserInput) -> Iterator[Message]:
        state, before = self.state, self._learner.network
        match message:
            case Prediction():
                yield from self._fuse(message)
            case FuserRelay():
                yield message.message
            case Cases() if message.settings.fuser:
                self._learn(message)
            case ForgetCases() if (theirs := np.isin(state.hours, message.hours)).any():
                for source in message.sources:
                    self._learner.forget(source, theirs)
            case StartingNetwork() if message.nodes != state.experts:
                self._learner = network.learner_from(message.nodes)
                state.experts, state.hours = message.nodes, []
        if self._learner.network is not before or not self._report_saved:
            self._note_changes(message.region, before.blanket(TARGET))
            self._save_report(message.region)

    def _fuse(self, prediction: Prediction) -> Iterator[Message]:
        before, self.state.activity = self.state.activity, self.state.activity.after(prediction)
        self._report_saved &= before == self.state.activity
        suggestions, around = prediction.suggestions, prediction.quantile_offsets.astype(np.float32)
        prediction = prediction.model_copy(update={"quantile_offsets": around})
        if prediction.settings.fuser:
            moves = network.moves_of(self._learner, suggestions, around)
        else:
            moves = network.unweighted(suggestions)
        if (gain := prediction.photo_gain) is not None:
            suggested = np.nan_to_num(suggestions[:, PHOTOS])
            around *= narrowing(gain.astype(float), moves[:, PHOTOS], suggested)[:, None]
        apply_cameras(prediction, moves)
        return messages_of(prediction, moves)

    def _learn(self, cases: Cases) -> None:
        state, settings = self.state, self._learner.settings
        state.time = cases.settings.start_of(cases.hour)
        state.hours += [cases.hour] * len(cases.residuals)
        del state.hours[: -settings.memory - settings.update_every]
        self._learner.learn(network.table_of(cases, self._learner))

    def _note_changes(self, region: str, before: list[str]) -> None:
        """Logs in the state and the metrics each source that entered or left the Markov blanket.

        `before` lists the sources that were in the blanket before the latest message.
        """
        state, after = self.state, self._learner.blanket
        for source in state.activity.among(sorted({*before} ^ {*after})) if state.time else ():
            state.changes.append(Change(time=state.time, source=source, entered=source in after))
            way = "entered" if source in after else "left"
            metrics.BLANKET_CHANGES.labels(region, source, way).inc()
        del state.changes[:-CHANGES_KEPT]

    def _save_report(self, region: str) -> None:
        """Stores the network and its weights, for the API to show."""
        report = report_of(self._learner, self.state.activity, self.state.changes)
        save_fuser_report(self.store, region, report)
        self._report_saved = True
