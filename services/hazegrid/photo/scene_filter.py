"""Decides whether a photo shows the open air by day.

Smog makes a photo flat, soft and oddly coloured, so most rules look for things that haze does not
produce: hard edges, lamps, deep shadow, or ground brighter than the sky. A very dark or blank frame
is refused too. A network, if there is one, also refuses what it recognises as something else.
"""

from typing import NamedTuple

import cv2
import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import RefusalCode
from hazegrid.photo.imagenet import OUTDOORS, ROOMS, SCREENS
from hazegrid.photo.picture import Picture, brightest, darkest, quantiles, square

REASONS: dict[RefusalCode, str] = {
    "screenshot": "this looks like a screenshot or a drawing: send a photo from the camera",
    "night": "this looks too dark, or lit by lamps: take the photo in daylight",
    "close-up": "this looks like a close-up: aim at a distant skyline, with sky above it",
    "no-sky": "no sky can be made out: aim at a distant skyline, with a third of the frame sky",
    "indoors": "this looks like a room or a wall: go outside and aim at a distant skyline",
    "blurred": "the photo is blurred: wipe the lens, focus on the distance and hold still",
}

# Levels and steps are 8-bit. Areas are shares of the pixels that a rule looks at.
# Ground outshines the sky if it is `BRIGHTER_STEP` levels brighter.
MIN_SKY_AREA, HAZY_VEIL, BRIGHTER_STEP = 0.04, 0.3, 5
VIVID_SATURATION, VIVID_LEVEL, CLOSE_UP_VIVID_AREA, ROOM_VIVID_AREA = 140, 110, 0.3, 0.1
FLAT_AREA, HARD_STEP, HARD_EDGE_AREA = 0.6, 50, 0.003  # in a drawing
DARK_SKY, DARK_HIGHLIGHTS, DARK_MEDIAN, DAYLIGHT_SKY = 80, 60, 70, 150
LAMP_STEP, LAMP_OVER_SKY, LAMP_AREA = 50, 1.35, 0.005
DIM_HIGHLIGHTS, GLARE, GLARE_AREA = 100, 230, 0.001
BACKDROP_BOTTOM_AREA, BACKDROP_CENTRE_AREA = 0.5, 0.7  # of what passes for sky in a close-up
OPEN_TOP, PARTIAL_TOP, BLUE_TOP, SCANT_TOP = 0.88, 0.5, 0.25, 0.2  # sky's area in the top quarter
WIDE_SKY_AREA, TINT, OUTSHONE_AREA = 1 / 3, 0.15, 0.13  # `TINT` is a clear warmth or blueness
STRONG_STEP, SHARP_RATIO = 40, 0.21  # a step over eight pixels, and its share within one pixel
# The least probability of an outdoor class, in clear air and in thick haze, by the photo's veil.
# Haze leaves the network less to recognise.
VEILS, MIN_OUTDOORS = (0.3, 0.7), (0.1, 0.03)
LIKELY_KIND = 0.25  # the probability at which a refused photo is called a room or a screen


class _SkyLight(NamedTuple):
    """Measures of the sky's light, or of the top quarter's if the photo has no sky."""

    level: float  # of the strongest channel, since a deep blue sky has little luma
    warmth: float  # red less blue, divided by the greater of them
    outshone: float  # the share of the lower two thirds that is ground, and brighter than the sky
    veil: float  # the shadows' level divided by the highlights'; haze lifts it towards 1


def refusal_code(picture: Picture, sky: Array, classes: Array | None) -> RefusalCode | None:
    """Returns the code of the first rule that refuses a photo, or None if it is usable.

    `classes` are a network's probabilities of ImageNet's classes, if there is a network.
    """
    light, vivid = _sky_light(picture, sky), _vivid_share(picture, sky)
    has_sky, hazy = sky.mean() >= MIN_SKY_AREA, light.veil > HAZY_VEIL
    if _is_drawn(picture.grey):
        return "screenshot"
    if _is_night(picture, light, has_sky):
        return "night"
    if classes is not None and (kind := _other_subject(classes, light.veil)):
        return kind
    if not hazy and (vivid > CLOSE_UP_VIVID_AREA or _has_backdrop(sky)):
        return "close-up"
    if np.ptp(picture.rgb) == 0 or not (has_sky or hazy):  # the first is a blank frame
        return "no-sky"
    if not hazy and _is_ceiling(sky, light, vivid):
        return "indoors"
    return "blurred" if _is_blurred(picture.grey) else None


def _other_subject(classes: Array, veil: float) -> RefusalCode | None:
    """Says what the network takes a photo for, unless it may well be an outdoor scene."""
    if classes[OUTDOORS].sum() >= np.interp(veil, VEILS, MIN_OUTDOORS):
        return None
    if classes[SCREENS].sum() > LIKELY_KIND:
        return "screenshot"
    return "indoors" if classes[ROOMS].sum() > LIKELY_KIND else "close-up"


