"""Measures the colour, contrast and darkness of five regions of a photo.

These features are additions to those of the MCS-RF paper, which are in `mcs_rf`.
"""

import math

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.picture import Picture, length, steps

NOISE_FLOOR = 0.004  # added to light before dividing by it; darker pixels are mostly noise
MIN_LIGHT = 1 / (255 * 12.92)  # the least light that 8-bit sRGB can show
FAR_DEPTH, MIN_FAR_AREA = 1 / 4, 0.005  # of the far region, as shares of the picture


def haze_features(picture: Picture, sky: Array) -> dict[str, float]:
    """Returns five haze measures for each of five regions, named like `far_log_dark`.

    `sky` is the mask that `find_sky` returns.
    """
    contrast = _contrast(picture.light)
    linear, contrast, dark = (
        cv2.resize(plane, sky.shape[::-1], interpolation=cv2.INTER_AREA)
        for plane in (picture.linear, contrast, picture.dark)
    )
    features: dict[str, float] = {}
    for name, region in _regions(sky).items():
        mask = region.view(np.uint8)
        red, green, blue = (channel + NOISE_FLOOR for channel in cv2.mean(linear, mask)[:3])
        total = red + green + blue
        features |= {
            f"{name}_blue": blue / total,
            f"{name}_red": red / total,
            f"{name}_log_contrast": math.log(cv2.mean(contrast, mask)[0] + 1e-3),
            f"{name}_log_dark": math.log((cv2.mean(dark, mask)[0] + NOISE_FLOOR) / MIN_LIGHT),
            f"{name}_log_light": math.log(total / 3 / MIN_LIGHT),
        }
    return features


def _contrast(light: Array) -> Array:
    """Returns each pixel's gradient divided by the light around it, so that exposure cancels."""
    light = cv2.GaussianBlur(light, (3, 3), 0.8)  # the finest detail is mostly compression's
    gradient = cv2.copyMakeBorder(length(*steps(light)), 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return np.asarray(gradient / (cv2.blur(light, (5, 5)) + NOISE_FLOOR))


def _regions(sky: Array) -> dict[str, Array]:
    """Returns masks of the picture's three horizontal thirds, its sky and its farthest ground."""
    rows = np.broadcast_to(np.arange(len(sky))[:, None] / len(sky), sky.shape)
    top, bottom = rows < 1 / 3, rows >= 2 / 3
    middle = ~top & ~bottom
    # The highest ground in a column is the farthest. Counting pixels is steadier than tracing
    # the skyline, which jumps whenever a patch joins the sky.
    far = ~sky & (np.cumsum(~sky, axis=0) <= len(sky) * FAR_DEPTH)
    return {
        "top": top,
        "middle": middle,
        "bottom": bottom,
        "sky": sky if sky.any() else top,
        "far": far if far.mean() > MIN_FAR_AREA else middle,
    }
