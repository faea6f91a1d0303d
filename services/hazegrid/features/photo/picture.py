"""A decoded photo, in the forms that several measures share."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

_CODES = np.arange(256) / 255
_LIGHT = np.where(_CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4).astype("f4")


@dataclass(frozen=True)
class Picture:
    rgb: Pixels  # 8-bit sRGB
    grey: Pixels  # 8-bit luma
    linear: Pixels  # RGB in proportion to light, 0 to 1
    small: Pixels  # 8-bit sRGB at half the size

    @classmethod
    def of(cls, rgb: Pixels) -> Self:
        small = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cls(rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), linearise(rgb), small)


def linearise(rgb: Pixels) -> Pixels:
    """Inverts the sRGB curve: the practical form of radiometric calibration."""
    return cv2.LUT(rgb, _LIGHT)


def intensity(rgb: Pixels) -> Pixels:
    return cv2.transform(rgb, np.full((1, 3), 1 / 3))


def darkest(rgb: Pixels) -> Pixels:
    """The least of the three channels."""
    return np.asarray(np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2]))


def steps(plane: Pixels) -> tuple[Pixels, Pixels]:
    """Each pixel less its neighbour to the right, and less the one below."""
    return plane[:-1, :-1] - plane[:-1, 1:], plane[:-1, :-1] - plane[1:, :-1]


def length(across: Pixels, down: Pixels) -> Pixels:
    # Not cv2.magnitude, whose last bit varies with where the arrays lie in memory.
    return np.asarray(np.sqrt(across * across + down * down))


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def quantiles(values: Pixels, *shares: float) -> list[float]:
    """By nearest rank; several times faster than NumPy's on arrays of this size."""
    ordered = np.sort(values, axis=None)
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]
