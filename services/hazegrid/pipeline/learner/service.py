"""Algorithm 1: learn from each label, and swap in a rebuilt forest every day."""

from collections.abc import Iterator

import numpy as np

from hazegrid import metrics
from hazegrid.domain.past import Remaining
from hazegrid.domain.sources import SOURCES
from hazegrid.domain.status import TrackRecord
from hazegrid.forest import Forest
from hazegrid.messages.fuser import ForgetCases
from hazegrid.messages.learner import (
    CellFeatures,
    ForgetPhotos,
    HourWithoutEvidence,
    LearnerInput,
    Rebuilt,
    RepairStepDone,
    Samples,
    TickProcessed,
    decode_learner_input,
)
from hazegrid.messages.progress import CaughtUp, OperatorReply
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.learner import rebuilds
from hazegrid.pipeline.learner.alignment import align_features
from hazegrid.pipeline.learner.calibration import Calibration
from hazegrid.pipeline.learner.forecasts import blank_forecasts, cases_of, forecast_of
from hazegrid.pipeline.learner.predictor import Predictor
from hazegrid.pipeline.learner.rebuilds import LEAST_ROWS, REBUILD_HOURS
from hazegrid.pipeline.learner.state import STATE, LearnerState, Repairs
from hazegrid.runtime.service import Measured, StatefulService
from hazegrid.storage.status import save_track_record
from hazegrid.storage.store import Store


