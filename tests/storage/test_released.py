"""A data folder that release 0.1.0 wrote opens whole, and carries on."""

import json
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hazegrid.cli import wiring
from hazegrid.cli.website import website
from hazegrid.domain import columns
from hazegrid.formats.arrays import pack, unpack
from hazegrid.messages.learner import decode_learner_input
from hazegrid.messages.photos import INBOX
from hazegrid.messages.topics import READ_BY
from hazegrid.pipeline.grid.checkpoint import CheckpointFiles
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.cursor import Cursor
from hazegrid.pipeline.ingest.repairs import running_repairs
from hazegrid.pipeline.learner.service import LearnerService
from hazegrid.runtime import parking
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.runtime.lease import Leases
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History
from hazegrid.storage.photos import find_photo_report, find_verdict
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import FolderStore
from tests.storage.opening import OPEN_HOUR, RECORDED, STATEFUL, carry_on, loaded, queued, send
from tests.support.kafka import fleet
from tests.support.processes import eventually

# Worked out anew for what was queued, so they follow the model of the day.
JUDGED = ("flag", "trust", "points", "confidence", "last_seen")


@contextmanager
def serving(bus, store):
    """Yields a pipeline client, and a function that gets a route as the operator."""
    gate = wiring.ingest_gate(settings := Settings(port=0), bus, store)
    gate.pipeline_client.admit(find_region(store, "demo"))
    gate.pipeline_client.live.set()
    with (
        website(settings, bus, store, wiring.ingest_router(settings, gate), live=False) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):

        def ask(route, method="GET", token="only-for-tests"):
            def unless_told_to_retry():  # the first answer waits for `grid` to upgrade its state
                answer = client.request(method, route, headers={"Authorization": f"Bearer {token}"})
                return "Retry-After" not in answer.headers and answer

            return eventually(unless_told_to_retry).raise_for_status().json()

        yield gate.pipeline_client, ask


def differences(released, today, but=(), path=""):
    """Today's answer may have more fields, but must have all of the release's."""
    if isinstance(released, dict) and isinstance(today, dict):
        for name in released.keys() - {*but}:
            yield from differences(released[name], today.get(name, ...), but, f"{path}.{name}")
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for index, pair in enumerate(zip(released, today, strict=True)):
            yield from differences(*pair, but, f"{path}[{index}]")
    elif released != today:
        yield f"{path} was {released!r:.200}, and is {today!r:.200}"


def changed_answers(ask, answers, but=()):
    found = (differences(answer, ask(route), but, route) for route, answer in answers.items())
    return [each for some in found for each in some]


def assert_queued_photos_are_read(store):
    """One waited for `grid`, one for `crowd`, and a copy of an older one for `features`."""
    photos = RECORDED["queued_photos"]
    eventually(lambda: all(find_verdict(store, photo) for photo in photos))
    assert [find_verdict(store, photo).code for photo in photos] == [None, None, "seen-before"]


def test_it_gives_the_answers_that_the_release_gave(folder):
    (folder / "queue.sqlite").unlink()
    with wiring.embedded(folder) as (bus, store), serving(bus, store) as (_, ask):
        # The release's "plain kriging" was none. And it left out a sensor that is now corrected.
        assert changed_answers(ask, RECORDED["as_checkpointed"], but=["interpolation_error"]) == [
            "/v1/stations?.stations[11].flag was 'disagrees', and is None",
            "/v1/trust?.flagged_stations was 1, and is 0",
        ]
        assert [region["name"] for region in ask("/v1/past", token=RECORDED["token"])] == ["demo"]
    assert [*Cursor.load(store, "demo", "openaq").sent["S0"].values()] == [12.5]


@pytest.mark.parametrize("name", STATEFUL)
def test_an_upgraded_state_is_saved_and_read_again_unchanged(folder, name):
    saved = (service := loaded(FolderStore(folder), name)).save()
    service.load(saved)
    assert service.save() == saved


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def running(request, folder, tmp_path):
    """Today's services, started on the release's store and on the messages that it left queued."""
    waiting = queued(folder)
    assert {envelope.topic for envelope in waiting} == {*READ_BY.values()} - {READ_BY["forecast"]}
    with ExitStack() as stack:
        if request.param == "embedded":
            bus, store = stack.enter_context(wiring.embedded(folder))
        else:
            brokers = request.getfixturevalue("brokers")
            settings = Settings(brokers=brokers, store=str(folder), topic_prefix="released.")
            bus, store = stack.enter_context(wiring.on_kafka(settings))
            bus.publish(waiting)
            stack.enter_context(fleet(brokers, "released.", tmp_path))
        yield stack.enter_context(serving(bus, store))


