"""Refits a region's photo model as its labelled photos change."""

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.messages.photos import PhotoModelReport
from hazegrid.photo.model import PhotoModel
from hazegrid.photo.table import PhotoTable
from hazegrid.pipeline.crowd.devices import Devices

REFIT_HOURS, REFIT_GROWTH = 6, 1.1  # refit after this long, or once there are a tenth more labels
ENOUGH_PHOTOS = 200  # to train on, without the photos of suspect devices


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
        return PhotoModelReport(labelled_photos=len(used), ready=bool(model.regressions), **scores)

    def refusal(self, near_a_station: bool, radius_km: float) -> Refused:
        """Explains to a contributor why the model gave no estimate for their photo."""
        kinds = self.model.regressions
        if "repeated_view" in kinds or (near_a_station and "labelled_view" in kinds):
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


def _without_suspects(photos: PhotoTable, devices: Devices) -> PhotoTable:
    """Drops the photos of suspect devices, unless that would leave too few.

    If nearly every device is suspect, the model is more likely to be wrong than they are.
    """
    kept = photos.only(~photos.sent_by(code for code, d in devices.known.items() if d.suspect))
    return kept if len(kept) >= min(len(photos) / 2, ENOUGH_PHOTOS) else photos
