import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hazegrid.domain.columns import PHOTO_FEATURES
from hazegrid.photo import mcs_rf
from hazegrid.photo.examination import examine
from hazegrid.photo.picture import Picture, linearise
from hazegrid.photo.sky import find_sky
from tests.photos.pictures import encoded, hazed, skyline

LIGHT_128, LIGHT_188 = 0.2158605, 0.5028865  # from the sRGB standard's formula


def features(rgb):
    return examine(encoded(rgb, "BMP")).features


def stripes(left, right):
    return np.tile(np.array([left, right], np.float32), (6, 3, 1))


def test_linearisation_inverts_the_srgb_curve():
    light = linearise(np.array([[0, 10, 128, 188, 255]], np.uint8))
    assert light[0] == pytest.approx([0, 0.00303527, LIGHT_128, LIGHT_188, 1], rel=1e-5)


def test_the_split_ranks_tiles_by_variance():
    swing = np.kron([[5, 4, 9], [3, 1, 6], [8, 7, 2]], np.ones((4, 4)))
    sky, scenery = mcs_rf.split(swing * (np.arange(12) % 2))
    corners = [(rows.start, columns.start) for rows, columns in (sky, *scenery)]
    assert corners == [(4, 4), (8, 4), (8, 0), (0, 8)]


def test_spatial_contrast_of_a_slope_is_its_steepness():
    rows, columns = np.mgrid[:9, :9]
    assert mcs_rf.spatial_contrast(0.03 * columns + 0.04 * rows) == pytest.approx(0.05)


def test_transmission_is_one_less_the_darkest_share_of_the_airlight():
    rgb = np.full((90, 90, 3), (255, 255, 188), np.uint8)
    rgb[40:, ::2] = 128  # every block of scenery holds this grey, and blue has the least airlight
    rgb[40:, 1::2] = (188, 188, 128)
    picture = Picture.of(rgb)
    bottom = [(slice(60, 90), slice(left, left + 30)) for left in (0, 30, 60)]
    assert mcs_rf.transmission(picture, bottom) == pytest.approx(1 - LIGHT_128, rel=1e-5)


@pytest.mark.parametrize("t", [0.8, 0.5, 0.2])
def test_transmission_recovers_what_equation_1_applied(t):
    rgb = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    rgb[::3, ::3], rgb[:100] = 0, 188  # black in every block, under a sky of pure airlight
    found = features(hazed(rgb, t, [LIGHT_188] * 3))["transmission"]
    assert found == pytest.approx(t, abs=0.01)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ((0.6, 0, 0), (0, 0.6, 0), (1 / 3, 0, 0)),  # red and green are a third of a turn apart
        ((0.4, 0.1, 0.1), (0.3, 0.15, 0.15), (0, 0.25, 0)),  # 1 - min / mean is 0.5, then 0.25
        ((0.4, 0.1, 0.1), (0.8, 0.2, 0.2), (0, 0, 0.2)),
        ((0.4, 0.2, 0), (0.4, 0, 0.2), (1 / 6, 0, 0)),  # 30° and 330°
        ((0, 0.4, 0.2), (0, 0.2, 0.4), (1 / 6, 0, 0)),  # 150° and 210°
    ],
)
def test_hsi_differences(left, right, expected):
    assert mcs_rf.hsi_differences(stripes(left, right)) == pytest.approx(expected, abs=1e-6)


def test_hsi_differences_join_both_directions():
    board = np.repeat(0.2 + 0.1 * (np.indices((6, 6)).sum(0) % 2)[..., None], 3, 2)
    assert mcs_rf.hsi_differences(board)[2] == pytest.approx(0.1 * math.sqrt(2))


def test_haze_moves_the_features_the_way_physics_says():
    clear, _ = skyline(size=(360, 270))  # the working size, as resizing is not linear in light
    series = [features(hazed(clear, t, (0.45, 0.55, 0.7))) for t in (1, 0.7, 0.45, 0.25)]
    falling = [*list(series[0])[:5], "far_log_contrast", "bottom_log_contrast", "sky_blue"]
    for thinner, thicker in pairwise(series):
        assert [name for name in falling if thicker[name] >= thinner[name]] == []
        assert thicker["far_log_dark"] > thinner["far_log_dark"]
    # Equation 3: the gradient is in proportion to the transmission.
    change = series[2]["log_spatial_contrast"] - series[0]["log_spatial_contrast"]
    assert math.exp(change) == pytest.approx(0.45, abs=0.02)


@pytest.mark.parametrize("t", [1, 0.5, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_the_sky_is_found_in_clear_air_and_in_smog(seed, t):
    rgb, sky = skyline(seed)
    found, truth = find_sky(Picture.of(hazed(rgb, t))), sky[::2, ::2]
    assert (found & truth).sum() / (found | truth).sum() > 0.85


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))))
def test_any_picture_has_the_same_finite_features(rgb):
    photo = examine(encoded(rgb, "PNG"))
    assert len(photo.features) == 30
    assert all(type(value) is float and math.isfinite(value) for value in photo.features.values())
    assert (len(photo.likeness), len(photo.view)) == (256, 120)


def test_the_features_are_those_that_are_stored():
    assert tuple(features(np.full((300, 400, 3), 128, np.uint8))) == PHOTO_FEATURES
