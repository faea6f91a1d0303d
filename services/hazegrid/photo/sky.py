"""Finds the sky in a photo."""

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.photo.picture import Picture, quantiles, square

# An edge is a step of this share of the picture's range, kept within bounds in 8-bit levels.
EDGE_SHARE, MIN_EDGE, MAX_EDGE = 0.06, 3, 10
CLOUD_BRIGHTNESS, CLOUD_ROUGHNESS = 1.4, 3  # times the ground's level, and times an edge's step
# The sky's green lies between its red and its blue, give or take these factors and levels.
MAX_GREEN, MIN_GREEN, GREEN_SLACK = 1.1, 0.9, 3
MIN_BLUE, DEEP_BLUE = 0.3, 1.2  # times the red: in any sky, and in a clear one
MIN_GREY, MIN_DEEP_BLUE = 0.55, 0.45  # the sky's least level, as a share of the highlights'
MAX_TOP, MIN_AREA = 0.25, 0.005  # of a patch of sky, as shares of the picture's height and area


def find_sky(picture: Picture) -> Array:
    """Returns a mask of the sky, with the size of `picture.small`.

    Sky is smooth or bright as a cloud, has a colour that air can have, and reaches near the top.
    """
    rgb = cv2.medianBlur(picture.small, 3)  # drops wires and noise, and keeps the skyline
    red, green, blue = (plane.astype(np.float32) for plane in cv2.split(rgb))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    low, high = quantiles(grey, 0.02, 0.95)
    (ground,) = quantiles(grey[2 * len(grey) // 3 :], 0.75)

    # Haze weakens every edge, so what counts as one follows the picture's range.
    edge = min(max(EDGE_SHARE * (high - low), MIN_EDGE), MAX_EDGE)
    rough = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))
    cloud = (grey > CLOUD_BRIGHTNESS * ground) & (blue >= red) & (rough <= CLOUD_ROUGHNESS * edge)
    # Air is blue, white, or the yellow and red of dust and a low sun; never green or purple.
    coloured = (green < MAX_GREEN * np.maximum(red, blue) + GREEN_SLACK) & (blue > MIN_BLUE * red)
    coloured &= green > MIN_GREEN * np.minimum(red, blue) - GREEN_SLACK
    lit = (grey > MIN_GREY * high) | ((blue > DEEP_BLUE * red) & (blue > MIN_DEEP_BLUE * high))

    likely = (((rough <= edge) | cloud) & coloured & lit).view(np.uint8)
    opened = cv2.morphologyEx(likely, cv2.MORPH_OPEN, square(3))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(opened, connectivity=4)
    keep = stats[:, cv2.CC_STAT_TOP] < MAX_TOP * len(grey)  # a window frame or eaves may lie above
    keep &= stats[:, cv2.CC_STAT_AREA] > MIN_AREA * grey.size
    keep[0] = False  # the background
    return np.asarray(keep[np.asarray(labels, np.intp)])
