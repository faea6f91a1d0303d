"""Finds the sky: what is smooth or cloud-bright, of a colour that air can have, and high up."""

import cv2
import numpy as np

from hazegrid.photo.picture import Picture, Pixels, quantiles, square


def find_sky(picture: Picture) -> Pixels:
    """A mask over `picture.small`."""
    rgb = cv2.medianBlur(picture.small, 3)  # drops wires and noise, and keeps the skyline
    red, green, blue = (plane.astype(np.float32) for plane in cv2.split(rgb))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    low, high = quantiles(grey, 0.02, 0.95)
    (ground,) = quantiles(grey[2 * len(grey) // 3 :], 0.75)

    # Haze weakens every edge, so what counts as one follows the picture's range.
    edge = min(max(0.06 * (high - low), 3), 10)
    rough = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))
    cloud = (grey > 1.4 * ground) & (blue >= red) & (rough <= 3 * edge)
    # Air is blue, white, or the yellow and red of dust and a low sun; never green or purple.
    airy = (green < 1.1 * np.maximum(red, blue) + 3) & (green > 0.9 * np.minimum(red, blue) - 3)
    airy &= blue > 0.3 * red
    lit = (grey > 0.55 * high) | ((blue > 1.2 * red) & (blue > 0.45 * high))

    likely = (((rough <= edge) | cloud) & airy & lit).view(np.uint8)
    opened = cv2.morphologyEx(likely, cv2.MORPH_OPEN, square(3))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(opened, connectivity=4)
    keep = stats[:, cv2.CC_STAT_TOP] < 0.25 * len(grey)  # a window frame or eaves may lie above
    keep &= stats[:, cv2.CC_STAT_AREA] > 0.005 * grey.size
    keep[0] = False
    return np.asarray(keep[np.asarray(labels, np.intp)])
