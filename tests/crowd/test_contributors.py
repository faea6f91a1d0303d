"""Erasures and blocks visit only the regions that hold the device's data, and miss none."""

import json
import shutil
from datetime import timedelta

import pytest

from hazegrid.domain.devices import device_code
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.crowd.devices import ON_THE_MAP_HOURS
from hazegrid.pipeline.crowd.service import Crowd
from hazegrid.pipeline.grid.service import Grid
from hazegrid.pipeline.ingest import client
from hazegrid.pipeline.ingest.http import devices
from hazegrid.runtime import host
from hazegrid.runtime.bus import Envelope
from hazegrid.storage import contributors, erasures
from tests.crowd.test_erasure import NOON, contribute, ingest, report
from tests.support.cities import BETWEEN, town
from tests.support.photos import CAMERAS, inline
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually
from tests.support.traces import files_in, traces

CODE = device_code("phone")
NEEDLES = {"code": CODE.encode()}


@pytest.fixture
def three_regions(tmp_path, monkeypatch):
    """Yields both clients, and the regions in which `crowd` has been asked about a device."""
    monkeypatch.setattr(host, "CHECKPOINT_SECONDS", 0.3)
    monkeypatch.setattr(client, "HEALTH_CHECK_SECONDS", 0.02)
    monkeypatch.setattr(devices, "MAX_REGIONS_WITHOUT_INDEX", 2)
    visited, on_request = [], Crowd._on_request
    monkeypatch.setattr(
        Crowd, "_on_request", lambda c, asked: visited.append(asked.region) or on_request(c, asked)
    )
    with ingest(tmp_path) as (http, pipeline_client):
        for name in ("town", "second", "third"):
            pipeline_client.open(town(name), NOON)
        pipeline_client.wait_until_committed("crowd", 60)
        pipeline_client.live.set()
        yield http, pipeline_client, visited


def regions_of(store):
    return contributors.regions_of(store, [CODE])[CODE]


@pytest.mark.parametrize(("method", "path"), [("DELETE", ""), ("PUT", "/block")])
def test_it_visits_the_devices_regions_even_with_data_in_flight(three_regions, method, path):
    http, pipeline_client, visited = three_regions
    contribute(pipeline_client, "phone")
    pipeline_client.wait_until_committed("crowd", 60)
    from_a_gateway = json.dumps({"region": "second", "reports": [report("phone")]}).encode()
    pipeline_client.bus.publish([Envelope(Topic.INGEST, "", from_a_gateway)])
    assert http.request(method, f"/v1/devices/{CODE}{path}").status_code == 204
    assert sorted(visited) == ["second", "town"]
    assert regions_of(pipeline_client.store) == ({"second", "town"} if path else set())


def test_a_stranger_visits_no_region(three_regions):
    http, _, visited = three_regions
    headers = {"Authorization": f"Bearer {http.post('/v1/devices').json()['token']}"}
    assert http.get("/v1/devices/me", headers=headers).json()["points"] == 0
    assert (http.delete("/v1/devices/me", headers=headers).status_code, visited) == (204, [])


def test_a_retry_reaches_a_region_where_only_grid_failed(three_regions, tmp_path, monkeypatch):
    http, pipeline_client, visited = three_regions
    contribute(pipeline_client, "phone")
    attempts = [Grid._on_withdraw_photos, None]  # the first fails
    monkeypatch.setattr(Grid, "_on_withdraw_photos", lambda *a: attempts.pop()(*a))
    monkeypatch.setattr("hazegrid.pipeline.ingest.eraser.SCAN_SECONDS", 0)
    assert http.delete(f"/v1/devices/{CODE}").status_code == 204
    assert (visited, attempts, traces(files_in(tmp_path), NEEDLES)) == (["town"] * 2, [], {})


def test_a_damaged_shard_sends_the_erasure_everywhere(three_regions, tmp_path):
    http, pipeline_client, visited = three_regions
    contribute(pipeline_client, "phone")
    eventually(lambda: regions_of(pipeline_client.store))
    shard = tmp_path / contributors.SHARDS / CODE[:2]
    shard.write_bytes(shard.read_bytes()[:-3])
    assert http.delete(f"/v1/devices/{CODE}").status_code == 204
    assert (len(visited), traces(files_in(tmp_path), NEEDLES)) == (3, {})


def test_a_region_that_was_never_asked_refuses_what_is_sent_again(tmp_path):
    pipeline = Pipeline(tmp_path, town(), NOON)
    erasures.request(pipeline.store, erasure := erasures.Erasure(device=CODE, time=NOON))
    erasures.finish(pipeline.store, erasure)
    assert [each.code for each in pipeline.send(reports=[report("phone")]).refusals] == ["erased"]
    local_time = f"{NOON + timedelta(hours=8):%FT%T}"  # which only its region can interpret
    photo = json.loads(inline(CAMERAS[0].photo(40, 50, 0), time=NOON, **BETWEEN))
    pipeline.publish(Envelope(Topic.INGEST, "", json.dumps(photo | {"time": local_time}).encode()))
    pipeline.restart()
    assert b'"erased"' in pipeline.log[Topic.PROGRESS][-1].value
    assert traces(files_in(tmp_path), NEEDLES) == {}


def test_a_deleted_index_covers_every_region_until_it_is_rebuilt(tmp_path):
    pipeline = Pipeline(tmp_path, town(), NOON)
    pipeline.send(reports=[report("phone")])
    pipeline.restart()
    shutil.rmtree(tmp_path / "contributors")
    assert contributors.regions_of(pipeline.store, ["0" * 16]) == {"0" * 16: {"town"}}
    pipeline.ask("show", None, NOON)
    found = contributors.regions_of(pipeline.store, [CODE, "0" * 16])
    assert found == {CODE: {"town"}, "0" * 16: set()}


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_device_leaves_the_index_once_no_service_can_hold_it(tmp_path, is_lost):
    """If `crowd` has lost its checkpoint, `grid` still has the device's photos for a while."""
    pipeline = Pipeline(tmp_path, town(), NOON, live=False, cells=[0])
    pipeline.send(reports=[report("phone")])
    pipeline.restart()
    if is_lost:
        pipeline.store.delete("regions/town/checkpoints/crowd")
    for hours, regions in ((1, {"town"}), (ON_THE_MAP_HOURS + 2 if is_lost else 181 * 24, set())):
        pipeline.tick(NOON + timedelta(hours=hours))
        pipeline.restart()
        assert regions_of(pipeline.store) == regions
    assert traces(files_in(tmp_path / "contributors"), NEEDLES) == {}
