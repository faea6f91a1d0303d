"""Passes on what photos and reports say, as far as each device has earned a hearing."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.columns import PHOTO_FEATURES, aligned
from hazegrid.domain.devices import MOST_LISTED, is_keyed_hash
from hazegrid.domain.errors import RefusalCode, Refused
from hazegrid.domain.region import BIN_HOURS, Region
from hazegrid.formats import Format
from hazegrid.messages.crowd import (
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
    EventState,
    EventUpdate,
    PhotoEstimate,
    PhotoEvidence,
    WithdrawPhotos,
)
from hazegrid.messages.photos import Verdict
from hazegrid.messages.progress import DeviceReply
from hazegrid.messages.public import LATE_HOURS, Message
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.crowd.album import Album
from hazegrid.pipeline.crowd.copies import Copies
from hazegrid.pipeline.crowd.devices import KEPT_HOURS, WORST, Devices, Visit
from hazegrid.pipeline.crowd.events import Tallies, Where
from hazegrid.pipeline.crowd.judging import Docket, Testimony
from hazegrid.pipeline.crowd.teacher import Teacher
from hazegrid.pipeline.crowd.upgrades import UPGRADES
from hazegrid.runtime.service import StatefulService
from hazegrid.storage.erasures import keyed_hash
from hazegrid.storage.events import save_events
from hazegrid.storage.photos import save_photo_report
from hazegrid.storage.store import Store

MOST_SIGNS = 5000  # in a message
ASKED_BY_HASH_HOURS = 4 * 24  # longer than the store keeps the time of an erasure


class CrowdState(BaseModel):
    settings: Region | None = None  # from the first tick, which precedes anything from a phone
    open_hour: int = 0
    devices: Devices = Devices()
    docket: Docket = Docket()
    album: Album = Album()
    copies: Copies = Copies()
    teacher: Teacher = Teacher()
    tallies: Tallies = Tallies()
    feature_names: tuple[str, ...] = PHOTO_FEATURES  # of the album's photos

    def align_features(self) -> None:
        """If this release measures photos otherwise, keep them, and fit the model again."""
        if self.feature_names != PHOTO_FEATURES:
            snaps, self.teacher = self.album.snaps, Teacher(labels_changed=True)
            snaps.features = aligned(snaps.features, self.feature_names, PHOTO_FEATURES)
            self.feature_names = PHOTO_FEATURES
            self.teacher.refit_if_due(self.album, self.devices, self.open_hour, at_once=True)


STATE = Format("crowd state", CrowdState, UPGRADES)


class Crowd(StatefulService[CrowdInput]):
    name = "crowd"
    topic = Topic.CROWD

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = CrowdState()

    def decode(self, raw: bytes) -> CrowdInput:
        return decode_crowd_input(raw)

    def save(self) -> bytes:
        return STATE.dump(self.state)

    def load(self, saved: bytes) -> None:
        self.state = STATE.load(saved)
        self.state.align_features()
        erased = self.state.devices.erased
        for code in [name for name in erased if not is_keyed_hash(name)]:  # from release 0.1.0
            erased[keyed_hash(self.store, code)] = erased.pop(code)

    def handle(self, message: CrowdInput) -> Iterator[Message]:
        # It never answers the grid: the answer would race a replay's next hour.
        match message:
            case PhotoFeatures():
                yield self._on_sighting(message)
            case CrowdReports():
                yield from self._on_claims(message)
            case DeviceRequest():
                yield from self._on_request(message)
            case StationHour():
                self.state.settings = message.settings
                self.state.teacher.labels_changed |= self.state.album.hear(message)
            case HourOpened():
                self._on_hour(message)
        self._refit()

    @property
    def _region(self) -> Region:
        assert self.state.settings
        return self.state.settings

    def _on_hour(self, opened: HourOpened) -> None:
        state, now = self.state, opened.hour
        passed = max(now - state.open_hour, 0)  # a clock that was ahead may have been put right
        state.settings, state.open_hour = opened.settings, now
        state.teacher.fitted_at = min(state.teacher.fitted_at, now)
        state.docket.judge(state.album.hours, state.devices, now)
        state.tallies.forget_before(now - LATE_HOURS - BIN_HOURS)
        state.copies.forget(lambda origin: origin.hour < now - KEPT_HOURS)
        state.teacher.labels_changed |= state.album.forget_old(now, state.devices)
        if gone := set(state.devices.age(passed, self._region, now)):
            self._withdraw(gone)
            for code in gone:
                del state.devices.known[code]

    def _on_sighting(self, sighting: PhotoFeatures) -> PhotoEvidence:
        verdict = Verdict(region=sighting.region, photo=sighting.photo)
        evidence = PhotoEvidence(
            region=sighting.region, id=sighting.id, verdict=verdict, device=sighting.device
        )
        try:
            self._check_not_erased(sighting.device, sighting.time)
            evidence.repeat = self.state.copies.delivered_before(sighting, self.state.open_hour)
            if not evidence.repeat:
                evidence.glimpse = self._read(sighting)
                verdict.cell, verdict.hour = sighting.cell, self._region.hour_of(sighting.time)
        except Refused as refused:
            verdict.code, verdict.reason = refused.code, refused.reason
        return evidence

    def _read(self, sighting: PhotoFeatures) -> PhotoEstimate:
        state, region, code = self.state, self._region, sighting.device
        hour = self._hour_of(sighting.time, sighting.arrived, "too-old")
        visit = Visit(sighting.time, sighting.cell)
        device = state.devices.admit(code, visit, region, state.open_hour)
        if first := state.copies.seen_before(sighting, state.open_hour):
            if first.device != code:
                device.catch()
            raise Refused("seen-before", "This picture has been sent before. Take a new one.")

        snap = state.album.add(sighting, region, state.devices)
        glimpse = state.teacher.model.measure(snap, state.album.snaps)
        state.teacher.labels_changed |= bool(snap.labelled[0])
        said = Testimony(device=code, km=tuple(snap.km[0]), photo=glimpse)
        state.docket.add(hour, sighting.cell, said, state.open_hour)
        device.photos += 1
        if not glimpse:
            radius = region.label_radius_km
            raise state.teacher.why_unread(state.album.is_near_a_station(snap, radius), radius)
        device.photo_hours = sorted({*device.photo_hours, hour})
        return glimpse.model_copy(update={"doubt": device.doubt})

    def _on_claims(self, part: CrowdReports) -> Iterator[Message]:
        receipt, touched = part.receipt, []
        for claim in part.claims:
            if self.state.tallies.has(where := Where.of(claim, self._region), claim):
                receipt.duplicate += 1
                continue
            try:
                self._count(claim, where, part.arrived)
            except Refused as refused:
                yield receipt.refuse(claim.ref, refused)
            else:
                receipt.used += 1
                touched.append(where)
        yield from self._recount(touched)
        yield EventUpdate(region=part.region, receipt=receipt, last_part=part.last_part)

    def _count(self, claim: CrowdReport, where: Where, arrived: datetime | None) -> None:
        state, region = self.state, self._region
        self._check_not_erased(claim.device, claim.time)
        hour, visit = self._hour_of(claim.time, arrived, "too-late"), Visit(claim.time, claim.cell)
        device = state.devices.admit(claim.device, visit, region, state.open_hour)
        state.tallies.add(where, claim, hour, device)
        km = tuple(region.cells.centres_km(np.array(claim.cell)))
        said = Testimony(device=claim.device, km=km, report=claim.type)
        state.docket.add(hour, claim.cell, said, state.open_hour)
        device.reports += 1

    def _recount(self, places: Iterable[Where]) -> Iterator[Message]:
        state, region = self.state, self._region
        signs, bins = [], set()
        for where in dict.fromkeys(places):
            for news in state.tallies.recount(where, state.devices, region):
                if isinstance(news, EventState):
                    signs.append(news)
                else:
                    bins.add(where.bin)
                    yield news
        for first in bins:
            save_events(self.store, region, first, [*state.tallies.bins[first].events.values()])
        for start in range(0, len(signs), MOST_SIGNS):
            yield EventUpdate(region=region.name, signs=signs[start : start + MOST_SIGNS])

    def _on_request(self, request: DeviceRequest) -> Iterator[Message]:
        devices, code = self.state.devices, request.device
        erase = request.action == "erase"
        if code and is_keyed_hash(code):
            code = self._code_since_erasure(code) or code
        if code in devices.known and request.action != "show":
            yield from self._recount(self._withdraw({code}))
            self.state.tallies.drop_empty()
            self._refit(at_once=True)
            devices[code].reputation = WORST  # for anything that is still on its way
        if code and request.action != "show":  # last, as `grid` takes a checkpoint after it
            hours = devices[code].photo_hours if code in devices.known else []
            yield WithdrawPhotos(region=request.region, device=code, hours=hours, erase=erase)
        if code and erase:
            devices.erase(code, keyed_hash(self.store, code), request.time, self.state.settings)
            self.state.copies.forget(lambda origin: origin.device == code)
        asked = [code] if code else sorted(devices.known, key=lambda c: devices[c].reputation)
        known = [each for each in asked[:MOST_LISTED] if each in devices.known]
        standings = [devices.standing(each, self._region) for each in known]
        yield DeviceReply(region=request.region, request=request.id, standings=standings)

    def _code_since_erasure(self, hashed: str) -> str | None:
        """Of a device that was erased lately, if it has contributed again."""
        since = self.state.open_hour - ASKED_BY_HASH_HOURS
        new = (code for code, each in self.state.devices.known.items() if each.first_hour >= since)
        return next((code for code in new if keyed_hash(self.store, code) == hashed), None)

    def _check_not_erased(self, code: str, time: datetime) -> None:
        if self.state.devices.erased:
            self.state.devices.check_not_erased(keyed_hash(self.store, code), time)

    def _withdraw(self, gone: set[str]) -> list[Where]:
        self.state.docket.forget(gone)
        self.state.teacher.labels_changed |= self.state.album.forget(gone)
        return self.state.tallies.forget(gone)

    def _hour_of(self, time: datetime, arrived: datetime | None, late: RefusalCode) -> int:
        hour = self._region.hour_of(time)
        if hour < self.state.open_hour - LATE_HOURS:
            raise Refused(late, f"It is over {LATE_HOURS} hours old. Send a new one.")
        if hour > max(self.state.open_hour, self._region.hour_of(arrived) if arrived else 0) + 1:
            raise Refused("ahead", "Its time is in the future. Check the phone's clock.")
        return hour

    def _refit(self, at_once: bool = False) -> None:
        state = self.state
        if state.teacher.refit_if_due(state.album, state.devices, state.open_hour, at_once):
            save_photo_report(self.store, self._region.name, state.teacher.model.report)
