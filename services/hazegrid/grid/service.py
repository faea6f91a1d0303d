"""Keeps a region's hours in event time, and reissues each one whose evidence has changed."""

from collections.abc import Iterator

from hazegrid.domain.arrays import to_log
from hazegrid.domain.faults import Refused
from hazegrid.domain.internal import (
    MOST_REFUSALS_QUOTED,
    Clock,
    GridInput,
    Observations,
    Receipt,
    Tick,
    decode_grid_input,
)
from hazegrid.domain.messages import LATE_HOURS, Message, Refusal, Rejected, Topic
from hazegrid.domain.records import Reading, Station, Weather
from hazegrid.grid import kriging
from hazegrid.grid.outlook import Outlook
from hazegrid.grid.readings import HOURS_KEPT
from hazegrid.grid.samples import samples_of
from hazegrid.grid.state import GridState, Issue
from hazegrid.grid.tiles import tiles_of
from hazegrid.runtime.service import StatefulService

SETTLED_HOURS = 3  # by now an hour's readings are mostly in
SCORING_HOURS = 2  # neighbouring hours say much the same of a variogram
OUTLOOK_HOURS = 6  # between refits


class Grid(StatefulService[GridInput]):
    name = "grid"
    topic = Topic.GRID

    _state: GridState  # from the first tick, which precedes a region's first batch

    def decode(self, raw: bytes) -> GridInput:
        return decode_grid_input(raw)

    def save(self) -> bytes:
        return self._state.model_dump_json().encode() if hasattr(self, "_state") else b""

    def load(self, saved: bytes) -> None:
        self._state = GridState.model_validate_json(saved)

    def handle(self, message: GridInput) -> Iterator[Message]:
        return self._on_tick(message) if isinstance(message, Tick) else self._on_batch(message)

    def _on_tick(self, tick: Tick) -> Iterator[Message]:
        if not hasattr(self, "_state"):
            self._state = GridState(tick=tick)
        state = self._state
        was_open, was_live = state.open_hour, state.tick.live
        state.tick = tick.model_copy(update={"time": max(tick.time, state.tick.time)})
        if state.open_hour > was_open and state.open_hour % SCORING_HOURS == 0:
            self._score_variograms(state.open_hour - SETTLED_HOURS)
        if state.open_hour > was_open or tick.live != was_live:
            yield from self._reissue(max(was_open, state.open_hour - LATE_HOURS))
            state.forget_old()
        elif tick.live:
            return  # the learner has no use for minutes
        yield Clock(region=tick.region, tick=tick.id, hour=state.open_hour)

    def _on_batch(self, part: Observations) -> Iterator[Message]:
        state = self._state
        receipt = state.receipts.pop(part.batch, Receipt(region=part.region, batch=part.batch))
        receipt.refused += part.refused
        receipt.refusals += part.refusals
        records: list[Station | Reading | Weather] = [*part.stations, *part.readings, *part.weather]
        for record in records:
            try:
                changed = state.add(record)
            except Refused as refused:
                refusal = Refusal(record=record.ref, code=refused.code, reason=refused.reason)
                receipt.refused += 1
                receipt.refusals.append(refusal)
                yield Rejected(region=part.region, batch=part.batch, **dict(refusal))
            else:
                receipt.used += changed
                receipt.duplicate += not changed
        del receipt.refusals[MOST_REFUSALS_QUOTED:]
        if not part.last_part:
            state.receipts[part.batch] = receipt
            return
        touched, state.touched = sorted(state.touched), []
        for hour in touched:
            state.readings.average(hour)
        if touched:
            yield from self._reissue(touched[0])
        yield receipt

    def _reissue(self, first: int) -> Iterator[Message]:
        """Later hours lean on earlier ones, so every hour from the first one on is looked at."""
        state = self._state
        variograms = kriging.choose(state.variogram_scores)
        for hour in range(first, state.open_hour + state.tick.live):
            if not (evidence := state.evidence(hour)):
                continue
            last = state.issues.get(hour, Issue())
            fingerprint, provisional = evidence.fingerprint(), hour == state.open_hour
            if (fingerprint, provisional) == (last.evidence, last.provisional):
                continue
            revision = last.revision + 1
            state.issues[hour] = Issue(
                revision=revision, evidence=fingerprint, provisional=provisional
            )
            if not provisional and (rows := samples_of(state.region, hour, evidence, variograms)):
                yield rows
            outlook = self._outlook(hour - int(evidence.field.age.min()))
            yield from tiles_of(state.tick, hour, revision, evidence, variograms, outlook)

    def _score_variograms(self, hour: int) -> None:
        state = self._state
        if (evidence := state.evidence(hour)) and not evidence.field.age.all():
            fresh = evidence.field.only(evidence.field.age == 0)
            state.variogram_scores = kriging.rescore(state.variogram_scores, fresh.known)

    def _outlook(self, newest: int) -> Outlook:
        """Refitted every few hours, and every hour while the record is under a day long."""
        state = self._state
        basis = (newest // OUTLOOK_HOURS, min(len(state.readings.means), 24))
        if state.outlook is None or basis != state.outlook_basis:
            hours = range(newest - HOURS_KEPT, newest + 1)
            table = state.readings.table(hours, len(state.stations.entries), state.open_hour)
            state.outlook, state.outlook_basis = Outlook.of(to_log(table[:, :, 0])), basis
        return state.outlook
