"""A decoded photo, and the image operations that several of its measures share."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from hazegrid.domain.arrays import Array

PATCH = 7  # the side of the dark channel's block, in pixels

# The linear light of each 8-bit value, by the sRGB standard's formula.
_CODES = np.arange(256) / 255
_LIGHT = np.where(_CODES <= 0.04045, _CODES / 12.92, ((_CODES + 0.055) / 1.055) ** 2.4).astype("f4")


@dataclass(frozen=True)
class Picture:
    """A photo in several forms. Each is [row, column], or [row, column, channel] for RGB."""

    rgb: Array  # 8-bit sRGB
    grey: Array  # 8-bit luma
    linear: Array  # RGB in proportion to light, 0 to 1
    light: Array  # intensity: the mean of the three linear channels
    dark: Array  # the dark channel: the least linear value in a block around each pixel
    small: Array  # 8-bit sRGB at half the size

    @classmethod
    def of(cls, rgb: Array) -> Self:
        """Derives all the forms from an 8-bit sRGB image."""
        small = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grey, linear = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), linearise(rgb)
        light = cv2.transform(linear, np.full((1, 3), 1 / 3))
        return cls(rgb, grey, linear, light, linearise(dark_channel(rgb)), small)


def linearise(rgb: Array) -> Array:
    """Converts 8-bit sRGB to linear light. This stands in for radiometric calibration."""
    return cv2.LUT(rgb, _LIGHT)


def darkest(rgb: Array) -> Array:
    """Returns the least of the three channels at each pixel."""
    red, green, blue = cv2.split(rgb)
    return cv2.min(cv2.min(red, green), blue)


def brightest(rgb: Array) -> Array:
    """Returns the greatest of the three channels at each pixel."""
    red, green, blue = cv2.split(rgb)
    return cv2.max(cv2.max(red, green), blue)


def dark_channel(rgb: Array) -> Array:
    """Returns the least value of any channel in a block around each pixel (MCS-RF, Equation 4)."""
    return cv2.erode(darkest(rgb), square(PATCH))


def steps(plane: Array) -> tuple[Array, Array]:
    """Returns each pixel less its right-hand neighbour, and each pixel less the one below it."""
    return plane[:-1, :-1] - plane[:-1, 1:], plane[:-1, :-1] - plane[1:, :-1]


def length(across: Array, down: Array) -> Array:
    """Returns the gradient's magnitude at each pixel, from its two components."""
    # Not cv2.magnitude, whose last bit varies with where the arrays lie in memory.
    return np.asarray(np.sqrt(across * across + down * down))


def square(side: int) -> Array:
    """Returns a square structuring element, for erosion and other morphology."""
    return np.ones((side, side), np.uint8)


def quantiles(plane: Array, *shares: float, mask: Array | None = None) -> list[int]:
    """Returns quantiles of an 8-bit plane. It uses a histogram, which is faster than sorting."""
    below = np.cumsum(cv2.calcHist([plane], [0], mask, [256], [0, 256]))
    return [int(np.searchsorted(below, share * below[-1])) for share in shares]
