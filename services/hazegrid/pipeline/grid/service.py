"""The service's entry point, which passes each message to the module that deals with it."""

from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Reading, Station
from hazegrid.domain.status import FLAGS, StationStatus
from hazegrid.formats import Format
from hazegrid.geostat.space_time import RANGE_HOURS
from hazegrid.messages.crowd import HourOpened
from hazegrid.messages.grid import (
    EventUpdate,
    Expiry,
    GridInput,
    PhotoEvidence,
    RepairRequest,
    Tick,
    ValidRecords,
    WithdrawPhotos,
    decode_grid_input,
)
from hazegrid.messages.learner import ForgetPhotos
from hazegrid.messages.public import LATE_HOURS, Message, Rejected
from hazegrid.pipeline.grid.clock import set_clock, time_after_batch, time_after_tick
from hazegrid.pipeline.grid.local.photos import LoggedPhoto
from hazegrid.pipeline.grid.muting import apply_record_status, retirements_first
from hazegrid.pipeline.grid.past.backfill import PastLoader
from hazegrid.pipeline.grid.past.repair import handle_repair, repair_when_due
from hazegrid.pipeline.grid.past.requests import handle_request
from hazegrid.pipeline.grid.past.timeline import PastState, Timeline
from hazegrid.pipeline.grid.publishing import publish, publish_dirty
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.series import SeriesWriter
from hazegrid.pipeline.grid.state import GridRecord, GridState, Publication
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.pipeline.grid.upgrades import UPGRADES
from hazegrid.runtime.service import GaugeValue, StatefulService
from hazegrid.storage.photos import erase_photos, save_verdict
from hazegrid.storage.status import save_stations


class GridCheckpoint(BaseModel):
    """All that `grid` checkpoints for one region."""

    live: GridState
    past: PastState


STATE = Format("grid state", GridCheckpoint, UPGRADES)


def read_state(saved: bytes) -> GridCheckpoint:
    """Decodes a checkpoint of any release, and redoes any quality control that is missing."""
    live, newline, past = saved.partition(b"\n")  # release 0.1.0 wrote a line for each
    state = STATE.load(b'{"live":%b,"past":%b}' % (live, past) if newline else saved)
    run_quality_control(state.live, state.live.newest_hour)
    return state


