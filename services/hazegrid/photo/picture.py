"""A decoded photo, in the forms that several measures share."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

PATCH = 7  # the dark channel's block, in pixels

_CODES = np.arange(256) / 255
_LIGHT = np.where(_CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4).astype("f4")


@dataclass(frozen=True)
class Picture:
    rgb: Pixels  # 8-bit sRGB
    grey: Pixels  # 8-bit luma
    linear: Pixels  # RGB in proportion to light, 0 to 1
    light: Pixels  # the mean of those three
    dark: Pixels  # the dark channel: the least of them in a block around each pixel
    small: Pixels  # 8-bit sRGB at half the size

    @classmethod
    def of(cls, rgb: Pixels) -> Self:
        small = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grey, linear = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), linearise(rgb)
        return cls(rgb, grey, linear, intensity(linear), linearise(dark_channel(rgb)), small)


def linearise(rgb: Pixels) -> Pixels:
    """Inverts the sRGB curve: the practical form of radiometric calibration."""
    return cv2.LUT(rgb, _LIGHT)


def intensity(rgb: Pixels) -> Pixels:
    return cv2.transform(rgb, np.full((1, 3), 1 / 3))


def darkest(rgb: Pixels) -> Pixels:
    """The least of the three channels."""
    red, green, blue = cv2.split(rgb)
    return cv2.min(cv2.min(red, green), blue)


def dark_channel(rgb: Pixels) -> Pixels:
    """The paper's Equation 4."""
    return cv2.erode(darkest(rgb), square(PATCH))


def steps(plane: Pixels) -> tuple[Pixels, Pixels]:
    """Each pixel less its neighbour to the right, and less the one below."""
    return plane[:-1, :-1] - plane[:-1, 1:], plane[:-1, :-1] - plane[1:, :-1]


def length(across: Pixels, down: Pixels) -> Pixels:
    # Not cv2.magnitude, whose last bit varies with where the arrays lie in memory.
    return np.asarray(np.sqrt(across * across + down * down))


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def quantiles(plane: Pixels, *shares: float, mask: Pixels | None = None) -> list[int]:
    """Of an 8-bit plane, from its histogram, which is many times faster than sorting."""
    below = np.cumsum(cv2.calcHist([plane], [0], mask, [256], [0, 256]))
    return [int(np.searchsorted(below, share * below[-1])) for share in shares]
