"""The service's entry point, which passes each message to the module that deals with it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from hazegrid import metrics
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Station
from hazegrid.domain.status import StationStatus
from hazegrid.geostat.space_time import RANGE_HOURS
from hazegrid.messages.crowd import HourOpened
from hazegrid.messages.grid import (
    EventUpdate,
    Expiry,
    GridInput,
    ListReadings,
    ListStations,
    PhotoEvidence,
    RecheckAlerts,
    RepairRequest,
    Tick,
    ValidReading,
    ValidRecords,
    WithdrawPhotos,
    decode_grid_input,
)
from hazegrid.messages.learner import ForgetPhotos
from hazegrid.messages.public import LATE_HOURS, Message, Rejected
from hazegrid.pipeline.grid.checkpoint import CheckpointFiles
from hazegrid.pipeline.grid.clock import (
    only_passes_minutes,
    set_clock,
    time_after_batch,
    time_after_tick,
)
from hazegrid.pipeline.grid.forecasts import forecast_when_due
from hazegrid.pipeline.grid.local.cameras import LoggedCamera
from hazegrid.pipeline.grid.local.photos import LoggedPhoto
from hazegrid.pipeline.grid.muting import apply_record_status, retirements_first
from hazegrid.pipeline.grid.past.backfill import PastLoader
from hazegrid.pipeline.grid.past.repair import handle_repair, has_work, repair_when_due
from hazegrid.pipeline.grid.past.requests import handle_request
from hazegrid.pipeline.grid.past.timeline import PastState, Timeline
from hazegrid.pipeline.grid.publishing import (
    publish,
    publish_batch,
    publish_dirty,
    publish_or_retract,
)
from hazegrid.pipeline.grid.records.weather_forecasts import check_times
from hazegrid.pipeline.grid.series import SeriesWriter
from hazegrid.pipeline.grid.state import GridRecord, GridState, Publication
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.pipeline.grid.troubles import station_troubles
from hazegrid.runtime.service import GaugeValue, StatefulService
from hazegrid.storage.photos import erase_photos, save_verdict
from hazegrid.storage.status import save_stations
from hazegrid.storage.store import Store


class Grid(StatefulService[GridInput]):
    """Keeps one region's hours in event time, and republishes those whose evidence changes."""

    name = "grid"

    # These are set by the first tick, which comes before a region's first batch.
    _state: GridState
    _timeline: Timeline

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._files = CheckpointFiles(store)
        self._reported: list[StationStatus] | None = None
        self._report_is_stale = True
        self._has_ticked = False

    def decode(self, raw: bytes) -> GridInput:
        return decode_grid_input(raw)

    def save(self) -> bytes:
        if not hasattr(self, "_state"):
            return b""
        return self._files.save(self._state, self._timeline.past)

    def load(self, saved: bytes) -> None:
        state = self._files.load(saved)
        self._start(state.live, state.past)

    def _start(self, live: GridState, past: PastState) -> None:
        self._state, self._timeline = live, Timeline(self.store, live, past)
        self._series = SeriesWriter(self.store)

    def can_start_from(self, message: GridInput) -> bool:
        return isinstance(message, Tick)

    def is_idle_input(self, message: GridInput) -> bool:
        if not (isinstance(message, Tick) and hasattr(self, "_state")):
            return False
        return only_passes_minutes(self._state, message) and not has_work(self._timeline.past)

    def clean_up(self) -> None:
        if hasattr(self, "_state"):
            self._timeline.archive.clean_up(self._state.stations)
            self._files.clean_up(self._state)
            self._state.readings.compress_before(self._state.open_hour)

    def report(self) -> Iterator[GaugeValue]:
        if not hasattr(self, "_state"):
            return
        yield metrics.REGION_CLOCK, (), self._state.tick.time.timestamp()
        if not self._report_is_stale or self._state.waiting_records:
            return
        stations = station_statuses(self._state, self._timeline.past.former_stations)
        if stations != self._reported:
            save_stations(self.store, self._state.region.name, stations)
            self._reported = stations
        self._series.write(self._state)
        self._report_is_stale = False
        counts = Counter(each.condition for each in stations)
        yield metrics.STATIONS, (), counts.total() - counts["retired"]
        yield metrics.SILENT_STATIONS, (), counts["silent"]
        yield metrics.FLAGGED_STATIONS, (), counts["flagged"]

    def handle(self, message: GridInput) -> Iterator[Message]:
        only_reads = isinstance(message, ListReadings | ListStations)
        self._report_is_stale |= not (only_reads or self.is_idle_input(message))
        match message:
            case Tick():
                return self._on_tick(message)
            case ValidRecords():
                return self._on_records(message)
            case PhotoEvidence():
                return self._on_photo(message)
            case EventUpdate():
                return self._on_events(message)
            case WithdrawPhotos() | Expiry() | RecheckAlerts() if not hasattr(self, "_state"):
                return iter(())  # the checkpoint was removed, so no photo is held
            case Expiry():
                return self._on_expiry(message)
            case RecheckAlerts():
                return self._on_recheck()
            case WithdrawPhotos():
                return self._on_withdraw_photos(message)
            case RepairRequest():
                return chain(self._publish_waiting(), handle_repair(self._timeline, message))
            case _:
                return chain(self._publish_waiting(), handle_request(self._timeline, message))

    def _publish_waiting(self) -> Iterator[Message]:
        """Puts on the map any records that `publish_batch` has left for later."""
        if self._state.waiting_records:
            yield from publish_dirty(self._state, may_retract=False)

    def _on_tick(self, tick: Tick) -> Iterator[Message]:
        if is_first := not hasattr(self, "_state"):
            self._start(GridState(tick=tick, clock_set_at=tick.time), PastState())
        yield from self._publish_waiting()
        self._state.work_since_tick, self._has_ticked = 0, True
        time = time_after_tick(self._state, tick)
        yield from set_clock(self._timeline, tick.model_copy(update={"time": time}), is_first)
        yield from repair_when_due(self._timeline)

    def _on_recheck(self) -> Iterator[Message]:
        """Sends the newest map, forecast and stations again, as those prompt the checks of alerts.

        `api` reads only the public inference topic, which can carry nothing but maps.
        """
        state = self._state
        yield from self._publish_waiting()
        if hours := [hour for hour in state.published if hour <= state.newest_hour]:
            state.published[max(hours)].fingerprint = ""
            yield from publish_or_retract(state, max(hours))
        yield from forecast_when_due(state, anyway=True)
        yield from station_troubles(state, self._timeline.past.former_stations)

    def _on_expiry(self, expiry: Expiry) -> Iterator[Message]:
        region = self._state.region
        self._state.photos.forget_before((hour := region.hour_of(expiry.time)) - LATE_HOURS)
        yield HourOpened(region=region.name, settings=region, hour=hour)

    def _on_records(self, part: ValidRecords) -> Iterator[Message]:
        """Adds one part of a batch. A live batch's maps and receipt follow its last part."""
        state, timeline = self._state, self._timeline
        if (time := time_after_batch(state, part)) != state.tick.time:
            yield from set_clock(timeline, state.tick.model_copy(update={"time": time}))
        yield from self._add_weather_forecasts(part)
        if part.mode != "live":
            yield from self._publish_waiting()
            yield from PastLoader(timeline, part, self._arrival_time(part)).run()
            return
        records: list[GridRecord] = [*retirements_first(part.stations), *part.readings]
        records += [*part.weather, *part.traffic, *part.pois]
        first_new, used, taken = len(state.stations.entries), 0, 0
        add = state.record_logger(self._arrival_time(part))
        for record in records:
            try:
                if isinstance(record, ValidReading):
                    timeline.check_not_withdrawn(record)
                changed = add(record)
                if type(record) is Station:
                    changed |= apply_record_status(state, record, first_new)
            except Refused as refused:
                yield part.receipt.refuse(record.ref, refused)
            else:
                used, taken = used + changed, taken + 1
        part.receipt.used += used
        part.receipt.duplicate += taken - used
        if former := timeline.past.former_stations:
            named = [each.station_id for each in part.stations] + [
                r.station_id for r in part.readings
            ]
            current = {*map(state.stations.numbers.get, named)}
            former[:] = [number for number in former if number not in current]
        if receipt := state.merge_receipt(part.receipt, part.last_part):
            if any(each.status for each in part.stations):
                yield from publish_dirty(state, may_retract=True)
            else:
                yield from publish_batch(state, receipt.used)
            yield receipt

    def _add_weather_forecasts(self, part: ValidRecords) -> Iterator[Rejected]:
        """Logs a batch's weather forecasts, which revise no map, and yields the refusals."""
        state, accepted = self._state, []
        now = max(state.tick.time, self._arrival_time(part) or state.tick.time)
        for each in part.weather_forecasts:
            try:
                check_times(each, state.region, now)
                accepted.append(each)
            except Refused as refused:
                yield part.receipt.refuse(each.ref, refused)
        used = state.weather_forecasts.add(accepted, state.region)
        part.receipt.used += used
        part.receipt.duplicate += len(accepted) - used
        state.forecast_is_outdated |= bool(used)
        if used and part.mode != "live":
            state.discard_regional_model()

    def _arrival_time(self, part: ValidRecords) -> datetime | None:
        """Returns when records may have arrived, if that could be later than the region's clock.

        Ticks within an hour are not checkpointed. Until the first tick after loading, the time may
        therefore be as late as the end of the clock's hour.
        """
        state = self._state
        if self._has_ticked or not state.tick.live:
            return part.arrived
        end_of_hour = state.region.start_of(state.open_hour + 1)
        return max(part.arrived or end_of_hour, end_of_hour)

    def _on_photo(self, photo: PhotoEvidence) -> Iterator[Message]:
        """Adds a photo's or a camera's estimate, if any, to the map, and sends on the verdict.

        The verdict is also stored, unless the photo is a repeat or has been erased.
        """
        state, verdict = self._state, photo.verdict
        if (
            (photo.estimate or photo.camera)
            and verdict.cell is not None
            and verdict.hour is not None
        ):
            if verdict.hour < state.oldest_hour:  # the hour changed while it was on its way here
                verdict.code, verdict.reason = "too-old", "The photo is too old. Take a new one."
            elif not self._log_estimate(photo, verdict.hour, verdict.cell):
                verdict.code, verdict.reason = "limit", "This place has enough photos this hour."
            else:
                yield from publish(state, verdict.hour, verdict.hour + RANGE_HOURS)
                verdict.revision = state.published.get(
                    verdict.hour, Publication(revision=1)
                ).revision
        if (hour := photo.faulty_in) is not None and hour >= state.oldest_hour:
            state.cameras.add_fault(hour, photo.device)
            yield from publish(state, hour, hour + 1)
        if verdict.code == "erased":
            erase_photos(self.store, verdict.photo)
        elif not photo.repeat:
            if (code := verdict.code) and (reason := verdict.reason):
                yield Rejected(region=photo.region, batch=photo.id, code=code, reason=reason)
            save_verdict(self.store, verdict)
        yield verdict

    def _log_estimate(self, photo: PhotoEvidence, hour: int, cell: int) -> bool:
        """Stores a photo's or a camera's estimate. Returns False if there is no room for it."""
        if photo.camera:
            self._state.cameras.add(
                hour, photo.device, LoggedCamera(cell=cell, **dict(photo.camera))
            )
            return True
        logged = LoggedPhoto(cell=cell, device=photo.device, **dict(photo.estimate or {}))
        return self._state.photos.add(hour, logged)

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
