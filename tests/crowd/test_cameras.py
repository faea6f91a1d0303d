"""Fixed cameras, through the real services, on simulated frames."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from hazegrid.cli.cameras import cameras
from hazegrid.messages.topics import Topic
from hazegrid.photo.camera.model import CameraModel
from hazegrid.storage.cameras import find_cameras
from tests.support.cameras import FAR, NOW, ROOF, TOWN, frame, send, stamped, taught, true_air
from tests.support.cities import MIDDLE, at, reading


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return taught(tmp_path_factory.mktemp("camera"))


@pytest.fixture
def pipeline(original, tmp_path):
    twin = original.copy(tmp_path / "store")
    twin.log[Topic.INFERENCE] = [*original.log[Topic.INFERENCE]]
    return twin


def record(pipeline):
    (found,) = find_cameras(pipeline.store, "town")
    return found


def show(pipeline, data, hours):
    pipeline.tick(at(hours))
    return send(pipeline, data, hours)


@pytest.mark.parametrize("pm25", [15, 60, 300])
def test_a_validated_camera_reads_the_air_while_its_station_is_silent(pipeline, pm25):
    before = pipeline.estimate(at(NOW), MIDDLE)
    assert show(pipeline, frame(pm25, 1000), NOW + 0.1).code is None
    near, far = (pipeline.estimate(at(NOW), place) for place in (MIDDLE, FAR))
    assert (before.stale, near.stale, far.stale) == (True, False, True)
    assert near.evidence_age_hours == before.evidence_age_hours == 16
    assert near.low < pm25 < near.high
    assert near.pm25 + 10 == pytest.approx(pm25 + 10, rel=0.35)
    assert (near.high + 10) / (near.low + 10) < (before.high + 10) / (before.low + 10)


def test_it_keeps_a_cell_current_only_while_it_sends_frames_by_day(pipeline):
    def stale_at(hours):
        pipeline.tick(at(hours))
        return pipeline.estimate(at(int(hours)), MIDDLE).stale

    show(pipeline, frame(60, 1000), NOW + 0.9)
    assert [stale_at(NOW + 1.1), stale_at(NOW + 2.1)] == [False, True]
    assert pipeline.estimate(at(NOW + 1), MIDDLE).stale  # once it has closed with no frame
    assert show(pipeline, frame(60, 1001), NOW + 5.7).code is None  # the sun sets at 10:08 UTC
    assert show(pipeline, frame(60, 1002), NOW + 6.05).code is None
    assert show(pipeline, frame(60, 1003), NOW + 6.5).code == "night"
    assert [stale_at(NOW + 6.9), stale_at(NOW + 7.1)] == [False, True]


def test_the_station_beside_a_camera_overrules_it(pipeline):
    show(pipeline, frame(300, 1000), NOW + 0.1)
    pipeline.send(readings=[reading("middle", NOW, 20)])
    assert pipeline.estimate(at(NOW), {"lat": 39.92, "lon": 116.41}).pm25 == pytest.approx(
        20, abs=1
    )


def test_a_camera_far_from_any_station_learns_from_the_map(tmp_path):
    pipeline = taught(tmp_path, place=FAR)
    send(pipeline, frame(150, 1000), NOW + 0.01, place=FAR)
    assert (record(pipeline).compared_with, record(pipeline).stage) == ("map", "validated")
    found = pipeline.estimate(at(NOW), FAR)
    assert (found.stale, found.low < 150 < found.high) == (False, True)


def test_frames_that_do_not_follow_the_air_never_move_the_map(tmp_path):
    pipeline = taught(tmp_path, shown=lambda hour: true_air(hour * 7919 % 1000))
    before = pipeline.estimate(at(NOW), MIDDLE)
    assert send(pipeline, frame(300, 1000), NOW + 0.01).code == "no-photo-model"
    after = pipeline.estimate(at(NOW), MIDDLE)
    assert (after.pm25, after.stale, record(pipeline).stage) == (before.pm25, True, "learning")


def test_a_frozen_picture_is_noticed_though_its_clock_goes_on(pipeline):
    picture = np.array(Image.open(io.BytesIO(frame(60, 1000))))
    codes = [show(pipeline, stamped(picture, n), NOW + 0.1 + n).code for n in range(2)]
    assert (codes, record(pipeline).fault) == ([None, "seen-before"], None)
    show(pipeline, stamped(picture, 3), NOW + 3.1)
    assert (record(pipeline).fault, record(pipeline).fault_since) == ("frozen", at(NOW + 0.1))
    assert pipeline.estimate(at(NOW + 3), MIDDLE).stale
    show(pipeline, frame(60, 1001), NOW + 3.2)
    assert (record(pipeline).fault, record(pipeline).left_out) == (None, {"frozen": 2})


def test_a_lens_is_wet_at_first_and_dirty_after_a_day(pipeline):
    def smeared(number):
        picture = np.array(Image.open(io.BytesIO(frame(20, number))))
        return stamped((0.25 * picture + 110).astype(np.uint8), number)

    assert show(pipeline, smeared(1000), NOW + 0.1).code == "blurred"
    assert (record(pipeline).fault, pipeline.estimate(at(NOW), MIDDLE).stale) == ("wet", True)
    pipeline.live = False  # or a day's jump of the clock would be held back
    show(pipeline, smeared(1001), NOW + 25)
    assert (record(pipeline).fault, record(pipeline).needs_a_visit) == ("dirty", True)


def test_a_turned_camera_is_left_out_and_then_learns_its_new_view(pipeline):
    pipeline.live, pipeline.cells, stages = False, [0], []
    for hour in (h for h in range(NOW, NOW + 72) if 12 <= h % 24 <= 20):
        assert show(pipeline, frame(40, hour, scene=5), hour + 0.5).code
        stages.append((record(pipeline).stage, record(pipeline).fault))
    assert [*dict.fromkeys(stages)] == [("validated", "moved"), ("new", None), ("learning", None)]


def test_haze_beyond_all_that_it_has_seen_never_lowers_the_map(pipeline):
    pipeline.tick(at(NOW + 0.1))
    pipeline.send(readings=[reading("middle", hour, 900) for hour in range(NOW - 15, NOW - 3)])
    before = pipeline.estimate(at(NOW), MIDDLE)
    assert show(pipeline, frame(170, 1000), NOW + 0.2).code is None
    after = pipeline.estimate(at(NOW), MIDDLE)
    assert (after.pm25, after.stale) == (before.pm25, True)


def test_with_no_humidity_a_vanished_skyline_raises_a_cell_but_leaves_it_stale(tmp_path):
    pipeline = taught(tmp_path, humidity=None)
    send(pipeline, frame(600, 1000), NOW + 0.01)
    found = pipeline.estimate(at(NOW), MIDDLE)
    assert (found.pm25 > 70, found.stale) == (True, True)


def test_smoke_late_in_an_hour_counts_in_full(pipeline):
    for number, pm25 in enumerate([10, 10, 10, 10, 400, 400]):
        show(pipeline, frame(pm25, 1000 + number), NOW + 0.05 + number / 6)
    found = pipeline.estimate(at(NOW), MIDDLE)
    assert found.low < 140 < found.high


def card():
    picture = np.linspace(230, 130, 180)[:, None, None] * np.ones((1, 240, 3))
    return cv2.putText(picture.astype(np.uint8), "OFFLINE", (30, 90), 0, 1, (60, 60, 60), 2)


NOISE = np.random.default_rng(0).normal(180, 3, (180, 240, 3)).astype(np.uint8)


@pytest.mark.parametrize(
    "data",
    [stamped(card(), 0), stamped(NOISE, 0), frame(10, 0)[:900]],
    ids=["notice", "blank", "cut short"],
)
def test_a_faulty_frame_is_no_smog_and_ends_the_cameras_cover(pipeline, data):
    show(pipeline, frame(10, 1000), NOW + 0.1)
    assert show(pipeline, data, NOW + 0.3).code
    assert (bool(record(pipeline).fault), pipeline.estimate(at(NOW), MIDDLE).stale) == (True, True)
    pipeline.tick(at(NOW + 1.1))
    assert pipeline.estimate(at(NOW + 1), MIDDLE).stale
    show(pipeline, frame(10, 1001), NOW + 1.2)
    assert not pipeline.estimate(at(NOW + 1), MIDDLE).stale


def test_old_pictures_are_noticed_when_compressed_anew_or_served_in_turn(pipeline):
    pictures = [Image.open(io.BytesIO(frame(20, 1000 + number))) for number in range(5)]
    codes = []
    for number, picture in enumerate(pictures * 2):
        picture.save(file := io.BytesIO(), "JPEG", quality=80 + number)
        codes.append(show(pipeline, file.getvalue(), NOW + 0.1 + number / 20).code)
    assert codes == [None] * 5 + ["seen-before"] * 5


def test_one_wrong_position_or_late_frame_undoes_nothing(pipeline):
    show(pipeline, frame(100, 1000), NOW + 0.1)
    assert send(pipeline, frame(100, 1001), NOW + 0.2, place=ROOF | {"lat": 39.94}).code
    before = record(pipeline)
    assert send(pipeline, frame(15, 1002), NOW - 3).code is None
    after = record(pipeline)
    assert (after.stage, after.fault, after.reading) == ("validated", "moved", before.reading)


def test_validation_lapses_and_a_silent_camera_is_not_listed(original):
    state = original.crowd()
    hours, now = state.cameras.known["roof"].hours, state.open_hour
    valid = [CameraModel(hours, now + 24 * days).score.validated for days in (20, 40)]
    listed = [len(state.cameras.records(now + 24 * days, TOWN)) for days in (5, 8)]
    assert (valid, listed) == ([True, False], [1, 0])


def test_fog_is_not_read_as_smoke_even_in_the_hour_in_which_it_comes(pipeline):
    before = pipeline.estimate(at(NOW), MIDDLE)
    show(pipeline, frame(100, 1000), NOW + 0.1)
    pipeline.send(weather=[{"time": at(NOW).isoformat(), **ROOF, "humidity": 100}])
    after = pipeline.estimate(at(NOW), MIDDLE)
    assert (after.pm25, after.stale) == (before.pm25, True)
    assert show(pipeline, frame(400, 1001), NOW + 1.1).code == "no-sky"
    assert (record(pipeline).fault, pipeline.estimate(at(NOW + 1), MIDDLE).stale) == ("fog", True)


def test_a_frame_counts_once_through_a_redelivery_and_a_restart(pipeline):
    show(pipeline, frame(60, 1000), NOW + 0.1)
    before, maps = record(pipeline), len(pipeline.log[Topic.INFERENCE])
    pipeline.restart()
    pipeline.publish(pipeline.log[Topic.INGEST][-1])
    assert (record(pipeline), len(pipeline.log[Topic.INFERENCE])) == (before, maps)


def test_the_operator_sees_its_record_and_no_frame_is_kept(pipeline, tmp_path, capsys):
    show(pipeline, frame(60, 1000), NOW + 0.1)
    found = record(pipeline)
    assert (found.stage, found.compared_with, found.days, found.hours) == (
        "validated",
        "station",
        6,
        54,
    )
    assert 0.06 < found.masked_share < 0.15  # the banner covers a twelfth
    cameras(tmp_path / "store")
    assert "roof: validated" in capsys.readouterr().out
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert not [path for path in files if b"JFIF" in path.read_bytes()]


@pytest.mark.parametrize("fields", [{"name": "Roof 1"}, {"place": {}}])
def test_a_frame_needs_a_cameras_name_and_position(pipeline, fields):
    assert send(pipeline, frame(60, 1000), NOW, **fields) is None
    assert b"a camera's frame needs" in pipeline.log[Topic.REJECTED][-1].value
