"""Cameras in `city.toml`: how they are listed, and how they are polled."""

import base64
import threading
from datetime import UTC, datetime

import pytest

from hazegrid.cityfiles.cameras import read_cameras
from hazegrid.cityfiles.city import City
from hazegrid.domain.cameras import CameraSettings
from hazegrid.domain.errors import UserError
from hazegrid.pipeline.ingest.feeds.camera import CameraFeed
from hazegrid.pipeline.ingest.feeds.selector import StationSelector
from tests.feeds.conftest import Replica
from tests.feeds.services import HOUR, Answer
from tests.support.cameras import ROOF, frame
from tests.support.cities import STATIONS, all_read, at, town, write_city, write_table

NOON = datetime(2025, 3, 1, 4, tzinfo=UTC)
ENTRY = '[[cameras]]\nname = "Roof"\nlat = 39.934\nlon = 116.4\n'


@pytest.fixture
def camera(services, store):
    posted, url = [], services.url.replace("//", "//admin:s3cret-word@") + "/still.jpg"
    shared = town(), store, StationSelector(store, town()), threading.Event()
    feed = CameraFeed(
        CameraSettings(name="roof", **ROOF), url, lambda *a: posted.append(a), *shared
    )
    replica = Replica(feed, store, "one")
    replica.posted, services.archive["/still.jpg"] = posted, frame(40, 0)
    return replica


def test_a_camera_is_polled_by_day_with_its_password(camera, services):
    for hours in (0, 0.1, 0.2, 12):
        camera.poll(NOON + hours * HOUR)
    sent = [(p.camera, p.device_id, p.time, p.position, data) for p, data in camera.posted]
    times = NOON, NOON + 0.2 * HOUR
    assert sent == [(True, "roof", time, (39.934, 116.4), frame(40, 0)) for time in times]
    password = base64.b64encode(b"admin:s3cret-word").decode()
    assert [each.headers["Authorization"] for each in services.requests] == [
        f"Basic {password}"
    ] * 2
    assert (camera.status.name, camera.status.newest) == ("camera-roof", times[1])


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (Answer("<html>Log in</html>"), "reply"),
        (Answer("s3cret is wrong", 401), "key"),
        (Answer(frame(40, 0), headers={"Last-Modified": "Sat, 01 Mar 2025 04:00:00 GMT"}), "old"),
    ],
)
def test_a_failed_poll_is_shown_without_the_password(camera, services, caplog, answer, failure):
    services.instead["/still.jpg"] += [answer] * 2
    camera.poll(NOON)
    assert (camera.posted, camera.status.failure) == ([], failure)
    assert "camera-roof failed" in caplog.text
    assert "s3cret" not in caplog.text


def city_with(folder, text):
    write_city(folder, town(), STATIONS, all_read(0))
    with (folder / "city.toml").open("a") as file:
        file.write(text)
    return folder


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENTRY * 2, "roof is listed twice"),
        (ENTRY.replace("39.934", "41"), "roof: No map covers"),
        (ENTRY + 'url = "file:///etc/hostname"', "url.*'http' or 'https'"),
        (ENTRY + "height = 3", "height is not a known field"),
        (ENTRY * 51, "at most 50"),
    ],
)
def test_a_faulty_entry_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read_cameras(city_with(tmp_path, text), town())


def test_a_listed_cameras_rows_in_photos_csv_are_its_frames_even_after_the_last_reading(tmp_path):
    (city_with(tmp_path, ENTRY) / "a.jpg").write_bytes(frame(40, 0))
    rows = [{"file": "a.jpg", "time": at(16), "device_id": "ROOF"}]
    rows += [{"file": "a.jpg", "time": at(20), "device_id": "phone", **ROOF}]
    write_table(tmp_path / "photos.csv", rows)
    city, first = City(tmp_path, town()), town().hour_of(at(0))
    ((own,), (other,)) = city.photos(first + 16), city.photos(first + 20)
    assert (own.photo.camera, own.photo.device_id, own.photo.position) == (
        True,
        "roof",
        (39.934, 116.4),
    )
    assert (other.photo.camera, city.hours) == (False, range(first, first + 17))
