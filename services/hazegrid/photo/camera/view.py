"""What a fixed camera sees: where its sky, skyline and banners are, and how they usually look.

A frame is an array of [row, column, plane], and all its values are logs of linear light.
"""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from scipy import ndimage

from hazegrid.domain.arrays import Array, Packed

ROWS = COLUMNS = 24
# A tile's darkest and mean red, green and blue; its brightest patch over its darkest; and its
# finest detail over that contrast, which blur lowers and haze does not.
DARK, MEAN, CONTRAST, SHARPNESS = slice(0, 3), slice(3, 6), 6, 7
RED, BLUE = 0, 2

SMOOTH, SKY_DIMMING = 0.3, 1.5  # sky has less contrast, and is at most this much below its peak
SKY_STEP = 0.25  # the most that it dims from one tile to the next below
MIN_SKYLINE_COLUMNS = 6
STEADY = 0.2  # a banner's ink varies less than this share of what a typical tile's light does
SECTORS = 4  # parts of the skyline, which lie at different distances and angles to the sun
FAINTEST, DARKEST = 0.97, 0.005  # limits on the skyline's light, as shares of the sky's
ADAPTATION = 0.03  # a frame's weight in the usual look, which has to follow the seasons

MIN_LIKENESS, SHIFT_MARGIN, MAX_SHIFT = 0.4, 0.05, 3  # two correlations, and a number of tiles
# Falls in log contrast: the foreground's in thick haze and behind a film on the lens, and that of a
# skyline that has vanished.
HAZY_NEAR, VEILED, VANISHED = 0.2, 0.8, 2.5
HAZY_DEPTH = 0.4  # the least that thick haze adds to the skyline's optical depth
EVEN_DEPTH = 0.75  # haze adds less than this share of that to the foreground's
MIN_OUTLINE = 0.3  # the correlation that the foreground's shading keeps in smog
BLURRED, BLURRED_SHARE = 0.7, 0.12  # a fall in a tile's sharpness, and a share of the ground
UNCHANGED, FROZEN_SHARE = 0.015, 0.8  # compressing a picture anew changes its tiles' light less

Fault = Literal["moved", "obscured"]


