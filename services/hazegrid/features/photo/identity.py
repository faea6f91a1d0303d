"""Three ways to tell that two photos are alike: equal pixels, a copy, or the same view."""

import hashlib

import cv2
import numpy as np

from hazegrid.features.photo.picture import Picture


def fingerprint(picture: Picture) -> str:
    return hashlib.sha256(picture.rgb.tobytes()).hexdigest()[:24]


def likeness(picture: Picture) -> bytes:
    return cv2.resize(picture.grey, (16, 16), interpolation=cv2.INTER_AREA).tobytes()


def view(picture: Picture) -> bytes:
    cells = cv2.resize(picture.grey.astype("f4"), (16, 8), interpolation=cv2.INTER_AREA)
    cells -= cells.mean(axis=1, keepdims=True)
    return bytes(np.round(127 * cells / (np.linalg.norm(cells) + 1e-6)).astype(np.int8).tobytes())
