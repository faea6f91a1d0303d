"""Reputation, points and erasure, with photos' features made up to a known truth."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from hazegrid.domain.arrays import from_log, to_log
from hazegrid.domain.devices import device_code
from hazegrid.domain.retention import TRAINING_RETENTION_HOURS
from hazegrid.messages.crowd import PhotoFeatures, StationHour
from hazegrid.messages.fuser import ForgetCases
from hazegrid.messages.grid import PhotoEstimate, PhotoEvidence
from hazegrid.messages.photos import Verdict, photo_key
from hazegrid.photo.model import PhotoMeasurement
from hazegrid.photo.shift import SHIFT
from hazegrid.pipeline.crowd.checks import Contribution, PendingChecks
from hazegrid.pipeline.crowd.devices import Device, DevicePosition, Devices
from hazegrid.pipeline.learner.service import LearnerService
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.photos import find_photo_report, find_verdict
from hazegrid.storage.store import FolderStore
from tests.support.cities import BETWEEN, STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

HOURS = 7 * 24
CAMERAS = {f"{s['station_id']} {n}": s for s in STATIONS for n in range(2)}
CAMERAS |= dict.fromkeys(["honest", "random", "ally", "accomplice"], BETWEEN)


def send_photo(pipeline, device, hours, air, place=BETWEEN, picture=None):
    """Returns the verdict."""
    region, key = pipeline.region, photo_key(device, name := f"{hours} {air}")
    scene = np.random.default_rng(zlib.crc32(device.encode()))
    frame = np.random.default_rng(zlib.crc32((picture or key).encode()))
    features = PhotoFeatures(
        region=region.name,
        photo=key,
        id=name,
        device=device_code(device),
        time=at(hours),
        lat=place["lat"],
        lon=place["lon"],
        cell=region.cells.at(place["lat"], place["lon"]),
        sun_degrees=30,
        features=(scene.normal(0, 0.3, 4) + air + frame.normal(0, 0.6, 4)).astype(np.float32),
        fingerprint=picture or key,
        thumbnail=frame.integers(256, size=256, dtype=np.uint8),
        view=scene.integers(-20, 20, 120, dtype=np.int8),
    )
    pipeline.publish(Envelope.of(features))
    return find_verdict(pipeline.store, key)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The tests below take it in turn, and the last erases from it."""
    folder, random = tmp_path_factory.mktemp("week"), np.random.default_rng(0)
    pipeline = Pipeline(folder, town(), at(-HOURS), live=False)
    pipeline.send(stations=STATIONS)
    for hour in range(-HOURS, 0):
        air, story = random.normal(4.2, 0.7), random.choice([-1.1, 1.1])
        lies = {"random": random.normal(4.2, 0.7), "ally": air + story, "accomplice": air + story}
        for device, place in CAMERAS.items() if hour % 24 > 14 else ():
            send_photo(pipeline, device, hour, lies.get(device, air), place)
        values = from_log(air + random.normal(0, 0.2, 3)).round().tolist()
        pipeline.send(readings=all_read(hour, *values))
        pipeline.tick(at(hour + 1))
    pipeline.live = True
    pipeline.tick(at(4.5))
    pipeline.send(readings=[r for hour in (3, 4) for r in all_read(hour, 50, 50, 50)])
    devices = pipeline.crowd().devices
    known = {name: devices[device_code(name)] for name in CAMERAS}
    return SimpleNamespace(pipeline=pipeline, folder=folder, devices=known)


def shown(week):
    return float(to_log(week.pipeline.estimate(at(4), BETWEEN).pm25))


def test_liars_are_found_out_alone_or_together_and_the_honest_earn_points(week):
    liars = {name for name, device in week.devices.items() if device.suspect}
    assert liars == {"random", "ally", "accomplice"}
    for name, device in week.devices.items():
        assert (device.points > 60, device.proven) == (name not in liars,) * 2


def test_a_burst_counts_for_less_than_one_proven_device_and_cannot_shut_it_out(week):
    before = shown(week)
    codes = [send_photo(week.pipeline, f"new {n}", 4.1, 6.0).code for n in range(1000)]
    burst = shown(week) - before
    assert codes.count("limit") > 990
    assert send_photo(week.pipeline, "honest", 4.2, 3.2).code is None
    assert 0 < burst < 0.05
    assert shown(week) < before


def test_new_devices_together_barely_move_a_proven_neighbours_estimate(tmp_path):
    def shown_with(newcomers):
        pipeline = Pipeline(tmp_path / str(newcomers), town(), at(0))
        pipeline.send(stations=STATIONS, readings=all_read(0, 50, 50, 50))
        verdict = {"cell": town().cells.at(**BETWEEN), "hour": town().hour_of(at(0))}
        for number, (air, doubt) in enumerate([(4.1, 0.02), *[(5.5, 4)] * newcomers]):
            evidence = PhotoEvidence(
                region="town",
                id="",
                device=str(number),
                verdict=Verdict(region="town", photo=str(number), **verdict),
                estimate=PhotoEstimate(air=air, error=0.7, doubt=doubt),
            )
            pipeline.publish(Envelope.of(evidence))
        return pipeline.estimate(at(0), BETWEEN).pm25

    alone, one, seven = map(shown_with, (0, 1, 7))
    assert 0 < seven - alone < 1.7 * (one - alone)


def test_passing_off_anothers_photo_costs_a_good_name(week):
    for air, device in enumerate(("west 0", "west 0", "west 1")):
        send_photo(week.pipeline, device, 4.3, air, STATIONS[0], picture="one")
    devices = week.pipeline.crowd().devices
    assert [devices[device_code(name)].proven for name in ("west 0", "west 1")] == [True, False]


