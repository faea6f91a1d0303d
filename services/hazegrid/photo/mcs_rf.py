"""The five photo features of the MCS-RF paper, computed on linear RGB."""

import math

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.picture import Picture, dark_channel, darkest, length, steps

FLOOR = 1e-4  # added before a logarithm; a third of the smallest 8-bit step
AIRLIGHT_ONE_IN = 1000  # the airlight is the colour of the brightest 0.1% of the dark channel

Tile = tuple[slice, slice]


def mcs_rf_features(picture: Picture) -> dict[str, float]:
    """Returns the paper's five features by name. They tend to fall as haze thickens."""
    sky, scenery = split(picture.light)
    hue, saturation, brightness = hsi_differences(picture.linear[sky])
    return {
        "log_spatial_contrast": math.log(spatial_contrast(picture.light) + FLOOR),
        "transmission": transmission(picture, scenery),
        "log_hue_difference": math.log(hue + FLOOR),
        "log_saturation_difference": math.log(saturation + FLOOR),
        "log_intensity_difference": math.log(brightness + FLOOR),
    }


def split(light: Array) -> tuple[Tile, list[Tile]]:
    """Cuts the picture into 3 × 3 tiles, and returns the sky tile and the three scenery tiles.

    As in the paper, the sky's intensity varies least, and the scenery's varies most.
    """
    rows, columns = ([slice(n * i // 3, n * (i + 1) // 3) for i in range(3)] for n in light.shape)
    tiles = sorted(((r, c) for r in rows for c in columns), key=lambda t: float(light[t].var()))
    return tiles[0], tiles[-3:]


def spatial_contrast(light: Array) -> float:
    """Returns a plane's mean gradient. For intensity, this is the paper's F_ig (Equation 3)."""
    return float(length(*steps(light)).mean())


def transmission(picture: Picture, scenery: list[Tile]) -> float:
    """Estimates the share of the scenery's light that gets through the haze, from 0 to 1.

    This is the paper's F_id (Equation 6), by the dark channel prior, averaged over the tiles.
    """
    linear, dark = picture.linear, picture.dark
    rank = dark.size - max(dark.size // AIRLIGHT_ONE_IN, 1)
    brightest = (dark >= np.sort(dark, axis=None)[rank]).view(np.uint8)
    airlight = np.maximum(cv2.mean(linear, brightest)[:3], FLOOR)
    veils = [dark_channel(cv2.transform(linear[tile], np.diag(1 / airlight))) for tile in scenery]
    return max(1 - float(np.mean([veil.mean() for veil in veils])), 0.0)


def hsi_differences(linear: Array) -> tuple[float, float, float]:
    """Returns the mean gradients of hue, saturation and intensity.

    They are the paper's F_ih, F_is and F_ii (Equations 9 to 13). Hue is an angle in whole turns,
    so its differences are taken around the circle.
    """
    red, green, blue = cv2.split(linear)
    brightness = (red + green + blue) / 3
    saturation = (brightness - darkest(linear)) / np.maximum(brightness, 1e-9)
    hue = np.arctan2(math.sqrt(3) * (green - blue), 2 * red - green - blue) / math.tau
    turns = (step - np.round(step) for step in steps(hue))
    return float(length(*turns).mean()), spatial_contrast(saturation), spatial_contrast(brightness)