class Grid(StatefulService[GridInput]):
    """Keeps one region's hours in event time, and republishes those whose evidence changes."""

    name = "grid"

    # These are set by the first tick, which comes before a region's first batch.
    _state: GridState
    _timeline: Timeline
    _reported: list[StationStatus] | None = None

    def decode(self, raw: bytes) -> GridInput:
        return decode_grid_input(raw)

    def save(self) -> bytes:
        if not hasattr(self, "_state"):
            return b""
        return STATE.dump(GridCheckpoint(live=self._state, past=self._timeline.past))

    def load(self, saved: bytes) -> None:
        state = read_state(saved)
        self._start(state.live, state.past)

    def _start(self, live: GridState, past: PastState) -> None:
        self._state, self._timeline = live, Timeline(self.store, live, past)
        self._series = SeriesWriter(self.store)

    def can_start_from(self, message: GridInput) -> bool:
        return isinstance(message, Tick)

    def clean_up(self) -> None:
        if hasattr(self, "_state"):
            self._timeline.archive.clean_up(self._state.stations)

    def report(self) -> Iterator[GaugeValue]:
        if hasattr(self, "_state"):
            stations = station_statuses(self._state, self._timeline.past.former_stations)
            if stations != self._reported:
                save_stations(self.store, self._state.region.name, stations)
                self._reported = stations
            self._series.write(self._state)
            flags = [each.flag for each in stations if each.status != "retired"]
            yield metrics.STATIONS, (), len(flags)
            yield metrics.SILENT_STATIONS, (), flags.count("silent")
            yield metrics.FLAGGED_STATIONS, (), sum(f in FLAGS and f != "muted" for f in flags)
            yield metrics.REGION_CLOCK, (), self._state.tick.time.timestamp()

    def handle(self, message: GridInput) -> Iterator[Message]:
        match message:
            case Tick():
                return self._on_tick(message)
            case ValidRecords():
                return self._on_records(message)
            case PhotoEvidence():
                return self._on_photo(message)
            case EventUpdate():
                return self._on_events(message)
            case WithdrawPhotos() | Expiry() if not hasattr(self, "_state"):
                return iter(())  # the checkpoint was removed, so no photo is held
            case Expiry():
                return self._on_expiry(message)
            case WithdrawPhotos():
                return self._on_withdraw_photos(message)
            case RepairRequest():
                return handle_repair(self._timeline, message)
            case _:
                return handle_request(self._timeline, message)

    def _on_tick(self, tick: Tick) -> Iterator[Message]:
        if is_first := not hasattr(self, "_state"):
            self._start(GridState(tick=tick, clock_set_at=tick.time), PastState())
        time = time_after_tick(self._state, tick)
        yield from set_clock(self._timeline, tick.model_copy(update={"time": time}), is_first)
        yield from repair_when_due(self._timeline)

    def _on_expiry(self, expiry: Expiry) -> Iterator[Message]:
        region = self._state.region
        self._state.photos.forget_before((hour := region.hour_of(expiry.time)) - LATE_HOURS)
        yield HourOpened(region=region.name, settings=region, hour=hour)

    def _on_records(self, part: ValidRecords) -> Iterator[Message]:
        """Adds one part of a batch. A live batch's maps and receipt follow its last part."""
        state, timeline = self._state, self._timeline
        if (time := time_after_batch(state, part)) != state.tick.time:
            yield from set_clock(timeline, state.tick.model_copy(update={"time": time}))
        if part.mode != "live":
            yield from PastLoader(timeline, part).run()
            return
        records: list[GridRecord] = [*retirements_first(part.stations), *part.readings]
        records += [*part.weather, *part.traffic, *part.pois]
        first_new = len(state.stations.entries)
        for record in records:
            try:
                if isinstance(record, Reading):
                    timeline.check_not_withdrawn(record)
                changed = state.add(record, part.arrived)
                if isinstance(record, Station):
                    changed |= apply_record_status(state, record, first_new)
            except Refused as refused:
                yield part.receipt.refuse(record.ref, refused)
            else:
                part.receipt.used += changed
                part.receipt.duplicate += not changed
        if former := timeline.past.former_stations:
            named = (each.station_id for each in records if isinstance(each, Station | Reading))
            current = {state.stations.numbers.get(station_id) for station_id in named}
            former[:] = [number for number in former if number not in current]
        if receipt := state.merge_receipt(part.receipt, part.last_part):
            yield from publish_dirty(state, may_retract=any(each.status for each in part.stations))
            yield receipt

    def _on_photo(self, photo: PhotoEvidence) -> Iterator[Message]:
        """Adds a photo's estimate, if it has one, to the map, and sends on the photo's verdict.

        The verdict is also stored, unless the photo is a repeat or has been erased.
        """
        state, verdict = self._state, photo.verdict
        if photo.estimate and verdict.cell is not None and verdict.hour is not None:
            logged = LoggedPhoto(cell=verdict.cell, device=photo.device, **dict(photo.estimate))
            if verdict.hour < state.oldest_hour:  # the hour changed while it was on its way here
                verdict.code, verdict.reason = "too-old", "The photo is too old. Take a new one."
            elif not state.photos.add(verdict.hour, logged):
                verdict.code, verdict.reason = "limit", "This place has enough photos this hour."
            else:
                yield from publish(state, verdict.hour, verdict.hour + RANGE_HOURS)
                verdict.revision = state.published.get(
                    verdict.hour, Publication(revision=1)
                ).revision
        if verdict.code == "erased":
            erase_photos(self.store, verdict.photo)
        elif not photo.repeat:
            if (code := verdict.code) and (reason := verdict.reason):
                yield Rejected(region=photo.region, batch=photo.id, code=code, reason=reason)
            save_verdict(self.store, verdict)
        yield verdict

    def _on_events(self, update: EventUpdate) -> Iterator[Message]:
        state, oldest = self._state, self._state.oldest_hour
        if hours := [e.hour for e in update.events if e.hour >= oldest and state.events.add(e)]:
            yield from publish(state, min(hours), max(hours) + RANGE_HOURS)
        if update.receipt and (receipt := state.merge_receipt(update.receipt, update.last_part)):
            yield receipt

    def _on_withdraw_photos(self, request: WithdrawPhotos) -> Iterator[Message]:
        if request.erase:
            # This also erases the verdicts of photos that were on their way from `crowd`.
            erase_photos(self.store, request.device)
        affected = {hour + age for hour in request.hours for age in range(RANGE_HOURS + 1)}
        yield ForgetPhotos(region=request.region, hours=sorted(affected))
        if (first := self._state.photos.withdraw(request.device)) is not None:
            yield from publish(self._state, max(first, self._state.oldest_hour))
