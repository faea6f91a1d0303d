"""What is known of an hour street by street. A change revises only the tiles that it reaches."""

import hashlib
from dataclasses import dataclass

from hazegrid.domain.arrays import Array
from hazegrid.pipeline.grid.records.traffic import Roads
from hazegrid.pipeline.grid.street.events import Events
from hazegrid.pipeline.grid.street.photos import Photos


@dataclass(frozen=True)
class Street:
    photos: Photos
    events: Events
    roads: Roads

    def __bool__(self) -> bool:
        return bool(self.photos or self.events or self.roads.congestion is not None)

    def near(self, km: Array) -> "Street":
        return Street(self.photos.near(km), self.events.near(km), self.roads)

    def fingerprint(self, km: Array) -> str:
        """Of a street that is `near` these places; empty if nothing reaches them."""
        roads = self.roads.around(km)
        parts = [*self.photos.parts(), *self.events.parts()]
        parts.append(roads.tobytes() if (roads > 0).any() else b"")
        return hashlib.blake2b(b"".join(parts), digest_size=8).hexdigest() if any(parts) else ""
