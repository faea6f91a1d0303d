"""Three ways to tell that two photos are alike: equal pixels, a copy, or the same view."""

import hashlib

import cv2
import numpy as np

from hazegrid.photo.picture import Picture, Pixels, length


def fingerprint(picture: Picture) -> str:
    return hashlib.sha256(picture.rgb.tobytes()).hexdigest()[:24]


def likeness(picture: Picture) -> bytes:
    """Luma on a 16 × 16 grid. Compression averages out of it; a change of light does not."""
    cells = _shrunk(picture.grey, 16)
    # Fog leaves little but faint detail to tell two frames apart, so detail is stretched.
    detail = cells - cv2.GaussianBlur(cells, (0, 0), 1.5)
    levels = 128 + 0.7 * (cells - 128) + 20 * detail / (detail.std() + 0.5)
    return bytes(np.round(levels).clip(0, 255).astype(np.uint8).tobytes())


def view(picture: Picture) -> bytes:
    """Where the edges are and which way they run, on a 6 × 5 grid."""
    light = cv2.GaussianBlur(np.log(_shrunk(picture.grey, 96) + 10), (0, 0), 0.8)
    across, down = cv2.Sobel(light, -1, 1, 0), cv2.Sobel(light, -1, 0, 1)
    strength = length(across, down) + 1e-9
    cos, sin = across / strength, down / strength
    # Haze and shade scale all the edges of a neighbourhood alike, which this undoes.
    edge = strength / (cv2.GaussianBlur(strength, (0, 0), 6) + strength.mean() / 2 + 0.005)
    planes = cv2.merge([edge, 1.5 * edge * (cos**2 - sin**2), 4 * edge * cos * sin, 2 * edge * cos])
    cells = cv2.resize(cv2.GaussianBlur(planes, (0, 0), 3), (6, 5), interpolation=cv2.INTER_AREA)
    # Every view has sky above ground, so only what varies along a row tells them apart.
    cells = cells - cells.mean(axis=1, keepdims=True)
    unit = cells / max(float(np.linalg.norm(cells)), 0.01)
    return bytes(np.round(127 * unit).astype(np.int8).tobytes())


def _shrunk(grey: Pixels, side: int) -> Pixels:
    return cv2.resize(grey.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
