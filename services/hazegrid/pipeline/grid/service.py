"""Keeps a region's hours in event time, and reissues each one whose evidence has changed."""

from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Reading, Station
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.domain.status import FLAGS, StationStatus
from hazegrid.formats import Format
from hazegrid.messages.crowd import HourOpened
from hazegrid.messages.grid import (
    EventUpdate,
    Expiry,
    GridInput,
    ListReadings,
    ListStations,
    PhotoEvidence,
    RepairRequest,
    SetStatus,
    Tick,
    ValidRecords,
    WithdrawPhotos,
    WithdrawReadings,
    decode_grid_input,
)
from hazegrid.messages.learner import ForgetPhotos, TickProcessed
from hazegrid.messages.public import LATE_HOURS, Message, Rejected
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.grid import clock
from hazegrid.pipeline.grid.issuing import reissue, settled_samples
from hazegrid.pipeline.grid.muting import obey, retirements_first, take_listed
from hazegrid.pipeline.grid.past.loading import Loading
from hazegrid.pipeline.grid.past.mending import mend, mend_when_due
from hazegrid.pipeline.grid.past.requests import answer_to
from hazegrid.pipeline.grid.past.timeline import PastState, Timeline, estimates_of
from hazegrid.pipeline.grid.review.hindsight import HINDSIGHT_HOURS
from hazegrid.pipeline.grid.series import SeriesWriter
from hazegrid.pipeline.grid.state import GridState, Issue, Observed
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.pipeline.grid.street.photos import Shot
from hazegrid.pipeline.grid.street.voices import REACH_HOURS
from hazegrid.pipeline.grid.upgrades import UPGRADES
from hazegrid.runtime.service import Measured, StatefulService
from hazegrid.storage.photos import erase_photos, save_verdict
from hazegrid.storage.status import save_stations


class Saved(BaseModel):
    live: GridState
    past: PastState


STATE = Format("grid state", Saved, UPGRADES)


def read_state(saved: bytes) -> Saved:
    live, newline, past = saved.partition(b"\n")  # release 0.1.0 wrote a line for each
    state = STATE.load(b'{"live":%b,"past":%b}' % (live, past) if newline else saved)
    state.live.review()
    return state


