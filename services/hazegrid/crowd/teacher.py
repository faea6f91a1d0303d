"""Keeps a region's photo model up to date with its album."""

from collections.abc import Sequence

from pydantic import BaseModel

from hazegrid.crowd.album import Album, Snap
from hazegrid.crowd.devices import Devices
from hazegrid.crowd.model import PhotoModel
from hazegrid.domain.faults import Refused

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
        labelled = [snap for snap in album.snaps if snap.labelled]
        grown = len(labelled) >= REFIT_GROWTH * self.fitted_to
        if not (at_once or grown or now >= self.fitted_at + REFIT_HOURS):
            return False
        self.model = PhotoModel.fit(_believable(labelled, devices)) if labelled else PhotoModel()
        self.fitted_at, self.fitted_to, self.labels_changed = now, len(labelled), False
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


def _believable(snaps: Sequence[Snap], devices: Devices) -> Sequence[Snap]:
    """If nearly everyone is suspect, the model is the likelier to be wrong, and needs them all."""
    kept = [snap for snap in snaps if not devices[snap.device].suspect]
    return kept if len(kept) >= min(len(snaps) / 2, ENOUGH_TO_CHOOSE) else snaps
