from itertools import combinations

import numpy as np
import pytest

from hazegrid.photo.examination import examine
from tests.photos import pictures as p
from tests.photos.figures import COPY, SAME_VIEW

CITY, _ = p.skyline(size=(800, 600))
ORIGINAL = examine(p.encoded(CITY))


def test_the_same_bytes_give_the_same_examination():
    assert examine(p.encoded(CITY)) == ORIGINAL


def test_metadata_and_container_leave_the_fingerprint_alone():
    variants = [
        p.encoded(CITY, exif=p.exif("2025:01:01 12:00:00"), comment="hello"),
        p.encoded(CITY, optimize=True),
        p.encoded(CITY, progressive=True),
        p.encoded(CITY) + b"a motion photo's video",
    ]
    assert {examine(data).fingerprint for data in variants} == {ORIGINAL.fingerprint}


@pytest.mark.parametrize(("scale", "quality"), [(1, 60), (0.5, 75), (1.5, 80)])
def test_a_copy_is_alike(scale, quality):
    assert p.difference(ORIGINAL, examine(p.copied(CITY, scale, quality))) < COPY


@pytest.mark.parametrize("t", [0.8, 0.2])
def test_haze_and_a_moved_hand_make_a_new_photo_of_the_same_view(t):
    later = examine(p.encoded(p.held_by_hand(p.hazed(CITY, t), np.random.default_rng(1))))
    assert p.difference(ORIGINAL, later) > COPY
    assert p.cosine(ORIGINAL, later) > SAME_VIEW


def test_other_skylines_are_other_views():
    photos = [examine(p.encoded(p.skyline(seed)[0])) for seed in range(10)]
    assert np.mean([p.cosine(*two) > SAME_VIEW for two in combinations(photos, 2)]) < 0.1
    assert np.linalg.norm(np.frombuffer(photos[0].view, np.int8)) == pytest.approx(127, abs=2)


@p.needs_photos
def test_frames_of_a_fixed_camera_are_one_view_and_no_copies():
    frames = [examine(row["path"].read_bytes()) for row in p.index("milan")[100:130]]
    assert len({frame.fingerprint for frame in frames}) == 30
    assert min(p.difference(*two) for two in combinations(frames, 2)) > COPY
    assert np.mean([p.cosine(*two) > SAME_VIEW for two in combinations(frames, 2)]) > 0.9
