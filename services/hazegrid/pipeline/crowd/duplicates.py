"""Detects photo messages that are delivered twice, and pictures that are sent twice."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.messages.crowd import PhotoFeatures

MAX_KEYS, MAX_THUMBNAILS = 50_000, 5000
SAME_PICTURE_GAP = 1.0  # the most grey levels by which copies' thumbnails differ, on average


class Upload(NamedTuple):
    """The hour in which a photo arrived, and the code of the device that sent it."""

    hour: int
    device: str


class DuplicateIndex(BaseModel):
    """Identifiers of recent photos, each with its first upload. When full, it drops the oldest."""

    photos: dict[str, Upload] = {}  # by the photo's key
    fingerprints: dict[str, Upload] = {}  # by the hash of the pixels
    thumbnails: Packed = np.zeros((0, 0), np.uint8)  # [photo, pixel]
    thumbnail_uploads: list[Upload] = []

    def delivered_before(self, photo: PhotoFeatures, now: int) -> bool:
        """Records the photo's key, and returns whether that key had been recorded already."""
        return bool(_record(self.photos, photo.photo, Upload(now, photo.device)))

    def seen_before(self, photo: PhotoFeatures, now: int) -> Upload | None:
        """Records the picture. If it is a copy, even a resized one, returns the first upload."""
        upload = Upload(now, photo.device)
        if first := _record(self.fingerprints, photo.fingerprint, upload):
            return first
        earlier, new = self.thumbnails.reshape(-1, len(photo.thumbnail)), photo.thumbnail
        gaps = (np.maximum(earlier, new) - np.minimum(earlier, new)).sum(1, np.uint16)
        if len(gaps) and gaps.min() <= SAME_PICTURE_GAP * len(new):
            return self.thumbnail_uploads[int(gaps.argmin())]
        self.thumbnails = np.vstack([earlier, new])[-MAX_THUMBNAILS:]
        self.thumbnail_uploads = [*self.thumbnail_uploads, upload][-MAX_THUMBNAILS:]
        return None

    def devices(self) -> set[str]:
        """Returns the code of every device that has an upload here."""
        uploads = chain(self.photos.values(), self.fingerprints.values(), self.thumbnail_uploads)
        return {upload.device for upload in uploads}

    def forget(self, unwanted: Callable[[Upload], bool]) -> None:
        """Removes the identifiers of every upload for which `unwanted` returns true."""
        self.photos = {key: each for key, each in self.photos.items() if not unwanted(each)}
        self.fingerprints = {k: each for k, each in self.fingerprints.items() if not unwanted(each)}
        kept = [row for row, each in enumerate(self.thumbnail_uploads) if not unwanted(each)]
        self.thumbnails = self.thumbnails[kept]
        self.thumbnail_uploads = [self.thumbnail_uploads[row] for row in kept]


def _record(uploads: dict[str, Upload], key: str, upload: Upload) -> Upload | None:
    """Stores `upload` under a new key. For a key that is known, returns its earlier upload."""
    earlier = uploads.get(key)
    uploads.setdefault(key, upload)
    if len(uploads) > MAX_KEYS:
        del uploads[next(iter(uploads))]
    return earlier
