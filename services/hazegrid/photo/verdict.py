"""Whether a photo shows the open air by day.

Smog is flat, soft and off-colour, so none of those refuses a photo. Each rule asks for something
that haze cannot produce: hard edges, lamps, deep shadow, or ground that outshines the sky.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from hazegrid.domain.errors import RefusalCode, Refused
from hazegrid.photo.picture import Picture, Pixels, darkest, quantiles, square

REASONS: dict[RefusalCode, str] = {
    "screenshot": "this looks like a screenshot or a drawing: send a photo from the camera",
    "night": "this looks too dark, or lit by lamps: take the photo in daylight",
    "close-up": "this looks like a close-up: aim at a distant skyline, with sky above it",
    "no-sky": "no sky can be made out: aim at a distant skyline, with a third of the frame sky",
    "indoors": "this looks like a room or a wall: go outside and aim at a distant skyline",
    "blurred": "the photo is blurred: wipe the lens, focus on the distance and hold still",
}


def refusal(picture: Picture, sky: Pixels) -> Refused | None:
    code = _fault(picture, sky)
    return None if code is None else Refused(code, REASONS[code])


@dataclass(frozen=True)
class _Light:
    """The sky's light, or the top quarter's where there is no sky. Levels are 8-bit."""

    level: float  # of the strongest channel, since a deep blue sky has little luma
    warmth: float  # red less blue, over the greater
    outshone: float  # the share of the lower two thirds that is brighter ground
    veil: float  # the deepest shadows over the highlights; airlight lifts it towards 1


def _fault(picture: Picture, sky: Pixels) -> RefusalCode | None:
    light, vivid = _light(picture, sky), _vivid_share(picture, sky)
    has_sky, hazy = sky.mean() >= 0.04, light.veil > 0.3
    if _is_drawn(picture.grey):
        return "screenshot"
    if _is_night(picture.grey, light, has_sky):
        return "night"
    if not hazy and (vivid > 0.3 or _has_backdrop(sky)):
        return "close-up"
    if np.ptp(picture.rgb) == 0 or not (has_sky or hazy):  # the first is a blank frame
        return "no-sky"
    if not hazy and _is_ceiling(sky, light, vivid):
        return "indoors"
    return "blurred" if _is_blurred(picture.grey) else None


def _light(picture: Picture, sky: Pixels) -> _Light:
    grey = cv2.cvtColor(picture.small, cv2.COLOR_RGB2GRAY)
    above = sky.astype(np.uint8)
    if not sky.any():
        above[: len(sky) // 4] = 1
    red, green, blue = cv2.mean(picture.small, above)[:3]
    (middle,) = quantiles(grey, 0.5, mask=above)
    return _Light(
        level=max(red, green, blue),
        warmth=(red - blue) / (max(red, blue) + 1),
        outshone=float(((grey > middle + 5) & ~sky)[len(grey) // 3 :].mean()),
        veil=quantiles(darkest(picture.small), 0.02)[0] / max(quantiles(grey, 0.98)[0], 1),
    )


def _vivid_share(picture: Picture, sky: Pixels) -> float:
    """Bright, saturated and warm. Air washes such colours out of anything far away."""
    _, saturation, value = cv2.split(cv2.cvtColor(picture.small, cv2.COLOR_RGB2HSV))
    warm = picture.small[..., 0] > picture.small[..., 2]
    return float(((saturation > 140) & (value > 110) & warm & ~sky).mean())


def _is_drawn(grey: Pixels) -> bool:
    """Perfectly even fills with hard edges, both from top to bottom."""
    spread = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(2))
    even = all((half == 0).mean() > 0.6 for half in np.array_split(spread, 2))
    return even and all((third > 50).mean() > 0.003 for third in np.array_split(spread, 3))


def _is_night(grey: Pixels, light: _Light, has_sky: bool) -> bool:
    """By day a camera exposes the sky bright, and little is brighter."""
    if light.level < 80 and quantiles(grey, 0.9)[0] < 60:
        return True
    if light.level > 150 or not (has_sky or quantiles(grey, 0.5)[0] < 70):
        return False
    if quantiles(grey[2 * len(grey) // 3 :], 0.5)[0] > light.level:
        return False  # sunlit ground under a dark sky; lamps light only patches
    spots = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, square(7)) > 50
    return bool((spots & (grey > 1.35 * light.level)).mean() > 0.005)


def _has_backdrop(sky: Pixels) -> bool:
    """A thing in the middle, with what passed for sky beneath it as well."""
    height, width = sky.shape
    centre = sky[height // 4 : -height // 4, width // 4 : -width // 4]
    return bool(sky[-height // 10 :].mean() > 0.5 and centre.mean() < 0.7)


def _is_ceiling(sky: Pixels, light: _Light, vivid: float) -> bool:
    """A grey or warm sky is the source of the light, and wide. A ceiling is neither."""
    top = sky[: len(sky) // 4].mean()
    _, _, stats, _ = cv2.connectedComponentsWithStats(sky.view(np.uint8), connectivity=4)
    widest = stats[1:, cv2.CC_STAT_AREA].max() / sky.size
    if top > 0.88 or widest > 1 / 3 or (light.warmth < -0.15 and top > 0.25):
        return False
    signs = (light.warmth > 0.15, vivid > 0.1, top < 0.5, top < 0.2)
    return light.outshone > 0.13 or sum(map(bool, signs)) >= 2


def _is_blurred(grey: Pixels) -> bool:
    """Haze lowers edges and blur widens them, so compare a step of one pixel with one of eight."""
    for plane in (grey, cv2.transpose(grey)):  # shake smears one direction only
        near, far = (quantiles(cv2.absdiff(plane[n:], plane[:-n]), 0.999)[0] for n in (1, 8))
        if far > 40 and near < 0.21 * far:
            return True
    return False
