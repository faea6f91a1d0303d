"""A camera's view on Milan's real frames, with simulated faults and smog."""

import cv2
import numpy as np
import pytest

from hazegrid.photo.camera.tiling import tiles_of
from hazegrid.photo.camera.view import View
from tests.photos.pictures import encoded, hazed, index, needs_photos, pixels, to_light

pytestmark = needs_photos


def tiles(rgb):
    return tiles_of(encoded(rgb, "BMP"))


@pytest.fixture(scope="module")
def frames():
    small = (pixels(row["path"]) for row in index("milan")[140:164])
    return [cv2.resize(rgb, (416, 234), interpolation=cv2.INTER_AREA) for rgb in small]


@pytest.fixture(scope="module")
def view(frames):
    return View.learn(np.array([*map(tiles, frames[:12])]))


def shifted(rgb, east, down):
    move = np.float32([[1, 0, east], [0, 1, down]])
    return cv2.warpAffine(rgb, move, rgb.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def with_drops(rgb):
    random, drops = np.random.default_rng(0), np.zeros(rgb.shape[:2], np.float32)
    for _ in range(20):
        cv2.circle(drops, random.integers(rgb.shape[1::-1]).tolist(), 30, 1, -1)
    drops = cv2.GaussianBlur(drops, (0, 0), 4)[..., None]
    return (rgb * (1 - drops) + drops * cv2.GaussianBlur(rgb, (0, 0), 14)).astype(np.uint8)


def test_the_banners_and_the_logo_are_masked_and_the_skyline_is_found(view):
    masked = ~view.sky & ~view.ground
    assert (masked[0].all(), masked[22, 21], masked[23, 1], masked[1:20].any()) == (1, 1, 1, 0)
    assert view.skyline.sum() >= 22
    assert {*np.nonzero(view.skyline)[0].tolist()} <= {7, 8, 9}


def test_a_camera_that_looks_at_the_ground_finds_no_view(frames):
    assert View.learn(np.array([tiles(rgb[120:]) for rgb in frames[:12]])) is None


CHANGES = {
    "none": (None, lambda rgb: rgb),
    "shaken": (None, lambda rgb: shifted(rgb, 3, 1)),
    "smog": (None, lambda rgb: hazed(rgb, 0.3, receding=True)),
    "severe smog": (None, lambda rgb: hazed(rgb, 0.1, receding=True)),
    "tilted": ("moved", lambda rgb: shifted(rgb, 0, 12)),
    "turned": ("moved", lambda rgb: shifted(rgb, 100, 0)),
    "drops": ("obscured", with_drops),
    "misted": ("obscured", lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3)),
    "filmed": ("obscured", lambda rgb: hazed(rgb, 0.4, to_light(rgb).mean((0, 1)))),
    "blank": ("obscured", lambda rgb: np.full_like(rgb, 128)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_faults_are_told_from_smog(view, frames, name):
    expected, change = CHANGES[name]
    found = [view.fault(tiles(change(rgb))) for rgb in frames[12:]]
    assert found.count(expected) >= (len(found) if expected is None else 10)


def test_thicker_haze_always_has_more_depth_and_a_slight_sag_has_none(view, frames):
    def depth(rgb):
        return view.measure(tiles(rgb))[0].mean()

    for rgb in frames[12::4]:
        assert depth(rgb) < depth(hazed(rgb, 0.7)) < depth(hazed(rgb, 0.3)) < depth(hazed(rgb, 0.1))
        assert depth(shifted(rgb, 0, 3)) == pytest.approx(depth(rgb), abs=0.2)