class Grid(StatefulService[GridInput]):
    name = "grid"
    topic = Topic.GRID

    _state: GridState  # from the first tick, which precedes a region's first batch
    _timeline: Timeline
    _reported: list[StationStatus] | None = None

    def decode(self, raw: bytes) -> GridInput:
        return decode_grid_input(raw)

    def save(self) -> bytes:
        if not hasattr(self, "_state"):
            return b""
        return STATE.dump(Saved(live=self._state, past=self._timeline.past))

    def load(self, saved: bytes) -> None:
        state = read_state(saved)
        self._start(state.live, state.past)

    def _start(self, live: GridState, past: PastState) -> None:
        self._state, self._timeline = live, Timeline(self.store, live, past)
        self._series = SeriesWriter(self.store)

    def can_start_from(self, message: GridInput) -> bool:
        return isinstance(message, Tick)

    def tidy(self) -> None:
        if hasattr(self, "_state"):
            self._timeline.archive.tidy(self._state.stations)

    def report(self) -> Iterator[Measured]:
        if hasattr(self, "_state"):
            stations = station_statuses(self._state, self._timeline.past.former_stations)
            if stations != self._reported:
                save_stations(self.store, self._state.region.name, stations)
                self._reported = stations
            self._series.write(self._state)
            stations = [each for each in stations if each.status != "retired"]
            yield metrics.STATIONS, (), len(stations)
            yield metrics.SILENT_STATIONS, (), sum(each.flag == "silent" for each in stations)
            faulty = sum(each.flag in FLAGS and each.flag != "muted" for each in stations)
            yield metrics.FLAGGED_STATIONS, (), faulty
            yield metrics.REGION_CLOCK, (), self._state.tick.time.timestamp()

    def handle(self, message: GridInput) -> Iterator[Message]:
        match message:
            case Tick():
                return self._on_tick(message)
            case ValidRecords():
                return self._on_observations(message)
            case PhotoEvidence():
                return self._on_photo(message)
            case EventUpdate():
                return self._on_tally(message)
            case WithdrawPhotos() | Expiry() if not hasattr(self, "_state"):
                return iter(())  # its checkpoint was removed, so it holds no photo
            case Expiry():
                return self._on_expiry(message)
            case WithdrawPhotos():
                return self._on_withdrawal(message)
            case ListReadings() | ListStations() | WithdrawReadings():
                return answer_to(self._timeline, message)
            case SetStatus():
                return self._on_status(message)
            case RepairRequest():
                return mend(self._timeline, message)

    def _on_tick(self, tick: Tick) -> Iterator[Message]:
        if is_first := not hasattr(self, "_state"):
            self._start(GridState(tick=tick, clock_set_at=tick.time), PastState())
        time = clock.time_after_tick(self._state, tick)
        yield from self._set_clock(tick.model_copy(update={"time": time}), is_first)
        yield from mend_when_due(self._timeline)

    def _set_clock(self, tick: Tick, turned: bool = False) -> Iterator[Message]:
        state = self._state
        if tick.time < state.tick.time:
            clock.set_back(self._timeline, tick)
            turned = True
        was_open, was_live, state.tick = state.open_hour, state.tick.live, tick
        clock.take_up_archived(self._timeline, was_open + 1)
        turned |= state.open_hour > was_open or tick.live != was_live
        oldest, first = state.oldest_hour, state.unsettled_from
        if turned:
            first = was_open if first is None else min(first, was_open)
        if first is not None:
            # After a long stop, close the hours that had data and skip those that had none.
            yield from reissue(state, first, min(was_open + 1, oldest - 1))
            yield from reissue(state, max(first, oldest))
            state.unsettled_from = None
        if turned:
            yield from settled_samples(state)
            self._timeline.retire(since=was_open - LATE_HOURS)
            state.forget_old()
        elif tick.live:
            return  # no other service has a use for minutes
        opened = state.region.start_of(state.open_hour)
        yield HourOpened(region=tick.region, settings=tick.settings, hour=state.open_hour)
        yield TickProcessed(region=tick.region, tick=tick.id, hour=state.open_hour, time=opened)

    def _on_expiry(self, expiry: Expiry) -> Iterator[Message]:
        region = self._state.region
        self._state.photos.forget_before((hour := region.hour_of(expiry.time)) - LATE_HOURS)
        yield HourOpened(region=region.name, settings=region, hour=hour)

    def _on_observations(self, part: ValidRecords) -> Iterator[Message]:
        if (time := clock.time_after_batch(self._state, part)) != self._state.tick.time:
            yield from self._set_clock(self._state.tick.model_copy(update={"time": time}))
        if part.mode == "live":
            yield from self._on_batch(part)
        else:
            yield from Loading(self._timeline, part).run()

    def _on_batch(self, part: ValidRecords) -> Iterator[Message]:
        state = self._state
        records: list[Observed] = [*retirements_first(part.stations), *part.readings]
        records += [*part.weather, *part.traffic, *part.pois]
        known = len(state.stations.entries)
        for record in records:
            try:
                if isinstance(record, Reading):
                    self._timeline.check_wanted(record)
                changed = state.add(record, part.arrived)
                if isinstance(record, Station):
                    changed |= take_listed(state, record, known)
            except Refused as refused:
                yield part.receipt.refuse(record.ref, refused)
            else:
                part.receipt.used += changed
                part.receipt.duplicate += not changed
        if former := self._timeline.past.former_stations:
            named: list[Station | Reading] = [*part.stations, *part.readings]
            current = {state.stations.numbers.get(each.station_id) for each in named}
            former[:] = [number for number in former if number not in current]
        if not (receipt := state.whole_receipt(part.receipt, part.last_part)):
            return
        yield from self._reissue_touched(any(each.status for each in part.stations))
        yield receipt

    def _on_status(self, request: SetStatus) -> Iterator[Message]:
        answer = obey(self._state, request)
        yield from self._reissue_touched(may_empty=True)
        yield answer

    def _reissue_touched(self, may_empty: bool) -> Iterator[Message]:
        """A change of status may take away all that a map was made from."""
        state = self._state
        touched, state.touched = sorted(state.touched), []
        for hour in touched:
            state.readings.average(hour)
        if touched:
            # Quiet hours in between wait for the next tick, or a backlog would cost its square.
            recent = max(touched[0], state.open_hour - STALE_AFTER_HOURS)
            for hour in (hour for hour in touched if hour < recent):
                yield from reissue(state, hour, hour)
                state.unsettled_from = min(hour, state.unsettled_from or hour)
            yield from reissue(state, recent)
            if doubted := state.doubted_hours(range(touched[0] - HINDSIGHT_HOURS, recent)):
                state.unsettled_from = min(doubted[0], state.unsettled_from or doubted[0])
            for hour in range(touched[0], state.newest_hour + 1) if may_empty else ():
                if state.evidence(hour):
                    break
                yield from estimates_of(state, hour)

    def _on_photo(self, photo: PhotoEvidence) -> Iterator[Message]:
        state, verdict = self._state, photo.verdict
        if photo.glimpse and verdict.cell is not None and verdict.hour is not None:
            shot = Shot(cell=verdict.cell, device=photo.device, **dict(photo.glimpse))
            if verdict.hour < state.oldest_hour:  # the hour turned on its way here
                verdict.code, verdict.reason = "too-old", "The photo is too old. Take a new one."
            elif not state.photos.add(verdict.hour, shot):
                verdict.code, verdict.reason = "limit", "This place has enough photos this hour."
            else:
                yield from reissue(state, verdict.hour, verdict.hour + REACH_HOURS)
                verdict.revision = state.issues.get(verdict.hour, Issue(revision=1)).revision
        if verdict.code == "erased":
            erase_photos(self.store, verdict.photo)
        elif not photo.repeat:
            if verdict.code and verdict.reason:
                code, reason = verdict.code, verdict.reason
                yield Rejected(region=photo.region, batch=photo.id, code=code, reason=reason)
            save_verdict(self.store, verdict)
        yield verdict

    def _on_tally(self, tallied: EventUpdate) -> Iterator[Message]:
        state, oldest = self._state, self._state.oldest_hour
        if hours := [s.hour for s in tallied.signs if s.hour >= oldest and state.events.add(s)]:
            yield from reissue(state, min(hours), max(hours) + REACH_HOURS)
        if tallied.receipt and (receipt := state.whole_receipt(tallied.receipt, tallied.last_part)):
            yield receipt

    def _on_withdrawal(self, withdrawal: WithdrawPhotos) -> Iterator[Message]:
        state = self._state
        if withdrawal.erase:  # with the verdicts of any photos that were between the two services
            erase_photos(self.store, withdrawal.device)
        reached = {hour + age for hour in withdrawal.hours for age in range(REACH_HOURS + 1)}
        yield ForgetPhotos(region=withdrawal.region, hours=sorted(reached))
        if (first := state.photos.withdraw(withdrawal.device)) is not None:
            yield from reissue(state, max(first, state.oldest_hour))
