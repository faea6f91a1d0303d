"""Simulated photos, through the real services."""

import io
import json
from datetime import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image

from hazegrid.domain.arrays import to_log
from hazegrid.messages.grid import PhotoEstimate, PhotoEvidence
from hazegrid.messages.photos import Verdict
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.photos import find_photo_report
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, all_read, at, town
from tests.support.photos import CAMERAS, inline, post
from tests.support.pipeline import Pipeline

MORNING = at(-8)  # noon in Beijing
PICTURE = CAMERAS[0].photo(40, 50, 0)


@pytest.fixture
def live(tmp_path):
    pipeline = Pipeline(tmp_path, town(), at(-7.5))
    pipeline.send(stations=STATIONS)
    return pipeline


def labelled(pipeline):
    return find_photo_report(pipeline.store, "town").labelled_photos


def with_exif(taken, lat=None, lon=None):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    if lat is not None:
        gps = {1: "N", 2: (lat, 0, 0), 3: "E", 4: (lon, 0, 0)}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(gps)
    Image.open(io.BytesIO(PICTURE)).save(file, "JPEG", exif=exif, quality=90)
    return file.getvalue()


def last_features(pipeline):
    found = next(m for e in pipeline.log[Topic.CROWD][::-1] if "cell" in (m := json.loads(e.value)))
    return found | {"hour": town().hour_of(datetime.fromisoformat(found["time"]))}


@pytest.mark.parametrize("photo_first", [True, False])
def test_a_station_labels_a_photo_whichever_arrives_first(live, photo_first):
    def photos():
        for number, place in enumerate([{"lat": 39.935, "lon": 116.4}, BETWEEN]):
            verdict = post(
                live, CAMERAS[number].photo(50, 50, 0), str(number), time=at(-9), **place
            )
            assert verdict.code == "no-photo-model"

    steps = [photos, lambda: live.send(readings=all_read(-9))]
    for step in steps if photo_first else steps[::-1]:
        step()
    assert labelled(live) == 1


def test_exif_fills_in_and_the_request_wins(live):
    post(live, with_exif("2025:03:01 10:51:00", 39.93, 116.4))
    features = last_features(live)
    assert (features["hour"], features["cell"]) == (
        town().hour_of(at(-10)),
        town().cells.at(MIDDLE["lat"], MIDDLE["lon"]),
    )
    post(live, with_exif("2025:03:01 10:52:00", 39.93, 116.4), time=MORNING, **BETWEEN)
    features = last_features(live)
    assert (features["hour"], features["cell"]) == (
        town().hour_of(MORNING),
        town().cells.at(**BETWEEN),
    )


