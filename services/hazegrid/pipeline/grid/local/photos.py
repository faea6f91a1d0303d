"""Stores the estimates of recent photos, and estimates how they move the map."""

from dataclasses import dataclass

from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.geostat.space_time import PointObservations
from hazegrid.messages.grid import PhotoEstimate
from hazegrid.messages.learner import LocalEstimate

MAX_PER_CELL, MAX_PER_HOUR = 8, 1000  # photos in one hour: of one cell, and in all


class LoggedPhoto(PhotoEstimate):
    """One photo's estimate, with its cell and the hash of its device's id."""

    cell: int
    device: str

    @property
    def variance(self) -> float:
        """The estimate's whole variance, including that from the chance of a lie."""
        return self.error**2 + self.doubt


class PhotoLog(BaseModel):
    """The photos that are on the map, by the hour in which they were taken."""

    hours: dict[int, list[LoggedPhoto]] = {}

    def add(self, hour: int, photo: LoggedPhoto) -> bool:
        """Adds a photo, in place of its device's earlier one of the same cell and hour.

        If the cell or the hour is full, the least certain photo is dropped, so that new devices
        cannot shut out trusted ones. Returns False if the new photo is the one that is dropped.
        """
        key = photo.cell, photo.device
        photos = [each for each in self.hours.get(hour, []) if (each.cell, each.device) != key]
        rivals = [each for each in photos if each.cell == photo.cell]
        if len(rivals) >= MAX_PER_CELL or len(rivals := photos) >= MAX_PER_HOUR:
            if (worst := max(rivals, key=lambda each: each.variance)).variance <= photo.variance:
                return False
            photos.remove(worst)
        self.hours[hour] = [*photos, photo]
        return True

    def withdraw(self, device: str) -> int | None:
        """Removes a device's photos. Returns the earliest hour that had one, or None."""
        kept = {h: [p for p in photos if p.device != device] for h, photos in self.hours.items()}
        changed = [hour for hour in kept if len(kept[hour]) < len(self.hours[hour])]
        self.hours = {hour: photos for hour, photos in kept.items() if photos}
        return min(changed, default=None)

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: photos for kept, photos in self.hours.items() if kept >= hour}


@dataclass(frozen=True)
class PhotoObservations(PointObservations):
    """The photos that affect one hour, as point observations."""

    air: Array  # log concentrations, adjusted by the stations' change since each was taken

    def local_estimate(self, km: Array, priors: Array, regional: float = 0.0) -> LocalEstimate:
        """Estimates how far the photos put the log concentration at each place above the prior.

        `priors` are the log priors at the photos, as [photo] or [place, photo]. `regional` is as
        in `krige`.
        """
        gap, precision = self.krige(km, self.air - priors, regional)
        return LocalEstimate(residual=gap, precision=precision)
