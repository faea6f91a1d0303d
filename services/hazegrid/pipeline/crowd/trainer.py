"""Refits a region's photo model as its labelled photos change."""

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.messages.photos import PhotoModelReport, PhotoUse
from hazegrid.photo.model import PhotoModel
from hazegrid.photo.table import PhotoTable
from hazegrid.pipeline.crowd.devices import Devices

REFIT_HOURS, REFIT_GROWTH = 6, 1.1  # refit after this long, or once there are a tenth more labels
ENOUGH_PHOTOS = 200  # to train on, without the photos of suspect devices
KEPT_REASONS = {
    "training": "Its measurements are kept to teach the model, as a station is nearby.",
    "baseline": "Its measurements are kept only to compare later photos of this view with.",
    "no": "It is not kept, as this device has sent enough of this view in this hour.",
}


class PhotoTrainer(BaseModel):
    """Holds the photo model, and decides when to fit it again."""

    model: PhotoModel = PhotoModel()
    fitted_hour: int = 0
    fitted_labels: int = 0  # how many labelled photos there were at the last fit
    labels_changed: bool = False  # since the last fit

    def refit_if_due(
        self, photos: PhotoTable, devices: Devices, now: int, at_once: bool = False
    ) -> PhotoModelReport | None:
        """Refits the model if labels have changed and a fit is due, and then returns its report.

        `at_once` makes a fit due now, as it must be after an erasure.
        """
        if not self.labels_changed:
            return None
        count = int(photos.labelled.sum())
        grown = count >= REFIT_GROWTH * self.fitted_labels
        if not (at_once or grown or now >= self.fitted_hour + REFIT_HOURS):
            return None
        used = _without_suspects(photos.only(photos.labelled), devices)
        model = self.model = PhotoModel.fit(used) if count else PhotoModel()
        self.fitted_hour, self.fitted_labels, self.labels_changed = now, count, False
        scores = {kind: score._asdict() for kind, score in model.scores.items()}
        return PhotoModelReport(labelled_photos=len(used), ready=bool(model.kinds), **scores)

    def refusal(self, use: PhotoUse, near_a_station: bool, radius_km: float) -> Refused:
        """Explains to a contributor why their photo has no estimate, and what it did instead."""
        kinds, kept = self.model.kinds, KEPT_REASONS[use.kept]
        points = "" if use.can_earn_points else " It earns no points."
        if "repeated_view" in kinds or (near_a_station and "labelled_view" in kinds):
            return Refused(
                "new-view",
                f"This view has too few photos from other days. {kept}{points} "
                "Take the same view again on other days.",
            )
        why = "There is no photo model here yet."
        if kinds:
            why = "The photo model here cannot read this kind of photo yet."
        return Refused(
            "no-photo-model",
            f"{why} {kept}{points} Photos of a distant skyline, taken on several days within "
            f"{radius_km:g} km of a station, teach the model.",
        )


def _without_suspects(photos: PhotoTable, devices: Devices) -> PhotoTable:
    """Drops the photos of suspect devices, unless that would leave too few.

    If nearly every device is suspect, the model is more likely to be wrong than they are.
    """
    kept = photos.only(~photos.sent_by(code for code, d in devices.known.items() if d.suspect))
    return kept if len(kept) >= min(len(photos) / 2, ENOUGH_PHOTOS) else photos