class View(BaseModel):
    """One camera's scene, as masks of its tiles."""

    sky: Packed
    skyline: Packed  # the tile just below the sky, in each column that has one
    ground: Packed  # the skyline and all below it. A banner's tiles are in none of the masks
    detail: Packed  # each tile's usual log contrast
    sharpness: Packed  # and its usual sharpness
    outline: Packed  # how much lighter than its neighbours in the row it usually is
    depths: Packed = np.zeros(2)  # the usual optical depths of the foreground and the skyline

    @classmethod
    def learn(cls, frames: Array) -> Self | None:
        """Finds the view in [frame, ...] of several hours. Returns None if it has no skyline."""
        frames = frames.astype(float)
        typical, rows = np.median(frames, axis=0), np.arange(ROWS)[:, None]
        is_smooth = typical[..., CONTRAST] < SMOOTH
        sky = _sky(light_of(typical), is_smooth)
        # Text above the lowest sky, or in the middle of it, is left out of every mask.
        lowest = np.where(sky, rows, -1).max(axis=0)
        dark = frames[..., DARK].mean(axis=3)
        # A sky that is burnt out is as steady as white ink, so the skyline is spared that test.
        is_white = _is_steady(dark + frames[..., CONTRAST]) & (rows > lowest + 1)
        ground = (rows > lowest) & ~_is_steady(dark) & ~is_white
        skyline = ground & (rows == lowest + 1) & (lowest >= 0) & ~is_smooth
        skyline &= np.pad(ground[1:], ((0, 1), (0, 0)))  # `measure` reads the tile below it too
        if skyline.sum() < MIN_SKYLINE_COLUMNS:
            return None
        looks = {
            "detail": _detail(typical),
            "sharpness": typical[..., SHARPNESS],
            "outline": _outline(typical),
        }
        view = cls(sky=sky, skyline=skyline, ground=ground, **looks)
        view.depths = view._depths(typical)
        return view

    def measure(self, frame: Array) -> tuple[Array, Array]:
        """Returns a frame's haze, as [sector, colour], and five measures of its light and cloud.

        By Koschmieder's law, a dark object's contrast with the sky behind it is exp(-depth), where
        the optical depth is in proportion to the haze. Each measure of haze is the log of that
        depth.
        """
        frame = frame.astype(float)
        columns, rows = np.nonzero(self.skyline.T)
        behind, sky = frame[rows - 1, columns, MEAN], frame[self.sky]
        # Two tiles are searched, or a camera that sagged a little would read the sky as haze.
        dark = np.minimum(frame[rows, columns, DARK], frame[rows + 1, columns, DARK])
        sectors = np.array_split(np.log(_depth(dark, behind)), SECTORS)
        depths = [each.mean(axis=0) for each in sectors]
        light = [each for part in (behind, sky[:, MEAN]) for each in _light_and_blueness(part)]
        return np.array(depths), np.array([*light, _detail(sky).mean()])

    def fault(self, frame: Array) -> Fault | None:
        """Says whether a frame shows something else, or shows the view through a bad lens."""
        detail = _detail(frame := frame.astype(float))
        loss, likeness = self.detail - detail, self._likeness(detail)
        near, far = np.median(loss[self._foreground]), np.median(loss[self.skyline])
        # Haze fades the distance first. Whatever is on the lens fades the foreground as much.
        near_depth, far_depth = self._depths(frame) - self.depths
        if near > VEILED and far < VANISHED and near_depth > EVEN_DEPTH * far_depth:
            return "obscured"
        in_place = likeness[MAX_SHIFT, MAX_SHIFT]
        if likeness.max() > max(in_place + SHIFT_MARGIN, MIN_LIKENESS):
            return "moved"
        if near > HAZY_NEAR and far_depth > HAZY_DEPTH:
            # Smog leaves too little for the other tests. But it leaves the foreground's outline,
            # which a blank frame or a notice does not.
            return None if self._outline_likeness(frame) > MIN_OUTLINE else "obscured"
        if in_place < MIN_LIKENESS:
            return "moved"
        is_blurred = self.sharpness - frame[..., SHARPNESS] > BLURRED
        return "obscured" if is_blurred[self.ground].mean() > BLURRED_SHARE else None

    def adapt(self, frame: Array) -> None:
        """Moves the usual look a little towards that of a frame with no fault."""
        self.detail = self.detail + ADAPTATION * (_detail(frame.astype(float)) - self.detail)
        self.sharpness = self.sharpness + ADAPTATION * (frame[..., SHARPNESS] - self.sharpness)
        self.outline = self.outline + ADAPTATION * (_outline(frame) - self.outline)
        self.depths = self.depths + ADAPTATION * (self._depths(frame.astype(float)) - self.depths)

    @property
    def _foreground(self) -> Array:
        """The lower half of the ground."""
        rows = np.arange(ROWS)[:, None]
        return np.asarray(self.ground & (rows >= np.median(np.nonzero(self.ground)[0])))

    def _depths(self, frame: Array) -> Array:
        """Returns the typical optical depths of the foreground and of the skyline."""
        behind = frame[np.roll(self.skyline, -1, axis=0), MEAN].mean(axis=0)
        parts = self._foreground, self.skyline
        return np.array([np.median(_depth(frame[part, DARK], behind)) for part in parts])

    def _outline_likeness(self, frame: Array) -> float:
        """Correlates the foreground's shading with the usual one, however faint it has become."""
        usual, found = self.outline[self._foreground], _outline(frame)[self._foreground]
        limit = np.quantile(np.abs(found), 0.75)  # or the edge of a crisp logo would count most
        found = found.clip(-limit, limit)
        return float(usual @ found / (np.linalg.norm(usual) * np.linalg.norm(found) + 1e-9))

    def _likeness(self, detail: Array) -> Array:
        """Correlates the ground's pattern of detail with the usual one, at each shift in tiles."""
        usual, found = (each - ndimage.uniform_filter(each, 3) for each in (self.detail, detail))
        around = np.lib.stride_tricks.sliding_window_view(np.pad(found, MAX_SHIFT), found.shape)
        shifted, usual = around[..., self.ground], usual[self.ground]
        norms = np.linalg.norm(shifted, axis=2) * np.linalg.norm(usual)
        return np.asarray(shifted @ usual / (norms + 1e-9))


def light_of(frame: Array) -> Array:
    """Returns each tile's mean light, as [row, column]."""
    return np.asarray(frame[..., MEAN].mean(axis=2, dtype=np.float32))


def is_repeat(light: Array, earlier: Array) -> bool:
    """Whether two frames' `light_of` shows one picture, though a clock in it may have gone on."""
    return bool((np.abs(light - earlier) < UNCHANGED).mean() > FROZEN_SHARE)


def _outline(frame: Array) -> Array:
    light = light_of(frame)
    return np.asarray(light - ndimage.uniform_filter1d(light, 5, axis=1))


def _sky(light: Array, is_smooth: Array) -> Array:
    """Marks the smooth, bright tiles that are joined to the top third of the picture."""
    likely = is_smooth & (light > np.quantile(light, 0.9) - SKY_DIMMING)
    above = np.full(COLUMNS, -np.inf)
    for row in range(ROWS):
        if row >= ROWS // 3:  # a plain wall is smooth too, but is darker than the sky over it
            likely[row] &= light[row] > above - SKY_STEP
        above = np.where(likely[row], light[row], above)
    patches, _ = ndimage.label(likely)
    return np.asarray(likely & np.isin(patches, patches[: ROWS // 3]))


def _is_steady(light: Array) -> Array:
    """Marks the tiles whose light, [frame, row, column], hardly follows the day's."""
    swing = np.ptp(np.quantile(light, [0.1, 0.9], axis=0), axis=0)
    return np.asarray(swing < STEADY * np.median(swing))


def _depth(dark: Array, behind: Array) -> Array:
    """Returns the optical depth at which a black object would have this light against that sky."""
    return np.asarray(-np.log1p(-np.exp(dark - behind).clip(DARKEST, FAINTEST)))


def _detail(tiles: Array) -> Array:
    return np.asarray(np.log(tiles[..., CONTRAST] + 0.02))


def _light_and_blueness(colours: Array) -> tuple[float, float]:
    return float(colours.mean()), float((colours[:, BLUE] - colours[:, RED]).mean())
