"""The five features of the MCS-RF paper, on linear RGB."""

import math

import cv2
import numpy as np

from hazegrid.photo.picture import Picture, Pixels, dark_channel, darkest, length, steps

FLOOR = 1e-4  # added before a logarithm; a third of the smallest 8-bit step

Tile = tuple[slice, slice]


def paper_features(picture: Picture) -> dict[str, float]:
    sky, scenery = split(picture.light)
    hue, saturation, brightness = hsi_differences(picture.linear[sky])
    return {
        "log_spatial_contrast": math.log(spatial_contrast(picture.light) + FLOOR),
        "transmission": transmission(picture, scenery),
        "log_hue_difference": math.log(hue + FLOOR),
        "log_saturation_difference": math.log(saturation + FLOOR),
        "log_intensity_difference": math.log(brightness + FLOOR),
    }


def split(light: Pixels) -> tuple[Tile, list[Tile]]:
    """Of the 3 × 3 tiles, the one whose intensity varies least, and the three that vary most."""
    rows, columns = ([slice(n * i // 3, n * (i + 1) // 3) for i in range(3)] for n in light.shape)
    tiles = sorted(((r, c) for r in rows for c in columns), key=lambda t: float(light[t].var()))
    return tiles[0], tiles[-3:]


def spatial_contrast(light: Pixels) -> float:
    """F_ig, from Equation 3: the mean gradient of intensity."""
    return float(length(*steps(light)).mean())


def transmission(picture: Picture, scenery: list[Tile]) -> float:
    """F_id, Equation 6, averaged over the scenery tiles."""
    linear, dark = picture.linear, picture.dark
    # The airlight is the colour of the brightest 0.1% of the dark channel.
    rank = dark.size - max(dark.size // 1000, 1)
    brightest = (dark >= np.sort(dark, axis=None)[rank]).view(np.uint8)
    airlight = np.maximum(cv2.mean(linear, brightest)[:3], FLOOR)
    veils = [dark_channel(cv2.transform(linear[tile], np.diag(1 / airlight))) for tile in scenery]
    return max(1 - float(np.mean([veil.mean() for veil in veils])), 0.0)


def hsi_differences(linear: Pixels) -> tuple[float, float, float]:
    """F_ih, F_is and F_ii, Equations 9 to 13. Hue is in turns, and differenced on the circle."""
    red, green, blue = cv2.split(linear)
    brightness = (red + green + blue) / 3
    saturation = (brightness - darkest(linear)) / np.maximum(brightness, 1e-9)
    hue = np.arctan2(math.sqrt(3) * (green - blue), 2 * red - green - blue) / math.tau
    turns = (step - np.round(step) for step in steps(hue))
    return (
        float(length(*turns).mean()),
        float(length(*steps(saturation)).mean()),
        float(length(*steps(brightness)).mean()),
    )