class Learner(StatefulService[LearnerInput]):
    name = "learner"
    topic = Topic.LEARNER

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = LearnerState()
        self.forest: Forest | None = None
        self._reported: TrackRecord | None = None

    def decode(self, raw: bytes) -> LearnerInput:
        return decode_learner_input(raw)

    def save(self) -> bytes:
        snapshot = self.forest.snapshot() if self.forest else b""
        return STATE.dump(self.state) + b"\n" + snapshot

    def load(self, saved: bytes) -> None:
        state, _, snapshot = saved.partition(b"\n")
        self.state = STATE.load(state)
        self.forest = Forest.restore(snapshot) if snapshot else None
        if align_features(self.state):
            self.forest = None

    def tidy(self) -> None:
        if clock := self.state.clock:
            rebuilds.delete_outgrown(self.store, clock.region, self.state.requests)

    def report(self) -> Iterator[Measured]:
        state = self.state
        if not (clock := state.clock):
            return
        scorecard = state.scorecard.until(clock.time)
        record = TrackRecord(
            model_version=state.model_version,
            in_use_since=state.in_use_since,
            last_rebuild=state.last_rebuild,
            out_of_bag_error=self.forest.error if self.forest else None,
            week=scorecard.week,
            days=scorecard.days,
        )
        if record != self._reported:
            save_track_record(self.store, clock.region, record)
            self._reported = record
        if record.in_use_since:
            yield metrics.MODEL_AGE, (), (clock.time - record.in_use_since).total_seconds()
        if record.out_of_bag_error is not None:
            yield metrics.OUT_OF_BAG_ERROR, (), record.out_of_bag_error
        if week := record.week:
            yield metrics.HELD_OUT_ERROR, ("forest",), week.error
            if week.interpolation_error is not None:
                yield metrics.HELD_OUT_ERROR, ("interpolation",), week.interpolation_error
            yield metrics.HELD_OUT_INSIDE, (), week.inside

    def handle(self, message: LearnerInput) -> Iterator[Message]:
        state = self.state
        match message:
            case Samples() if message.past:
                self._replace(message.hour, message)
            case Samples():
                self._learn(message)
            case CellFeatures():
                state.estimated = True
                prediction, validated = self._predictor.cells(message), state.calibration.validated
                yield forecast_of(message, prediction, state.model_version, validated)
            case HourWithoutEvidence():
                yield from blank_forecasts(message)
            case RepairStepDone():
                yield from self._mend(message)
            case ForgetPhotos():
                state.book.forget_photos(message.hours)
                state.cases.forget_photos(message.hours)
                yield ForgetCases(region=message.region, hours=message.hours)
            case TickProcessed():
                state.clock = message
                if state.next_rebuild:  # the clock may have been set back
                    state.next_rebuild = min(state.next_rebuild, message.hour + REBUILD_HOURS)
                yield from self._forget_replaced(message.region)
                yield from state.cases.settled(message.hour)
                yield from rebuilds.ask_if_due(state, self.store, message)
            case Rebuilt():
                self.forest = rebuilds.swap(state, self.store, self.forest, message)
        if isinstance(message, TickProcessed | Rebuilt) and state.clock:
            tick, hour = state.clock.tick, state.clock.hour
            yield CaughtUp(
                region=message.region,
                tick=tick,
                hour=hour,
                rebuilding=bool(state.pending),
                estimated=state.estimated,
            )

    def _learn(self, samples: Samples) -> None:
        """A station-hour trains the forest once. A correction waits for the next rebuild."""
        features, left = self._predictor.labels(samples)
        biases = self.state.book.biases_of(samples)
        self.state.cases.revise(samples, biases)
        labelled, new = self.state.book.add(samples, features, left, biases)
        if not new.any():
            return
        if self.state.pending:
            self.state.pending.labels_since.append(labelled.only(new))
        if not self.forest:
            return
        shares = self.forest.learn(labelled.only(new).rows)
        scored = ~samples.thinned[new] & np.isfinite(shares[:, 0])
        if scored.any():
            rows, shares = np.flatnonzero(new)[scored], shares[scored]
            told = samples.only(rows)
            quantiles = self._predictor.calibrated(shares, told.nearest_km)
            self.state.scorecard.add(told, quantiles + features[rows, -2:-1])
            cases = cases_of(told, quantiles, features[rows, -2:], biases[rows])
            self.state.cases.waiting.append(cases)
            self._predictor.calibrate(shares, left[rows], biases[rows], samples.stations[rows])

    def _replace(self, hour: int, samples: Samples | None) -> None:
        """Only a rebuild learns from these, so the live record and calibration are left alone."""
        state, repairs = self.state, self.state.repairs
        if hour in state.book.pages:
            repairs.untrained = repairs.tainted = True
            repairs.replaced.append(hour)
            state.cases.forget(hour)
        if samples:
            repairs.untrained = True
            features, left = self._predictor.labels(samples)
            state.book.add(samples, features, left, state.book.biases_of(samples))
        else:
            state.book.pages.pop(hour, None)

    def _forget_replaced(self, region: str) -> Iterator[ForgetCases]:
        if replaced := self.state.repairs.replaced:
            self.state.repairs.replaced = []
            yield ForgetCases(region=region, hours=replaced, sources=[*SOURCES])

    def _mend(self, step: RepairStepDone) -> Iterator[Message]:
        state, repairs = self.state, self.state.repairs
        for hour in step.emptied:
            self._replace(hour, None)
        yield from self._forget_replaced(step.region)
        failure, repairs.failure = repairs.failure, None
        if repairs.untrained:
            state.book.forget_old()
        if repairs.untrained and not (step.to_sample or failure) and state.clock:
            if state.book.row_count >= LEAST_ROWS:
                yield rebuilds.ask(state, self.store, state.clock)
            else:
                self._do_without_a_rebuild()
        retraining = bool(state.pending and state.pending.awaited)
        yield OperatorReply(
            region=step.region,
            request=step.request,
            remaining=Remaining(**dict(step), retraining=retraining, failure=failure),
            retrained=None if step.to_sample or retraining or failure else step.changes,
            issued=step.issued,
        )

    def _do_without_a_rebuild(self) -> None:
        """Too few rows are left, so a tainted forest gives way to interpolation."""
        state = self.state
        state.book.relabel()
        if state.repairs.tainted:
            self.forest = state.pending = state.in_use_since = None
            state.model_version, state.calibration = 0, Calibration()
        state.repairs = Repairs()

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.forest, self.state.calibration, self.state.experience)
