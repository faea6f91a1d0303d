"""Features past the paper's: colour, contrast and veil, by band and about the skyline.

Most are ratios, so that exposure cancels. They are scaled to lie away from zero.
"""

import math

import cv2
import numpy as np

from hazegrid.features.photo.picture import (
    Picture,
    Pixels,
    darkest,
    intensity,
    length,
    square,
    steps,
)

DIM = 0.004  # added to any light that divides: below it, a camera records mostly noise


def haze_features(picture: Picture, sky: Pixels) -> dict[str, float]:
    light = intensity(picture.linear)
    contrast = length(*steps(light)) / (cv2.blur(light, (5, 5))[:-1, :-1] + DIM)
    contrast = cv2.copyMakeBorder(contrast, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    size = sky.shape[1], sky.shape[0]
    linear, light, contrast, dark = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
        for plane in (
            picture.linear,
            light,
            contrast,
            cv2.erode(darkest(picture.linear), square(7)),
        )
    )
    features = {"sky_share_plus_one": 1 + float(sky.mean())}
    for name, mask in _regions(sky).items():
        red, green, blue = (channel + DIM for channel in cv2.mean(linear, mask.view(np.uint8))[:3])
        features |= {
            f"{name}_blue": blue / (red + green + blue),
            f"{name}_red": red / (red + green + blue),
            f"{name}_log_contrast": math.log(float(contrast[mask].mean()) / 10 + 1e-4),
            f"{name}_log_dark": math.log(100 * float(dark[mask].mean()) + 10 * DIM) + 5,
            f"{name}_log_light": math.log(red + green + blue) + 5,
        }
    return features


def _regions(sky: Pixels) -> dict[str, Pixels]:
    rows = np.broadcast_to(np.arange(len(sky))[:, None] / len(sky), sky.shape)
    top, bottom = rows < 1 / 3, rows >= 2 / 3
    middle = ~top & ~bottom
    return {"top": top, "middle": middle, "bottom": bottom, "sky": sky if sky.any() else top}
