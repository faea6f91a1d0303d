"""Labels photos by nearby stations, keeps the photo model, and passes on what each photo says."""

from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid.crowd.album import KEPT_HOURS, Album
from hazegrid.crowd.copies import Copies
from hazegrid.crowd.model import Measurement, PhotoModel
from hazegrid.domain.faults import Refused
from hazegrid.domain.internal import (
    CrowdInput,
    PhotoEvidence,
    Sighting,
    StationHour,
    decode_crowd_input,
)
from hazegrid.domain.messages import LATE_HOURS, Message, Topic
from hazegrid.domain.photos import Verdict
from hazegrid.domain.region import Region
from hazegrid.runtime.photos import save_report
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.store import Store

REFIT_HOURS = 6  # unless the labels have grown by...
REFIT_GROWTH = 1.1


class CrowdState(BaseModel):
    settings: Region | None = None  # from the first tick, which precedes a region's first photo
    open_hour: int = 0
    album: Album = Album()
    copies: Copies = Copies()
    model: PhotoModel = PhotoModel()
    fitted_at: int = 0
    labels_changed: bool = False


class Crowd(StatefulService[CrowdInput]):
    name = "crowd"
    topic = Topic.CROWD

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.state = CrowdState()

    def decode(self, raw: bytes) -> CrowdInput:
        return decode_crowd_input(raw)

    def save(self) -> bytes:
        return self.state.model_dump_json().encode()

    def load(self, saved: bytes) -> None:
        self.state = CrowdState.model_validate_json(saved)

    def handle(self, message: CrowdInput) -> Iterator[Message]:
        # Only a photo makes it speak: an answer to the grid would race a replay's next hour.
        if isinstance(message, Sighting):
            yield from self._on_sighting(message)
            return
        state, region = self.state, message.settings
        if isinstance(message, StationHour):
            state.labels_changed |= state.album.hear(message, region.label_radius_km)
        else:
            state.settings, state.open_hour = region, message.hour
            state.labels_changed |= state.album.forget_old(message.hour)
            state.copies.forget_before(message.hour - KEPT_HOURS)
        self._refit_if_due(region)

    def _on_sighting(self, sighting: Sighting) -> Iterator[Message]:
        verdict = Verdict(region=sighting.region, photo=sighting.photo)
        evidence = PhotoEvidence(
            region=sighting.region, id=sighting.id, verdict=verdict, device=sighting.device
        )
        if self.state.copies.delivered_before(sighting, self.state.open_hour):
            evidence.repeat = True
        else:
            try:
                evidence.air, evidence.error = self._measure(sighting)
                verdict.cell, verdict.hour = sighting.cell, sighting.hour
            except Refused as refused:
                verdict.code, verdict.reason = refused.code, refused.reason
        yield evidence

    def _measure(self, sighting: Sighting) -> Measurement:
        state, region = self.state, self.state.settings
        assert region
        if sighting.hour < state.open_hour - LATE_HOURS:
            raise Refused("too-old", f"The photo is over {LATE_HOURS} hours old. Take a new one.")
        if sighting.hour > state.open_hour + 1:
            raise Refused("ahead", "The photo's time is in the future. Check the phone's clock.")
        if state.copies.seen_before(sighting, state.open_hour):
            raise Refused("seen-before", "This picture has been sent before. Take a new one.")

        day = region.start_of(sighting.hour).astimezone(region.zone).toordinal()
        km = region.cells.km(sighting.lat, sighting.lon)
        snap = state.album.add(sighting, day, km, region.label_radius_km)
        measurement = state.model.measure(snap, state.album.snaps)
        state.labels_changed |= snap.labelled
        self._refit_if_due(region)
        if measurement:
            return measurement
        near = state.album.is_near_a_station(snap, region.label_radius_km)
        if "repeated_view" in (readers := state.model.readers) or (
            near and "labelled_view" in readers
        ):
            raise Refused(
                "new-view",
                "This view is new here, so the photo is kept to compare later ones with. "
                "Take the same view again on other days.",
            )
        raise Refused(
            "no-photo-model",
            "There is no photo model here yet. Photos of a distant skyline, taken on several days "
            f"within {region.label_radius_km:g} km of a station, teach it.",
        )

    def _refit_if_due(self, region: Region) -> None:
        state = self.state
        if not state.labels_changed:
            return
        labelled = [snap for snap in state.album.snaps if snap.labelled]
        grown = len(labelled) >= REFIT_GROWTH * state.model.report.labelled_photos
        if grown or state.open_hour >= state.fitted_at + REFIT_HOURS:
            state.model = PhotoModel.fit(labelled) if labelled else PhotoModel()
            state.fitted_at, state.labels_changed = state.open_hour, False
            save_report(self.store, region.name, state.model.report)