def _sky_light(picture: Picture, sky: Array) -> _SkyLight:
    grey = cv2.cvtColor(picture.small, cv2.COLOR_RGB2GRAY)
    above = sky.astype(np.uint8)
    if not sky.any():
        above[: len(sky) // 4] = 1
    red, green, blue = cv2.mean(picture.small, above)[:3]
    (middle,) = quantiles(grey, 0.5, mask=above)
    return _SkyLight(
        level=max(red, green, blue),
        warmth=(red - blue) / (max(red, blue) + 1),
        outshone=float(((grey > middle + BRIGHTER_STEP) & ~sky)[len(grey) // 3 :].mean()),
        veil=quantiles(darkest(picture.small), 0.02)[0] / max(quantiles(grey, 0.98)[0], 1),
    )


def _vivid_share(picture: Picture, sky: Array) -> float:
    """Returns the share of pixels that are bright, saturated and warm, and are not sky.

    Air washes such colours out of anything distant, so they suggest a nearby subject.
    """
    _, saturation, value = cv2.split(cv2.cvtColor(picture.small, cv2.COLOR_RGB2HSV))
    warm = picture.small[..., 0] > picture.small[..., 2]
    return float(((saturation > VIVID_SATURATION) & (value > VIVID_LEVEL) & warm & ~sky).mean())


def _is_drawn(grey: Array) -> bool:
    """Detects a screenshot or a drawing, by perfectly even fills and hard edges throughout."""
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(2))
    even = all((half == 0).mean() > FLAT_AREA for half in np.array_split(spread, 2))
    return even and all((t > HARD_STEP).mean() > HARD_EDGE_AREA for t in np.array_split(spread, 3))


def _is_night(picture: Picture, light: _SkyLight, has_sky: bool) -> bool:
    """Detects a night photo: it is dark all over, or has a dim sky and spots of lamplight."""
    (highlights,) = quantiles(grey := picture.grey, 0.9)
    if light.level < DARK_SKY and highlights < DARK_HIGHLIGHTS:
        return True
    # A red or a blue lamp has little luma, so glare is looked for in each channel.
    if highlights < DIM_HIGHLIGHTS and (brightest(picture.rgb) > GLARE).mean() > GLARE_AREA:
        return True
    if light.level > DAYLIGHT_SKY or not (has_sky or quantiles(grey, 0.5)[0] < DARK_MEDIAN):
        return False
    if quantiles(grey[2 * len(grey) // 3 :], 0.5)[0] > light.level:
        return False  # sunlit ground under a dark sky; lamps light only patches
    spots = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, square(7)) > LAMP_STEP
    return bool((spots & (grey > LAMP_OVER_SKY * light.level)).mean() > LAMP_AREA)


def _has_backdrop(sky: Array) -> bool:
    """Detects a close-up of an object, by a plain backdrop that also passes for sky below it."""
    height, width = sky.shape
    centre = sky[height // 4 : -height // 4, width // 4 : -width // 4]
    bottom = sky[-height // 10 :]
    return bool(bottom.mean() > BACKDROP_BOTTOM_AREA and centre.mean() < BACKDROP_CENTRE_AREA)


def _is_ceiling(sky: Array, light: _SkyLight, vivid: float) -> bool:
    """Returns whether the supposed sky is more likely a ceiling or a wall.

    A real sky is usually blue or wide, and brighter than the ground. A ceiling usually is not.
    """
    top = sky[: len(sky) // 4].mean()
    _, _, stats, _ = cv2.connectedComponentsWithStats(sky.view(np.uint8), connectivity=4)
    widest = stats[1:, cv2.CC_STAT_AREA].max() / sky.size
    if top > OPEN_TOP or widest > WIDE_SKY_AREA or (light.warmth < -TINT and top > BLUE_TOP):
        return False
    signs = (light.warmth > TINT, vivid > ROOM_VIVID_AREA, top < PARTIAL_TOP, top < SCANT_TOP)
    return light.outshone > OUTSHONE_AREA or sum(map(bool, signs)) >= 2


def _is_blurred(grey: Array) -> bool:
    """Detects blur, by comparing the largest steps over one pixel with those over eight.

    Haze lowers both alike, whereas blur widens an edge and so lowers only the first.
    """
    for plane in (grey, cv2.transpose(grey)):  # shake smears one direction only
        near, far = (quantiles(cv2.absdiff(plane[n:], plane[:-n]), 0.999)[0] for n in (1, 8))
        if far > STRONG_STEP and near < SHARP_RATIO * far:
            return True
    return False
