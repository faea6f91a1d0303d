"""Finds the sky: what is smooth, of a colour that air can have, and open to the top."""

import cv2
import numpy as np

from hazegrid.features.photo.picture import Picture, Pixels, quantiles, square


def find_sky(picture: Picture) -> Pixels:
    """A mask over `picture.small`."""
    rgb = cv2.medianBlur(picture.small, 3)  # drops wires and noise, and keeps the skyline
    red, green, blue = (plane.astype(np.float32) for plane in cv2.split(rgb))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    rough = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))
    # Haze weakens every edge, so what counts as one follows the picture's range.
    low, high = quantiles(grey, 0.02, 0.98)
    smooth = rough <= min(max(0.05 * (high - low), 3), 9)
    # Air scatters blue, white, or the yellow and red of dust and a low sun; never green or purple.
    airy = (green < 1.06 * np.maximum(red, blue) + 3) & (green > 0.92 * np.minimum(red, blue) - 3)
    lit = (grey > 0.55 * high) | ((blue > 1.2 * red) & (blue > 0.45 * high))
    candidates = cv2.morphologyEx((smooth & airy & lit).view(np.uint8), cv2.MORPH_OPEN, square(3))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(candidates, connectivity=4)
    keep = stats[:, cv2.CC_STAT_TOP] < 0.2 * len(grey)  # a window frame or eaves may lie above
    keep &= stats[:, cv2.CC_STAT_AREA] > 0.005 * grey.size
    keep[0] = False
    return np.asarray(keep[labels])
