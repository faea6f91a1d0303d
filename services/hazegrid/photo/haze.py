"""Features past the paper's: colour, contrast and veil in five regions of the picture."""

import math

import cv2
import numpy as np

from hazegrid.photo.picture import Picture, Pixels, length, steps

DIM = 0.004  # added to any light that divides: below it, a camera records mostly noise
STEP = 1 / (255 * 12.92)  # the least light that 8-bit sRGB can show


def haze_features(picture: Picture, sky: Pixels) -> dict[str, float]:
    contrast = _contrast(picture.light)
    linear, contrast, dark = (
        cv2.resize(plane, sky.shape[::-1], interpolation=cv2.INTER_AREA)
        for plane in (picture.linear, contrast, picture.dark)
    )
    features: dict[str, float] = {}
    for name, region in _regions(sky).items():
        mask = region.view(np.uint8)
        red, green, blue = (channel + DIM for channel in cv2.mean(linear, mask)[:3])
        total = red + green + blue
        features |= {
            f"{name}_blue": blue / total,
            f"{name}_red": red / total,
            f"{name}_log_contrast": math.log(cv2.mean(contrast, mask)[0] + 1e-3),
            f"{name}_log_dark": math.log((cv2.mean(dark, mask)[0] + DIM) / STEP),
            f"{name}_log_light": math.log(total / 3 / STEP),
        }
    return features


def _contrast(light: Pixels) -> Pixels:
    """The gradient over the light around it, so that exposure cancels."""
    light = cv2.GaussianBlur(light, (3, 3), 0.8)  # the finest detail is mostly compression's
    gradient = cv2.copyMakeBorder(length(*steps(light)), 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return np.asarray(gradient / (cv2.blur(light, (5, 5)) + DIM))


def _regions(sky: Pixels) -> dict[str, Pixels]:
    rows = np.broadcast_to(np.arange(len(sky))[:, None] / len(sky), sky.shape)
    top, bottom = rows < 1 / 3, rows >= 2 / 3
    middle = ~top & ~bottom
    # The highest ground in a column is the farthest. Counting pixels is steadier than tracing
    # the skyline, which jumps whenever a patch joins the sky.
    far = ~sky & (np.cumsum(~sky, axis=0) <= len(sky) / 4)
    return {
        "top": top,
        "middle": middle,
        "bottom": bottom,
        "sky": sky if sky.any() else top,
        "far": far if far.mean() > 0.005 else middle,
    }
