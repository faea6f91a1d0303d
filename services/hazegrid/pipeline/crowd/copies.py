"""Knows a message that was delivered before, and a picture that was sent before."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.messages.crowd import PhotoFeatures

MOST_KEYS = 50_000
MOST_LIKENESSES = 5000
SAME_PICTURE_GAP = 1.0  # the mean difference between a likeness and that of a resized copy


class Origin(NamedTuple):
    hour: int  # at which it came
    device: str


class Copies(BaseModel):
    """The oldest go first."""

    photos: dict[str, Origin] = {}
    fingerprints: dict[str, Origin] = {}
    likenesses: Packed = np.zeros((0, 0), np.uint8)
    likeness_origins: list[Origin] = []

    def delivered_before(self, sighting: PhotoFeatures, now: int) -> bool:
        return bool(_remember(self.photos, sighting.photo, Origin(now, sighting.device)))

    def seen_before(self, sighting: PhotoFeatures, now: int) -> Origin | None:
        origin = Origin(now, sighting.device)
        if first := _remember(self.fingerprints, sighting.fingerprint, origin):
            return first
        earlier, likeness = self.likenesses.reshape(-1, len(sighting.likeness)), sighting.likeness
        gaps = (np.maximum(earlier, likeness) - np.minimum(earlier, likeness)).sum(1, np.uint16)
        if len(gaps) and gaps.min() <= SAME_PICTURE_GAP * len(likeness):
            return self.likeness_origins[int(gaps.argmin())]
        self.likenesses = np.vstack([earlier, likeness])[-MOST_LIKENESSES:]
        self.likeness_origins = [*self.likeness_origins, origin][-MOST_LIKENESSES:]
        return None

    def forget(self, unwanted: Callable[[Origin], bool]) -> None:
        for keys in (self.photos, self.fingerprints):
            for key in [key for key, origin in keys.items() if unwanted(origin)]:
                del keys[key]
        kept = [row for row, origin in enumerate(self.likeness_origins) if not unwanted(origin)]
        self.likenesses = self.likenesses[kept]
        self.likeness_origins = [self.likeness_origins[row] for row in kept]


def _remember(keys: dict[str, Origin], key: str, origin: Origin) -> Origin | None:
    """Returns the origin that it had already."""
    known = keys.get(key)
    keys.setdefault(key, origin)
    if len(keys) > MOST_KEYS:
        del keys[next(iter(keys))]
    return known