@pytest.mark.parametrize(
    ("data", "fields", "code"),
    [
        (PICTURE, {"time": MORNING}, "no-position"),
        (with_exif("2025:03:01 10:51:00", 0, 0), {}, "no-position"),
        (PICTURE, BETWEEN, "no-time"),
        (PICTURE, {"time": MORNING, "lat": 48.1, "lon": 11.6}, "outside-region"),
        (PICTURE, {"time": at(-19), **BETWEEN}, "night"),
        (PICTURE, {"time": at(-80), **BETWEEN}, "too-old"),
        (PICTURE, {"time": at(16), **BETWEEN}, "ahead"),
        (PICTURE[:3000], {"time": MORNING, **BETWEEN}, "unreadable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_refusal_has_a_code_and_words(live, data, fields, code):
    verdict = post(live, data, id="mine", **fields)
    (rejected,) = (json.loads(envelope.value) for envelope in live.log[Topic.REJECTED])
    assert (verdict.code, rejected["code"], rejected["batch"]) == (code, code, "mine")
    assert verdict.reason == rejected["reason"] != ""


def test_a_missing_position_or_time_is_explained_in_words_that_fit_every_sender(live):
    assert [post(live, PICTURE, **fields).reason for fields in ({"time": MORNING}, BETWEEN)] == [
        "The photo does not say where it was taken, and no position came with it.",
        "The photo does not say when it was taken, and no time came with it.",
    ]


def test_a_retry_counts_once_and_a_copy_is_refused(live):
    live.send(readings=all_read(-9))
    where = {"time": at(-9), "lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
    for _ in range(2):
        assert post(live, PICTURE, id="one", **where).code == "no-photo-model"
        live.restart()
    assert post(live, with_exif("2020:01:01 12:00:00"), "thief", **where).code == "seen-before"
    assert labelled(live) == 1


def test_a_reference_is_deleted_and_its_redelivery_has_the_same_outcome(live):
    live.store.put("photos/inbox/gateway-1.jpg", PICTURE)
    photo = {"type": "photo", "device_id": "d", "time": MORNING.isoformat(), **BETWEEN}
    for _ in range(2):
        message = photo | {"id": "1", "stored_at": "photos/inbox/gateway-1.jpg"}
        live.publish(Envelope(Topic.INGEST, "", json.dumps(message).encode()))
        assert live.store.names("photos/inbox") == []
    assert [json.loads(e.value)["code"] for e in live.log[Topic.REJECTED]] == ["no-photo-model"]


@pytest.mark.parametrize("key", ["regions/town/region.json", "photos/inbox/../verdicts/x"])
def test_a_reference_may_point_only_at_the_inbox(live, key):
    message = {"type": "photo", "device_id": "d", "id": "1", "stored_at": key}
    live.publish(Envelope(Topic.INGEST, "", json.dumps(message).encode()))
    assert json.loads(live.log[Topic.REJECTED][0].value)["code"] == "malformed"
    assert live.store.get("regions/town/region.json")


def test_nothing_past_the_ingest_topic_holds_the_device_or_its_exact_place(live, tmp_path):
    place = {"lat": 39.912345, "lon": 116.412345}
    post(live, PICTURE, "my-phone", time=MORNING, **place)
    live.publish(Envelope(Topic.INGEST, "", inline(PICTURE, "my-phone", lat="39.912345N", lon=1)))
    sent = [e.value for topic in Topic if topic != Topic.INGEST for e in live.log[topic]]
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(secret in each for each in sent + stored for secret in (b"my-phone", b"12345"))
    features = last_features(live)
    assert (
        0
        < np.linalg.norm(
            town().cells.km(features["lat"], features["lon"]) - town().cells.km(**place)
        )
        < 0.15
    )


def test_a_reference_that_came_before_its_file_can_be_sent_again(live):
    photo = {"type": "photo", "device_id": "d", "id": "1", "stored_at": "photos/inbox/a", **BETWEEN}
    for time in (MORNING.isoformat(), "2025-03-01", MORNING.isoformat()):
        live.publish(Envelope(Topic.INGEST, "", json.dumps(photo | {"time": time}).encode()))
        assert live.store.names("photos/inbox") == []
        live.store.put("photos/inbox/a", PICTURE)
    refusals = [json.loads(envelope.value) for envelope in live.log[Topic.REJECTED]]
    assert [each["code"] for each in refusals] == ["unreadable", "malformed", "no-photo-model"]
    assert {each["batch"] for each in refusals} == {"1"}


def test_after_half_a_year_nothing_of_a_photo_is_left(live):
    live.send(readings=all_read(-9))
    post(live, PICTURE, time=at(-9), lat=MIDDLE["lat"], lon=MIDDLE["lon"])
    for hour in range(4):  # with no reading to confirm it, the jump takes three hours
        live.tick(at(181 * 24 + hour))
    state = live.crowd()
    assert (len(state.history.photos), state.history.views, state.duplicates.fingerprints) == (
        0,
        {},
        {},
    )
    assert state.devices.known == {}
    assert (len(state.duplicates.thumbnails), labelled(live)) == (0, 0)


def test_an_earlier_photo_moves_with_the_stations(tmp_path):
    def now(photo):
        pipeline = Pipeline(tmp_path / str(photo), town(), at(0))
        pipeline.send(
            stations=STATIONS, readings=[*all_read(-2, 20, 20, 20), *all_read(-1, 150, 150, 150)]
        )
        where = {"cell": town().cells.at(**BETWEEN), "hour": town().hour_of(at(-2))}
        verdict, says = (
            Verdict(region="town", photo="p", **where),
            PhotoEstimate(air=np.log(30), error=0.15),
        )
        if photo:
            evidence = PhotoEvidence(
                region="town", id="", device="d", verdict=verdict, estimate=says
            )
            pipeline.publish(Envelope.of(evidence))
        return pipeline.estimate(at(0), BETWEEN).pm25

    assert now(photo=True) == pytest.approx(now(photo=False), rel=0.1)


CITY = SimulatedCity(stations=8)
FIRST = REGION.hour_of(START)
AWAY = [{"lat": lat, "lon": lon} for lon in (-30.2, -30.0, -29.85) for lat in (29.9, 30.1)]
PLACES = AWAY + [{"lat": each["lat"], "lon": each["lon"]} for each in CITY.stations()[1:7]]


def truth(hour, place):
    return CITY.truth(hour, REGION.cells.km([place["lat"]], [place["lon"]]))[0]


def played(folder, with_photos):
    """The pipeline after nine days, and its errors where the unlabelled cameras stand."""
    pipeline, errors = Pipeline(folder, REGION, START, live=False), []
    pipeline.cells = sorted(REGION.cells.at(**place) for place in AWAY)
    pipeline.send(stations=CITY.stations())
    for hour in range(FIRST, FIRST + 9 * 24 + 13):
        time, daylight = REGION.start_of(hour), hour % 24 in (11, 14, 16)
        for number, place in enumerate(PLACES if daylight and with_photos else []):
            humidity = CITY.weather(hour)[0]["humidity"]
            photo = CAMERAS[number].photo(truth(hour, place), humidity, hour)
            post(pipeline, photo, str(number), time=time, **place)
        pipeline.play(CITY, [hour])
        if daylight and hour > FIRST + 5 * 24:
            errors += [pipeline.estimate(time, place).pm25 - truth(hour, place) for place in AWAY]
    return pipeline, np.abs(errors).mean()


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    pipeline, error = played(tmp_path_factory.mktemp("taught"), with_photos=True)
    pipeline.live, pipeline.cells = True, None
    pipeline.tick(now := REGION.start_of(FIRST + 9 * 24 + 13))
    return pipeline, error, now


def test_informative_photos_lower_the_error_where_they_are_taken(taught, tmp_path):
    assert taught[1] < 0.9 * played(tmp_path, with_photos=False)[1]


def test_a_photo_revises_only_its_own_tile(taught):
    pipeline, _, now = taught
    before, sent = pipeline.estimate(now, AWAY[0]), len(pipeline.log[Topic.INFERENCE])
    verdict = post(pipeline, CAMERAS[0].photo(before.pm25 / 3, 60, 1), "0", time=now, **AWAY[0])
    after = pipeline.estimate(now, AWAY[0])
    assert (verdict.code, verdict.revision) == (None, after.revision) == (None, before.revision + 1)
    assert after.pm25 < 0.85 * before.pm25
    assert len(pipeline.log[Topic.INFERENCE]) == sent + 1  # of the region's two


def test_a_photo_that_agrees_with_the_map_narrows_its_interval(taught):
    pipeline, _, now = taught
    before = pipeline.estimate(now, AWAY[4])
    post(pipeline, CAMERAS[4].photo(before.pm25, 60, 2), "4", time=now, **AWAY[4])
    widths = [to_log(e.high) - to_log(e.low) for e in (before, pipeline.estimate(now, AWAY[4]))]
    assert widths[1] < 0.85 * widths[0]


def test_phones_cannot_move_a_cell_without_limit_nor_teach_a_value(taught):
    pipeline, _, now = taught
    before, model = pipeline.estimate(now, AWAY[1]), pipeline.learner().forest.snapshot()
    photos = (CAMERAS[1].photo(400 + 20 * number, 60, number) for number in range(12))
    codes = [post(pipeline, p, f"liar {n}", time=now, **AWAY[1]).code for n, p in enumerate(photos)]
    assert None in codes
    assert to_log(pipeline.estimate(now, AWAY[1]).pm25) - to_log(before.pm25) < 1
    assert pipeline.learner().forest.snapshot() == model
