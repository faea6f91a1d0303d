"""The crowd service's state and message handlers. The package's docstring lists the steps."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
from pydantic import BaseModel

from hazegrid import metrics
from hazegrid.domain.cameras import CameraRecord
from hazegrid.domain.columns import PHOTO_FEATURES, align_columns
from hazegrid.domain.devices import MAX_LISTED_DEVICES, erased_refusal, is_keyed_hash
from hazegrid.domain.errors import RefusalCode, Refused
from hazegrid.domain.points import CheckCode
from hazegrid.domain.region import Region
from hazegrid.formats import Format
from hazegrid.messages.crowd import (
    CameraFrame,
    CrowdInput,
    CrowdReport,
    CrowdReports,
    DeviceRequest,
    HourOpened,
    PhotoFeatures,
    StationHour,
    decode_crowd_input,
)
from hazegrid.messages.grid import (
    EventUpdate,
    PhotoEstimate,
    PhotoEvidence,
    WithdrawPhotos,
)
from hazegrid.messages.photos import PhotoUse, Verdict
from hazegrid.messages.progress import DeviceReply
from hazegrid.messages.public import LATE_HOURS, Message
from hazegrid.pipeline.crowd.cameras import Cameras
from hazegrid.pipeline.crowd.checks import Contribution, PendingChecks
from hazegrid.pipeline.crowd.devices import (
    LIE_SIZE,
    ON_THE_MAP_HOURS,
    RETENTION_HOURS,
    CheckRecord,
    Devices,
)
from hazegrid.pipeline.crowd.duplicates import DuplicateIndex
from hazegrid.pipeline.crowd.events import ReportCounts
from hazegrid.pipeline.crowd.history import PhotoHistory
from hazegrid.pipeline.crowd.reports import LoggedReport
from hazegrid.pipeline.crowd.trainer import PhotoTrainer
from hazegrid.pipeline.crowd.upgrades import UPGRADES
from hazegrid.runtime.service import GaugeValue, StatefulService
from hazegrid.storage.cameras import find_cameras, save_cameras
from hazegrid.storage.contributors import Roster, find_roster, replace_roster
from hazegrid.storage.erasures import keyed_hash
from hazegrid.storage.events import save_events
from hazegrid.storage.photos import save_photo_report
from hazegrid.storage.store import Store

MAX_EVENT_STATES = 5000  # in one message
HASH_LOOKUP_HOURS = 4 * 24  # longer than the store keeps the time of an erasure


class CrowdState(BaseModel):
    """Everything that the crowd service remembers of one region."""

    settings: Region | None = None  # from the first tick, which precedes anything from a phone
    open_hour: int = 0
    devices: Devices = Devices()
    checks: PendingChecks = PendingChecks()
    history: PhotoHistory = PhotoHistory()
    duplicates: DuplicateIndex = DuplicateIndex()
    trainer: PhotoTrainer = PhotoTrainer()
    reports: ReportCounts = ReportCounts()
    cameras: Cameras = Cameras()
    feature_names: tuple[str, ...] = PHOTO_FEATURES  # the columns of the stored photos' features


STATE = Format("crowd state", CrowdState, UPGRADES)


class Crowd(StatefulService[CrowdInput]):
    """Estimates PM2.5 from one region's photos, counts its reports, and rates its devices."""

    name = "crowd"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = CrowdState()
        self._region_name = ""  # known from the first message, even one that has no settings
        self._removed: set[str] = set()  # the codes expired or erased since the last `report`
        self._camera_records: list[CameraRecord] = []  # as last stored

    def decode(self, raw: bytes) -> CrowdInput:
        return decode_crowd_input(raw)

    def save(self) -> bytes:
        return STATE.dump(self.state)

    def load(self, saved: bytes) -> None:
        """Restores the state. If the photo features have changed since, refits the photo model."""
        state = self.state = STATE.load(saved)
        self._region_name = state.settings.name if state.settings else ""
        if state.feature_names != PHOTO_FEATURES:
            photos = state.history.photos
            photos.features = align_columns(photos.features, state.feature_names, PHOTO_FEATURES)
            state.feature_names, state.trainer = PHOTO_FEATURES, PhotoTrainer(labels_changed=True)
            state.trainer.refit_if_due(photos, state.devices, state.open_hour, at_once=True)
        self._camera_records = (
            find_cameras(self.store, self._region_name) if state.cameras.known else []
        )
        erased = state.devices.erased
        for code in [name for name in erased if not is_keyed_hash(name)]:  # from release 0.1.0
            erased[keyed_hash(self.store, code)] = erased.pop(code)

    def report(self) -> Iterable[GaugeValue]:
        """Stores the cameras' records, and this checkpoint's devices in the index of contributors.

        Erasures use that index. The runner also calls this after loading, which mends the index
        after a crash.
        """
        if name := self._region_name:
            old = find_roster(self.store, name)
            replace_roster(self.store, name, old, self._roster(old or Roster()))
            self._removed.clear()
            self._save_cameras()
        for each in self._camera_records:
            is_sending = self._region.hour_of(each.last_frame) >= self.state.open_hour - LATE_HOURS
            yield metrics.CAMERA_FAULTY, (each.name,), each.needs_a_visit and is_sending

    def _save_cameras(self) -> None:
        state = self.state
        records = state.cameras.records(state.open_hour, state.settings) if state.settings else []
        if records != self._camera_records:
            save_cameras(self.store, self._region_name, records)
            self._camera_records = records

    def _roster(self, old: Roster) -> Roster:
        """Lists the devices whose data this region holds.

        A device that went without expiring or being erased was lost with a checkpoint. It stays
        listed for as long as `grid` may hold its photos.
        """
        now, erased = self.state.open_hour, self.state.devices.erased
        codes, lost = self._codes(), {}
        for code in old.all_codes - codes - self._removed:
            since = old.lost.get(code) or now  # `now` is 0 until the first hour opens
            if now <= since + ON_THE_MAP_HOURS and keyed_hash(self.store, code) not in erased:
                lost[code] = since
        return Roster(codes=codes, lost=lost)

    def _codes(self) -> set[str]:
        # A refused photo leaves its device's code among the duplicates only.
        return self.state.devices.known.keys() | self.state.duplicates.devices()

    def handle(self, message: CrowdInput) -> Iterator[Message]:
        """Handles one message, and then refits the photo model if that is due.

        Messages from `grid` produce no output, to keep replays repeatable: such output could reach
        `grid` either before or after the next hour's input.
        """
        self._region_name = message.region
        match message:
            case PhotoFeatures():
                yield self._on_photo(message)
            case CameraFrame():
                evidence = self._on_frame(message)
                self._save_cameras()
                yield evidence
            case CrowdReports():
                yield from self._on_reports(message)
            case DeviceRequest():
                yield from self._on_request(message)
            case StationHour():
                self.state.settings = message.settings
                self.state.trainer.labels_changed |= self.state.history.add_readings(message)
                self.state.cameras.add_readings(message)
            case HourOpened():
                self._on_hour(message)
        self._refit()

    @property
    def _region(self) -> Region:
        assert self.state.settings
        return self.state.settings

    def _on_hour(self, opened: HourOpened) -> None:
        """Starts a new hour: checks the contributions that are due, and drops expired data."""
        state, now, codes = self.state, opened.hour, self._codes()
        passed = max(now - state.open_hour, 0)  # a clock that was ahead may have been set back
        state.settings, state.open_hour = opened.settings, now
        state.trainer.fitted_hour = min(state.trainer.fitted_hour, now)
        state.checks.run(state.history.hours, state.devices, now)
        state.reports.forget_old(now)
        state.cameras.forget_old(now, self._region)
        state.duplicates.forget(lambda upload: upload.hour < now - RETENTION_HOURS)
        state.trainer.labels_changed |= state.history.forget_old(now, state.devices)
        if expired := set(state.devices.age(passed, self._region, now)):
            self._withdraw(expired)
            for code in expired:
                del state.devices.known[code]
        self._removed |= codes - self._codes()

    def _on_photo(self, photo: PhotoFeatures) -> PhotoEvidence:
        """Returns the message for `grid`, with the photo's estimate or the reason it was refused.

        A photo that was delivered before has neither, and is marked as a `repeat`.
        """
        name, verdict = photo.region, Verdict(region=photo.region, photo=photo.photo)
        evidence = PhotoEvidence(region=name, id=photo.id, verdict=verdict, device=photo.device)
        try:
            self._check_not_erased(photo.device, photo.time)
            evidence.repeat = self.state.duplicates.delivered_before(photo, self.state.open_hour)
            if not evidence.repeat:
                evidence.estimate = self._estimate(photo, verdict)
                verdict.cell, verdict.hour = photo.cell, self._region.hour_of(photo.time)
        except Refused as refused:
            verdict.code, verdict.reason = refused.code, refused.reason
        return evidence

    def _estimate(self, photo: PhotoFeatures, verdict: Verdict) -> PhotoEstimate:
        """Stores a photo, queues its check, notes both in `verdict`, and returns its estimate.

        Raises `Refused` if the photo is not accepted, or is stored but gets no estimate.
        """
        state, region, code = self.state, self._region, photo.device
        hour = self._hour_of(photo.time, photo.arrived, "too-old")
        device = state.devices.admit(code, photo.time, photo.cell, region, state.open_hour)
        if first := state.duplicates.seen_before(photo, state.open_hour):
            if first.device != code:
                device.penalise()
            raise Refused("seen-before", "This picture has been sent before. Take a new one.")

        row, is_stored = state.history.add(photo, region, state.devices)
        measured = state.trainer.model.measure(row, state.history.photos)
        state.trainer.labels_changed |= bool(row.labelled[0])
        contribution = Contribution(device=code, km=tuple(row.km[0]), photo=measured)
        is_waiting = self._queue_check(hour, photo.cell, contribution) == "waiting"
        device.photos += 1
        near = state.history.is_near_a_station(row, region.label_radius_km)
        verdict.use = PhotoUse(
            kept="no" if not is_stored else "training" if near else "baseline",
            model_ready=bool(state.trainer.model.kinds),
            can_earn_points=is_waiting and device.earning and (near or bool(measured)),
        )
        if not measured:
            raise state.trainer.refusal(verdict.use, near, region.label_radius_km)
        device.photo_hours = sorted({*device.photo_hours, hour})
        # Adding this variance gives the best linear estimate from a value that may be a lie.
        (value, error, lasting), lie_variance = measured, LIE_SIZE**2 / device.odds
        return PhotoEstimate(air=value, error=error, lasting=lasting, doubt=lie_variance)

    def _on_frame(self, frame: CameraFrame) -> PhotoEvidence:
        """Does what `_on_photo` does, for a fixed camera's frame."""
        cameras, verdict = self.state.cameras, Verdict(region=frame.region, photo=frame.photo)
        evidence = PhotoEvidence(
            region=frame.region, id=frame.id, verdict=verdict, device=frame.camera
        )
        try:
            hour = self._hour_of(frame.time, frame.arrived, "too-old")
            evidence.repeat = cameras.delivered_before(frame, hour)
            if not evidence.repeat:
                evidence.camera = cameras.add(frame, self.state.history, self._region)
                verdict.cell = cameras.known[frame.camera].cell_of_estimates(frame.cell)
                verdict.hour = hour
        except Refused as refused:
            evidence.faulty_in = cameras.faulty_in(frame, self._region)
            verdict.code, verdict.reason = refused.code, refused.reason
        return evidence

    def _on_reports(self, part: CrowdReports) -> Iterator[Message]:
        """Counts some reports. Yields their refusals, the changes to events, and the receipt."""
        receipt, changed = part.receipt, []
        for report in part.reports:
            logged = LoggedReport.of(report, self._region)
            repeated = self.state.reports.log.repeated_by(logged, self._region)
            try:
                # A repeat in another hour is kept too, so that the window can slide to it.
                if not any(each.hour == logged.hour and each <= logged for each in repeated):
                    changed += self._log(report, logged, part.arrived)
            except Refused as refused:
                yield receipt.refuse(report.ref, refused)
                continue
            if repeated:
                receipt.duplicate += 1
            else:
                receipt.used += 1
                self._count(report, logged.hour)
        yield from self._recount(changed)
        yield EventUpdate(region=part.region, receipt=receipt, last_part=part.last_part)

    def _log(
        self, report: CrowdReport, logged: LoggedReport, arrived: datetime | None
    ) -> list[LoggedReport]:
        """Keeps one report, and returns it with any that it replaces. Raises `Refused`."""
        state, region, code = self.state, self._region, report.device
        self._check_not_erased(code, report.time)
        self._hour_of(report.time, arrived, "too-late")
        device = state.devices.admit(code, report.time, report.cell, region, state.open_hour)
        return state.reports.log.add(logged, region, device.proven)

    def _count(self, report: CrowdReport, hour: int) -> None:
        km = tuple(self._region.cells.centres_km(np.array(report.cell)))
        contribution = Contribution(device=report.device, km=km, report=report.type)
        self._queue_check(hour, report.cell, contribution)
        self.state.devices[report.device].reports += 1

    def _queue_check(self, hour: int, cell: int, new: Contribution) -> CheckCode:
        """Queues a contribution's check, and notes for its device whether it is waiting."""
        code = self.state.checks.add(hour, cell, new, self.state.open_hour)
        self.state.devices[new.device].record(CheckRecord(hour, new.type, code))
        return code

    def _recount(self, changed: list[LoggedReport]) -> Iterator[Message]:
        """Recounts around reports that were added or removed, and stores the changed events.

        Yields each changed `Event`, followed by the `EventUpdate` messages for `grid`.
        """
        state, region = self.state, self._region
        events, states = state.reports.recount(changed, state.devices, region, state.open_hour)
        yield from events
        for hours in {region.time_bin(region.hour_of(event.start)) for event in events}:
            save_events(self.store, region, hours.start, state.reports.starting_in(hours))
        for start in range(0, len(states), MAX_EVENT_STATES):
            yield EventUpdate(region=region.name, events=states[start : start + MAX_EVENT_STATES])

    def _on_request(self, request: DeviceRequest) -> Iterator[Message]:
        """Shows, blocks or erases a device. With no device named, shows the least trusted ones."""
        devices, code, erase = self.state.devices, request.device, request.action == "erase"
        if code and is_keyed_hash(code):
            code = self._code_since_erasure(code) or code
        if code and request.action != "show":
            if device := devices.known.get(code):
                yield from self._recount(self._withdraw({code}))
                self._refit(at_once=True)
                device.block()
            # Send this after the event updates, because `grid` takes a checkpoint on receiving it.
            hours = device.photo_hours if device else []
            yield WithdrawPhotos(region=request.region, device=code, hours=hours, erase=erase)
        if code and erase:
            devices.erase(code, keyed_hash(self.store, code), request.time, self.state.settings)
            self.state.duplicates.forget(lambda upload: upload.device == code)
            self._removed.add(code)
        asked = [code] if code else sorted(devices.known, key=lambda c: devices[c].reputation)
        known = [each for each in asked[:MAX_LISTED_DEVICES] if each in devices.known]
        now = self.state.open_hour
        standings = [devices.standing(each, self._region, now, bool(code)) for each in known]
        yield DeviceReply(region=request.region, request=request.id, devices=standings)

    def _code_since_erasure(self, hashed: str) -> str | None:
        """Finds the code of a recently erased device by its keyed hash, if it has come back."""
        since = self.state.open_hour - HASH_LOOKUP_HOURS
        new = (code for code, each in self.state.devices.known.items() if each.first_hour >= since)
        return next((code for code in new if keyed_hash(self.store, code) == hashed), None)

    def _check_not_erased(self, code: str, time: datetime) -> None:
        """Raises `Refused` if the device was erased at or after the time of its contribution."""
        erased = self.state.devices.erased
        if erased and (until := erased.get(keyed_hash(self.store, code))) and time <= until:
            raise erased_refusal()

    def _withdraw(self, codes: set[str]) -> list[LoggedReport]:
        """Removes these devices' contributions, and returns their reports."""
        self.state.checks.forget(codes)
        self.state.trainer.labels_changed |= self.state.history.forget(codes)
        return self.state.reports.log.forget(codes)

    def _hour_of(self, time: datetime, arrived: datetime | None, if_late: RefusalCode) -> int:
        """Returns a contribution's hour. Raises `Refused` if it is too old or in the future."""
        hour = self._region.hour_of(time)
        if hour < self.state.open_hour - LATE_HOURS:
            raise Refused(if_late, f"It is over {LATE_HOURS} hours old. Send a new one.")
        if hour > max(self.state.open_hour, self._region.hour_of(arrived) if arrived else 0) + 1:
            raise Refused("ahead", "Its time is in the future. Check the phone's clock.")
        return hour

    def _refit(self, at_once: bool = False) -> None:
        state, photos = self.state, self.state.history.photos
        if report := state.trainer.refit_if_due(photos, state.devices, state.open_hour, at_once):
            save_photo_report(self.store, self._region.name, report)
