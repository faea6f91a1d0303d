"""Holds an hour's photos, cameras, events and traffic, and fingerprints those near each tile.

A change to them then revises only the tiles that are in range.
"""

import hashlib
from dataclasses import dataclass

from hazegrid.domain.arrays import Array
from hazegrid.pipeline.grid.local.cameras import CameraObservations
from hazegrid.pipeline.grid.local.events import EventObservations
from hazegrid.pipeline.grid.local.photos import PhotoObservations
from hazegrid.pipeline.grid.records.traffic import CongestionMap


@dataclass(frozen=True)
class LocalEvidence:
    """The photos, cameras, events and traffic that affect one hour. It is false without any."""

    photos: PhotoObservations
    cameras: CameraObservations
    events: EventObservations
    roads: CongestionMap

    @property
    def points(self) -> tuple[PhotoObservations, CameraObservations, EventObservations]:
        return self.photos, self.cameras, self.events

    def __bool__(self) -> bool:
        return any(self.points) or self.roads.congestion is not None

    def near(self, km: Array) -> "LocalEvidence":
        """Returns a copy without the points that are out of range of the places `km`."""
        return LocalEvidence(
            self.photos.near(km), self.cameras.near(km), self.events.near(km), self.roads
        )

    def fingerprint(self, km: Array) -> str:
        """Returns a hash of the evidence for these places, or an empty string if there is none.

        Call it on the result of `near(km)`. If the hash is unchanged, so is the evidence.
        """
        roads = self.roads.around(km)
        parts = [each.tobytes() for of in self.points for each in vars(of).values()]
        parts.append(roads.tobytes() if (roads > 0).any() else b"")
        return hashlib.blake2b(b"".join(parts), digest_size=8).hexdigest() if any(parts) else ""