def trains_on_old_photos(pipeline):
    """The last two days' rows are simply built again, from the photos that remain."""
    hours, recent = pipeline.learner().state.buffer.hours, town().hour_of(at(4 - 48))
    return any(rows.labelled.features[:, SHIFT:].any() for h, rows in hours.items() if h < recent)


def test_rows_lose_their_photos_once_an_erasure_could_not_find_them(week, tmp_path):
    """After a long gap in the readings, the newest 60 days of rows are older than 60 days."""
    learner = LearnerService(FolderStore(tmp_path))
    learner.load(week.pipeline.learner().save())
    buffer, clock = learner.state.buffer, learner.state.clock
    with_photos, rows = sorted(buffer.hours_with_photos(clock.hour + 1)), buffer.row_count

    def forgotten_at(hour):
        sent = learner.handle(clock.model_copy(update={"hour": hour + TRAINING_RETENTION_HOURS}))
        return [sorted(each.hours) for each in sent if isinstance(each, ForgetCases)]

    assert forgotten_at(with_photos[0]) == []
    assert forgotten_at(with_photos[2]) == [with_photos[:2]]
    assert forgotten_at(clock.hour + 1) == [with_photos[2:]]
    assert forgotten_at(clock.hour + 2) == []
    assert buffer.row_count == rows
    assert not buffer.training_set().features[:, SHIFT:].any()


@pytest.mark.parametrize(("hours_later", "kept"), [(6, [0]), (7, [])])
def test_a_photos_hour_is_listed_while_any_row_that_it_affected_may_remain(hours_later, kept):
    position = DevicePosition(town().start_of(0), 0)
    device = Device(reputation=0, first_hour=0, positions=[position], photo_hours=[0])
    (devices := Devices(known={"a": device})).age(1, town(), TRAINING_RETENTION_HOURS + hours_later)
    assert devices["a"].photo_hours == kept


def test_erasure_leaves_nothing_of_a_device_and_the_models_forget(week):
    pipeline, code = week.pipeline, device_code("middle 0")
    before, labelled = shown(week), find_photo_report(pipeline.store, "town").labelled_photos
    assert trains_on_old_photos(pipeline)
    pipeline.ask("erase", code, at(4.5))
    assert find_photo_report(pipeline.store, "town").labelled_photos < labelled - 50
    assert not trains_on_old_photos(pipeline)

    pipeline.ask("erase", device_code("honest"), at(4.5))
    assert shown(week) > before
    assert send_photo(pipeline, "middle 0", 4.4, 4.0, STATIONS[1]) is None  # it was on its way
    assert code not in pipeline.crowd().model_dump_json()
    assert not list(week.folder.rglob(f"{code}*"))


def station_hour(pm25, hour=0):
    readings = {"km": np.zeros((1, 2)), "pm25": np.array([pm25], float), "noise": np.ones(1)}
    return StationHour(region="town", settings=town(), hour=hour, norm=4, **readings)


def test_proven_neighbours_speak_for_a_plume_that_no_station_sees():
    def loss(**neighbours):
        known = {name: Device(first_hour=0, **neighbours) for name in "bc"}
        devices = Devices(known=known | {"a": Device(reputation=0, first_hour=0, burst="one")})
        checks = PendingChecks()
        for name in "abc":
            checks.add(
                0,
                0,
                Contribution(device=name, km=(5, 5), photo=PhotoMeasurement(log_pm25=5, error=0.3)),
                now=0,
            )
        checks.run({0: station_hour(45)}, devices, now=3)
        return -devices["a"].reputation

    alone = loss(reputation=0)
    assert loss(reputation=3) == 0 < alone
    assert loss(reputation=3, burst="one") == alone


@pytest.mark.parametrize(
    "sent", [{"report": "haze"}, {"photo": PhotoMeasurement(log_pm25=5, error=0.3)}]
)
def test_what_can_be_read_off_the_map_makes_no_name(sent):
    """Neither any number of reports, nor photos that are sent once the readings are out."""
    devices, checks = Devices(known={"a": Device(reputation=-1.4, first_hour=0)}), PendingChecks()
    for hour in range(40):
        for cell in range(6):
            late = 5 if "photo" in sent else 0
            checks.add(hour, cell, Contribution(device="a", km=(cell, 5), **sent), now=hour + late)
        checks.run({hour: station_hour(140, hour)}, devices, now=hour + 5)
    assert devices["a"].reputation <= (0 if "report" in sent else -1.4)
    assert devices["a"].points == (40 if "report" in sent else 0)


def checked(devices, gaps, first=0):
    """Checks hours of photos from two proven neighbours, which lie these `gaps` above the map."""
    checks = PendingChecks()
    for hour, gap in enumerate(gaps, first):
        for code in devices.known:
            photo = PhotoMeasurement(float(to_log(50)) + gap, 0.5, 0.1)
            checks.add(hour, 0, Contribution(device=code, km=(9, 9), photo=photo), hour)
        one = {"km": np.zeros((1, 2)), "pm25": np.array([50.0]), "noise": np.zeros(1), "norm": 4}
        stations = StationHour(region="town", settings=town(), hour=hour, **one)
        checks.run({hour: stations}, devices, hour + 3)
    return devices


def test_neighbours_keep_their_trust_through_a_fire_but_not_through_daily_lies():
    devices = Devices(known={code: Device(reputation=4, first_hour=0) for code in "ab"})
    assert all(each.proven and each.points for each in checked(devices, [1.3] * 6).known.values())
    for day, gap in enumerate([-0.4, 1.2] * 4, 1):
        checked(devices, [gap] * 10, 24 * day)
    assert all(each.suspect for each in devices.known.values())
