"""The photos of recent hours, and what they say."""

from dataclasses import dataclass

from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.messages.grid import PhotoEstimate
from hazegrid.messages.learner import LocalEstimate
from hazegrid.pipeline.grid.street.voices import Voices

MOST_IN_A_CELL = 8  # devices an hour
MOST_AN_HOUR = 1000


class Shot(PhotoEstimate):
    cell: int
    device: str

    @property
    def variance(self) -> float:
        return self.error**2 + self.doubt


class PhotoLog(BaseModel):
    hours: dict[int, list[Shot]] = {}

    def add(self, hour: int, shot: Shot) -> bool:
        """A device's newer photo of a cell replaces its older one. False if there is no room.

        The least sure photo gives way, so that new devices cannot shut out trusted ones.
        """
        shots = self.hours.get(hour, [])
        shots = [each for each in shots if (each.cell, each.device) != (shot.cell, shot.device)]
        rivals = [each for each in shots if each.cell == shot.cell]
        if len(rivals) >= MOST_IN_A_CELL or len(rivals := shots) >= MOST_AN_HOUR:
            if (worst := max(rivals, key=lambda each: each.variance)).variance <= shot.variance:
                return False
            shots.remove(worst)
        self.hours[hour] = [*shots, shot]
        return True

    def withdraw(self, device: str) -> int | None:
        """Returns the first hour that it changes."""
        had = [hour for hour, shots in self.hours.items() if any(s.device == device for s in shots)]
        for hour in had:
            self.hours[hour] = [shot for shot in self.hours[hour] if shot.device != device]
        self.hours = {hour: shots for hour, shots in self.hours.items() if shots}
        return min(had, default=None)

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: shots for kept, shots in self.hours.items() if kept >= hour}


@dataclass(frozen=True)
class Photos(Voices):
    air: Array  # log concentrations, moved as the stations have moved since each was taken

    def say(self, km: Array, priors: Array) -> LocalEstimate:
        """`priors` are the logs of the prior at the photos: one row, or one for each place."""
        return self._krige(km, self.air - priors)
