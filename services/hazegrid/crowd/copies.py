"""Knows a message that was delivered before, and a picture that was sent before."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.domain.internal import Sighting

MOST_KEYS = 50_000
MOST_LIKENESSES = 5000
SAME_PICTURE_GAP = 1.0  # the mean difference between a likeness and that of a resized copy


class Copies(BaseModel):
    # Dicts, for their order: the oldest goes first.
    photos: dict[str, None] = {}
    fingerprints: dict[str, None] = {}
    likenesses: Packed | None = None

    def delivered_before(self, sighting: Sighting) -> bool:
        return _remember(self.photos, sighting.photo)

    def seen_before(self, sighting: Sighting) -> bool:
        if _remember(self.fingerprints, sighting.fingerprint):
            return True
        earlier = sighting.likeness[None][:0] if self.likenesses is None else self.likenesses
        gaps = np.abs(earlier.astype(np.int16) - sighting.likeness).mean(axis=1)
        if (gaps <= SAME_PICTURE_GAP).any():
            return True
        self.likenesses = np.vstack([earlier[1 - MOST_LIKENESSES :], sighting.likeness])
        return False


def _remember(keys: dict[str, None], key: str) -> bool:
    """Returns whether it was there already."""
    known = key in keys
    keys[key] = None
    if len(keys) > MOST_KEYS:
        del keys[next(iter(keys))]
    return known
