"""Stores the fixed cameras' recent estimates, and works out how they bear on the map."""

from dataclasses import dataclass

from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import distance_matrix
from hazegrid.messages.grid import CameraEstimate
from hazegrid.messages.learner import CameraCells
from hazegrid.pipeline.grid.local.photos import PhotoObservations

SIGHT_KM = 5  # a validated camera keeps the cells this near it from going stale


class LoggedCamera(CameraEstimate):
    """A camera's estimate for one hour, with the camera's cell."""

    cell: int


class CameraLog(BaseModel):
    """The cameras' estimates, by hour and then by camera."""

    hours: dict[int, dict[str, LoggedCamera]] = {}
    faulty: dict[int, list[str]] = {}  # by hour, the cameras whose last frame in it had a fault

    def add(self, hour: int, name: str, estimate: LoggedCamera) -> None:
        """Sets a camera's estimate for an hour. A later one is of more frames, and replaces it."""
        self.hours.setdefault(hour, {})[name] = estimate
        if name in self.faulty.get(hour, []):
            self.faulty[hour].remove(name)

    def add_fault(self, hour: int, name: str) -> None:
        self.faulty[hour] = sorted({*self.faulty.get(hour, []), name})

    def has_failed(self, name: str, first: int, last: int) -> bool:
        """Whether any of these hours ended with a fault of the camera."""
        return any(name in self.faulty.get(hour, []) for hour in range(first, last + 1))

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: cameras for kept, cameras in self.hours.items() if kept >= hour}
        self.faulty = {kept: names for kept, names in self.faulty.items() if kept >= hour}


@dataclass(frozen=True)
class CameraObservations(PhotoObservations):
    """The cameras' estimates that affect one hour, as point observations."""

    current: Array  # true where it is a validated camera's, and shows the air of this hour
    at_least: Array  # true where the air may be far worse, so that it must not lower the map

    def at_cells(self, km: Array, priors: Array, regional: float) -> CameraCells:
        """Gives what `local_estimate` does, and which places a camera keeps from going stale."""
        used = self.only(is_used := ~self.at_least | (self.air > priors))
        in_sight = (distance_matrix(km, used.km[used.current]) <= SIGHT_KM).any(axis=1)
        found = used.local_estimate(km, priors[is_used], regional)
        return CameraCells(**dict(found), in_sight=in_sight)
