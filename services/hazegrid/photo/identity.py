"""Identifiers that tell whether two photos have equal pixels, are copies, or show one view."""

import hashlib

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.picture import Picture, length


def fingerprint(picture: Picture) -> str:
    """Returns a hash of the photo's pixels, after they are resized and turned upright.

    The EXIF orientation is the only EXIF tag that affects the hash.
    """
    return hashlib.sha256(picture.rgb.tobytes()).hexdigest()[:24]


def likeness(picture: Picture) -> bytes:
    """Returns a grey thumbnail of 16 × 16 bytes, by which resized copies are recognised.

    Compression barely changes the thumbnail, but a change of light does.
    """
    cells = _shrunk(picture.grey, 16)
    # Fog leaves little but faint detail to tell two frames apart, so detail is stretched.
    detail = cells - cv2.GaussianBlur(cells, (0, 0), 1.5)
    levels = 128 + 0.7 * (cells - 128) + 20 * detail / (detail.std() + 0.5)
    return bytes(np.round(levels).clip(0, 255).astype(np.uint8).tobytes())


def view(picture: Picture) -> bytes:
    """Returns a descriptor of the scene: its edges' strength and direction on a 6 × 5 grid.

    It is 120 signed bytes. Two photos of one view have descriptors with a high cosine.
    """
    light = cv2.GaussianBlur(np.log(_shrunk(picture.grey, 96) + 10), (0, 0), 0.8)
    across, down = cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)
    strength = length(across, down) + 1e-9
    cos, sin = across / strength, down / strength
    # Haze and shade scale all the edges of a neighbourhood alike, so divide by the local mean.
    edge = strength / (cv2.GaussianBlur(strength, (0, 0), 6) + strength.mean() / 2 + 0.005)
    planes = cv2.merge([edge, 1.5 * edge * (cos**2 - sin**2), 4 * edge * cos * sin, 2 * edge * cos])
    cells = cv2.resize(cv2.GaussianBlur(planes, (0, 0), 3), (6, 5), interpolation=cv2.INTER_AREA)
    # Every view has sky above ground, so only variation along a row tells views apart.
    cells = cells - cells.mean(axis=1, keepdims=True)
    unit = cells / max(float(np.linalg.norm(cells)), 0.01)
    return bytes(np.round(127 * unit).astype(np.int8).tobytes())


def _shrunk(grey: Array, side: int) -> Array:
    return cv2.resize(grey.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
