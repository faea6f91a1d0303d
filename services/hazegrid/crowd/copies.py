"""Knows a message that was delivered before, and a picture that was sent before."""

from bisect import bisect_left

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.domain.internal import Sighting

MOST_KEYS = 50_000
MOST_LIKENESSES = 5000
SAME_PICTURE_GAP = 1.0  # the mean difference between a likeness and that of a resized copy


class Copies(BaseModel):
    """Each entry has the hour at which it came, and the oldest go first."""

    photos: dict[str, int] = {}
    fingerprints: dict[str, int] = {}
    likenesses: Packed = np.zeros((0, 0), np.uint8)
    likeness_hours: list[int] = []

    def delivered_before(self, sighting: Sighting, now: int) -> bool:
        return _remember(self.photos, sighting.photo, now)

    def seen_before(self, sighting: Sighting, now: int) -> bool:
        if _remember(self.fingerprints, sighting.fingerprint, now):
            return True
        earlier = self.likenesses.reshape(-1, len(sighting.likeness))
        gaps = np.abs(earlier.astype(np.int16) - sighting.likeness).mean(axis=1)
        if (gaps <= SAME_PICTURE_GAP).any():
            return True
        self.likenesses = np.vstack([earlier, sighting.likeness])[-MOST_LIKENESSES:]
        self.likeness_hours = [*self.likeness_hours, now][-MOST_LIKENESSES:]
        return False

    def forget_before(self, hour: int) -> None:
        for keys in (self.photos, self.fingerprints):
            for key in [key for key, came in keys.items() if came < hour]:
                del keys[key]
        old = bisect_left(self.likeness_hours, hour)
        self.likenesses, self.likeness_hours = self.likenesses[old:], self.likeness_hours[old:]


def _remember(keys: dict[str, int], key: str, now: int) -> bool:
    """Returns whether it was there already."""
    known = key in keys
    keys.setdefault(key, now)
    if len(keys) > MOST_KEYS:
        del keys[next(iter(keys))]
    return known
