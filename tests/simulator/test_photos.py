"""The camera, through the product's own eyes."""

import numpy as np

from benchmarks.photo_realism import MOST_RANK_CORRELATION, measure
from hazegrid.photo.examination import examine
from hazegrid.pipeline.crowd.duplicates import SAME_PICTURE_GAP
from hazegrid.pipeline.crowd.history import SAME_VIEW_SIMILARITY
from hazegrid.tools.simulator.phones import EXPOSURE_NOISE
from hazegrid.tools.simulator.photos import Camera, Lighting
from tests.support.processes import hazegrid


def test_frames_pass_the_filter_as_one_view_and_not_as_copies():
    random, matched = np.random.default_rng(0), []
    for camera in map(Camera, range(8)):
        seen = [
            examine(camera.photo(pm25, 50, frame, Lighting(random.random(), 0, EXPOSURE_NOISE)))
            for frame, pm25 in enumerate([2, 10, 30, 60, 60, 60, 150, 400])
        ]
        assert [each.refusal for each in seen] == [None] * len(seen)
        likenesses = np.array([np.frombuffer(each.likeness, np.uint8) for each in seen], float)
        gaps = np.abs(likenesses[:, None] - likenesses).mean(axis=2)
        assert gaps[np.triu_indices(len(seen), 1)].min() > SAME_PICTURE_GAP
        looks = np.array([np.frombuffer(each.view, np.int8) for each in seen]) / 127
        matched += [looks @ looks[3] >= SAME_VIEW_SIMILARITY]
    assert np.mean(matched) > 0.95


def test_thicker_air_shows_from_clean_to_hazardous():
    camera, levels = Camera(0), [2, 10, 30, 90, 270, 800]
    veils = [
        examine(camera.photo(pm25, 50, frame=0)).features["bottom_log_dark"] for pm25 in levels
    ]
    assert np.diff(veils).min() > 0.05


def test_the_citys_photos_are_no_more_telling_than_real_ones(tmp_path):
    hazegrid("simulate", "city", "--out", tmp_path, "--days", 10, "--participants", 24)
    assert 0.5 < measure(tmp_path).rank_correlation <= MOST_RANK_CORRELATION