def test_it_handles_what_was_queued_and_carries_on(running):
    pipeline_client, ask = running
    store, history = pipeline_client.store, History(pipeline_client.store, "demo")
    region, [parked] = find_region(store, "demo"), parking.all_parked(store)

    def map_of(hour):
        return eventually(lambda: history.read(region.start_of(hour)))

    send(pipeline_client)
    assert_queued_photos_are_read(store)
    assert store.names(INBOX) == []
    assert changed_answers(ask, RECORDED["after_the_queue"], but=JUDGED) == []

    carry_on(pipeline_client, range(OPEN_HOUR, OPEN_HOUR + 3))
    for hour in range(OPEN_HOUR - 6, OPEN_HOUR + 3):
        made = map_of(hour)
        assert made.metadata.method == "forest"
        assert (made.columns["pm25"] > 0).all()
        assert not made.columns["stale"].any()
    assert "School" in [alert["place"] for alert in ask("/v1/alerts")["standing"]]

    assert parking.all_parked(store) == [parked]
    parking.send_again(pipeline_client.bus.publish, store, [parked])
    harbour = {"station_id": "harbour", "time": region.start_of(OPEN_HOUR).isoformat(), "pm25": 30}
    assert send(pipeline_client, readings=[harbour]).used == 1
    assert parking.all_parked(store) == []


def test_withdrawn_hours_stay_so_and_the_repair_that_was_under_way_finishes(folder):
    with wiring.embedded(folder) as (bus, store), serving(bus, store) as (pipeline_client, ask):
        withdrawn = {"station_id": "S5", "time": "2025-01-07T05:00Z", "pm25": 30}
        assert (
            send(pipeline_client, mode="backfill", readings=[withdrawn]).refusals[0].code
            == "withdrawn"
        )
        owed = ("to_sample", "to_issue", "retraining")
        with running_repairs(pipeline_client, Leases(store, "test")):
            eventually(lambda: not any(map(ask("/v1/past/demo/mending", "POST").get, owed)), 120)
        backfilled = ask("/v1/estimate?lat=30&lon=-30&time=2024-11-30T00:00Z")
        assert backfilled["method"] == "forest"
    assert len(parking.all_parked(store)) == 1  # the release's own


def test_a_release_with_other_features_keeps_the_rows_and_photos_and_trains_again(
    folder, monkeypatch
):
    store = FolderStore(folder)
    hour, page = max(loaded(store, "learner").state.buffer.hours.items())
    photos, parked = loaded(store, "crowd").state.history.photos.features, parking.all_parked(store)
    for name, modules in {
        "FEATURES": ("messages.learner", "pipeline.learner.state", "pipeline.learner.service"),
        "PHOTO_FEATURES": ("messages.crowd", "pipeline.crowd.service"),
    }.items():
        first, _, *rest = getattr(columns, name)
        for module in modules:
            monkeypatch.setattr(f"hazegrid.{module}.{name}", ("new", "newer", *rest, first))

    rows = loaded(store, "learner").state.buffer.hours[hour].labelled.features
    for old, new in (
        (page.labelled.features[:, :-2], rows[:, :-2]),
        (photos, loaded(store, "crowd").state.history.photos.features),
    ):
        assert_array_equal(new[:, :2], np.nan)
        assert_array_equal(new[:, 2:], np.column_stack([old[:, 2:], old[:, 0]]))

    with wiring.embedded(folder) as (bus, store):
        carry_on(PipelineClient(bus, store), range(OPEN_HOUR, OPEN_HOUR + 2))
        assert_queued_photos_are_read(store)
        time = find_region(store, "demo").start_of(OPEN_HOUR + 1)
        assert eventually(lambda: History(store, "demo").read(time)).metadata.method == "forest"
    assert loaded(store, "learner").forest.features == page.labelled.features.shape[1] + 1
    assert find_photo_report(store, "demo").ready
    assert parking.all_parked(store) == parked


def test_a_learner_that_broken_sensors_taught_starts_afresh(folder):
    state, _, forest = Checkpoint(store := FolderStore(folder), "learner", "demo").state.partition(
        b"\n"
    )
    saved = json.loads(state)
    for page in saved["book"]["pages"].values():
        residuals = unpack(page["residuals"]).copy()
        residuals[0] = 5  # as if one sensor read 3,000
        page["residuals"] = pack(residuals)
    (learner := LearnerService(store)).load(json.dumps(saved).encode() + b"\n" + forest)
    assert (learner.state.buffer.biases, learner.state.training_range.stations) == ({}, 0)
    forgotten = next(learner.handle(learner.state.clock))
    assert (forgotten.type, len(forgotten.hours)) == ("forget-cases", len(saved["book"]["pages"]))
    assert loaded(store, "learner").state.buffer.row_count > 1000  # a sound one keeps its rows


def test_the_present_map_is_judged_and_issued_again_at_the_first_tick(folder):
    grid = loaded(FolderStore(folder), "grid")
    live = CheckpointFiles(grid.store).load(grid.save()).live
    issued = {each.hour for each in grid.handle(live.tick) if each.type == "cell-features"}
    assert issued >= set(range(live.newest_hour - 3, live.newest_hour + 1))


def test_queued_labels_from_broken_sensors_are_dropped(folder):
    raw = next(each.value for each in queued(folder) if b'"type":"samples"' in each.value[:200])
    broken = json.loads(raw)
    broken["truth"] = pack(np.append(3000.0, unpack(broken["truth"])[1:]))
    sound, emptied = (decode_learner_input(each) for each in (raw, json.dumps(broken).encode()))
    assert (len(sound.truth) > 0, len(emptied.truth), len(emptied.kriged)) == (True, 0, 0)
    assert not [*loaded(FolderStore(folder), "learner").handle(emptied)]
