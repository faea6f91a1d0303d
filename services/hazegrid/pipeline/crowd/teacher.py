"""Keeps a region's photo model up to date with its album."""

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.pipeline.crowd.album import Album
from hazegrid.pipeline.crowd.devices import Devices
from hazegrid.pipeline.crowd.model import PhotoModel
from hazegrid.pipeline.crowd.snaps import Snaps

REFIT_HOURS = 6  # unless the labels have grown by...
REFIT_GROWTH = 1.1
ENOUGH_TO_CHOOSE = 200  # labelled photos


class Teacher(BaseModel):
    model: PhotoModel = PhotoModel()
    fitted_at: int = 0
    fitted_to: int = 0  # labelled photos
    labels_changed: bool = False

    def refit_if_due(self, album: Album, devices: Devices, now: int, at_once: bool = False) -> bool:
        if not self.labels_changed:
            return False
        count = int(album.snaps.labelled.sum())
        grown = count >= REFIT_GROWTH * self.fitted_to
        if not (at_once or grown or now >= self.fitted_at + REFIT_HOURS):
            return False
        labelled = album.snaps.only(album.snaps.labelled)
        self.model = PhotoModel.fit(_believable(labelled, devices)) if count else PhotoModel()
        self.fitted_at, self.fitted_to, self.labels_changed = now, count, False
        return True

    def why_unread(self, near_a_station: bool, radius_km: float) -> Refused:
        readers = self.model.readers
        if "repeated_view" in readers or (near_a_station and "labelled_view" in readers):
            return Refused(
                "new-view",
                "This view is new here, so the photo is kept to compare later ones with. "
                "Take the same view again on other days.",
            )
        return Refused(
            "no-photo-model",
            "There is no photo model here yet. Photos of a distant skyline, taken on several days "
            f"within {radius_km:g} km of a station, teach it.",
        )


def _believable(snaps: Snaps, devices: Devices) -> Snaps:
    """If nearly everyone is suspect, the model is the likelier to be wrong, and needs them all."""
    kept = snaps.only(~snaps.by(code for code, device in devices.known.items() if device.suspect))
    return kept if len(kept) >= min(len(snaps) / 2, ENOUGH_TO_CHOOSE) else snaps
