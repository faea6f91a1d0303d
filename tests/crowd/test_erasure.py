"""Erased means gone from every file: after a crash too, and from the release's data folder."""

import json
import logging
import math
import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import httpx
import pytest

from hazegrid.cli import wiring
from hazegrid.cli.logs import DeviceRedactingHandler
from hazegrid.domain.devices import device_code
from hazegrid.http.server import serving, web_app
from hazegrid.messages.photos import INBOX, photo_key
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.crowd.service import Crowd
from hazegrid.pipeline.ingest import eraser
from hazegrid.pipeline.ingest.http import devices
from hazegrid.pipeline.ingest.http.gate import BlockingPool, RetryLater
from hazegrid.pipeline.ingest.http.rates import HourlyLimit
from hazegrid.pipeline.ingest.live.retiring import expire_retired
from hazegrid.runtime import host, parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.offsets import PartitionOffsets
from hazegrid.runtime.settings import Settings
from hazegrid.storage import blocks, erasures
from hazegrid.storage import store as stores
from hazegrid.storage.photos import find_verdict
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore
from tests.storage.opening import RELEASED
from tests.support.cities import BETWEEN, MIDDLE, STATIONS, town, write_city
from tests.support.photos import CAMERAS, inline
from tests.support.pipeline import Pipeline
from tests.support.processes import HAZEGRID, Server, eventually, free_ports, wait_until_ready
from tests.support.traces import files_in, needles_of, traces

TOKEN = "only-for-these-tests"
OPERATOR = {"Authorization": f"Bearer {TOKEN}"}
NOON = datetime(2025, 3, 1, 4, 10, tzinfo=UTC)


@contextmanager
def ingest(folder, services=tuple(wiring.SERVICES)):
    """Yields the operator's client, and a pipeline client. No region is being served."""
    with EmbeddedRunner(folder, [*map(wiring.service_named, services)], retry=True) as bus:
        gate = wiring.ingest_gate(settings := Settings(token=TOKEN), bus, bus.store)
        app = web_app([wiring.ingest_router(settings, gate)], bus.check, lambda: True)
        with (
            serving(app, "127.0.0.1", 0, "") as url,
            httpx.Client(base_url=url, headers=OPERATOR, timeout=60, trust_env=False) as http,
        ):
            yield http, gate.pipeline_client


def report(device, time=NOON, place=BETWEEN):
    return {"device_id": device, "type": "smoke", "time": time.isoformat(), **place}


def contribute(pipeline_client, device):
    batch = json.dumps({"region": "town", "id": "b", "reports": [report(device)]}).encode()
    assert pipeline_client.send("town", "b", batch, None).used == 1
    return device_code(device)


def test_a_device_goes_from_the_releases_folder_and_its_queue(tmp_path, monkeypatch):
    """Its photos lie in the inbox, the queue and both checkpoints, and a crash has left a draft."""
    monkeypatch.setattr(stores, "DRAFT_SECONDS", 0.5)
    folder = shutil.copytree(RELEASED / "data", tmp_path / "data")
    checkpoints = folder / "regions/demo/checkpoints"
    shutil.copy(checkpoints / "crowd", checkpoints / ".k3j_x9a1")
    store, vandal = FolderStore(folder), device_code("vandal")
    needles = needles_of(store, "camera") | {
        "id": b'"camera"',
        "picture": store.get(f"{INBOX}/{store.names(INBOX)[0]}")[2000:2100],
        "outcome": b'"code":"no-photo-model"',
        "blocked code": vandal.encode(),
        "code that the release was asked to erase": device_code("phone 3").encode(),
    }
    assert traces(files_in(folder), needles).keys() == needles.keys()

    with ingest(folder) as (http, _):
        for code in (device_code("camera"), vandal):
            assert http.delete(f"/v1/devices/{code}").status_code == 204
        assert traces(files_in(folder), needles) == {}
        assert traces(files_in(folder), {"another": device_code("phone 2").encode()})
        assert blocks.is_blocked(store, vandal)
        (hashed,) = blocks.all_blocked(store)
        assert http.delete(f"/v1/devices/{hashed}/block").status_code == 204
        assert not blocks.is_blocked(store, vandal)


def test_a_code_that_the_release_kept_is_hashed_and_still_refused(tmp_path):
    pipeline, code = Pipeline(tmp_path, town(), NOON), device_code("phone")
    (state := pipeline.crowd()).devices.erased[code] = NOON
    (crowd := Crowd(pipeline.store)).state = state
    crowd.load(crowd.save())
    assert crowd.state.devices.erased == {erasures.keyed_hash(pipeline.store, code): NOON}


def test_it_is_not_called_done_while_a_service_is_down_and_needs_no_second_request(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "ERASURE_TIMEOUT_SECONDS", 0.5)
    with ingest(tmp_path) as (_, pipeline_client):
        pipeline_client.open(town(), NOON)
        needles = {"code": (code := contribute(pipeline_client, "phone")).encode()}
    with ingest(tmp_path, ["features", "crowd"]) as (http, _):
        answer = http.delete(f"/v1/devices/{code}")
        assert (answer.status_code, "stored" in answer.text) == (503, True)
        assert traces(files_in(tmp_path), needles)
    with ingest(tmp_path) as (_, pipeline_client):
        eventually(lambda: not erasures.all_pending(pipeline_client.store))
        assert traces(files_in(tmp_path), needles) == {}


@pytest.mark.parametrize("damaged", ["checkpoints/crowd", "checkpoints/grid", "region.json"])
def test_it_is_not_called_done_until_a_damaged_region_is_restored(tmp_path, monkeypatch, damaged):
    monkeypatch.setattr(devices, "ERASURE_TIMEOUT_SECONDS", 0.7)
    monkeypatch.setattr(eraser, "HELD_SECONDS", 0.1)
    monkeypatch.setattr(host, "RECHECK_SECONDS", 0.1)
    monkeypatch.setattr(host, "CHECKPOINT_SECONDS", 0.1)
    with ingest(tmp_path) as (_, pipeline_client):
        pipeline_client.open(town(), NOON)
        needles = {
            "code": (code := contribute(pipeline_client, "phone")).encode(),
            "id": b'"phone"',
        }
    sound = (path := tmp_path / "regions/town" / damaged).read_bytes()
    path.write_bytes(sound[:-5])
    with ingest(tmp_path) as (http, pipeline_client):
        batch = {"region": "town", "reports": [report("phone") | {"type": "dust"}]}
        pipeline_client.bus.publish([Envelope(Topic.INGEST, "town", json.dumps(batch).encode())])
        eventually(lambda: pipeline_client.store.names("regions/town/held"))
        assert http.delete(f"/v1/devices/{code}").status_code == 503
        path.write_bytes(sound)
        eventually(lambda: not erasures.all_pending(pipeline_client.store))
        assert traces(files_in(tmp_path), needles) == {}


def test_a_retired_region_takes_no_reports_and_still_erases(tmp_path):
    pipeline, code = Pipeline(tmp_path, town(), NOON), device_code("phone")
    pipeline.send(reports=[report("phone")])
    save_region(pipeline.store, town().model_copy(update={"retired": NOON}))
    pipeline.send(reports=[report("another")])
    assert json.loads(pipeline.log[Topic.REJECTED][-1].value)["code"] == "retired"
    assert [*pipeline.crowd().devices.known] == [code]
    with ingest(tmp_path) as (http, _):
        assert http.delete(f"/v1/devices/{code}").status_code == 204
        assert traces(files_in(tmp_path), {"code": code.encode()}) == {}


def test_a_retired_region_forgets_its_devices_in_time(tmp_path):
    pipeline = Pipeline(tmp_path, town(), NOON)  # which is over 180 days ago
    pipeline.send(reports=[report("phone")])
    bus = SimpleNamespace(publish=lambda envelopes: [*map(pipeline.publish, envelopes)])
    for retired in (None, NOON):
        save_region(pipeline.store, town(retired=retired))
        expire_retired(bus, pipeline.store)
        assert (device_code("phone") in pipeline.crowd().model_dump_json()) == (not retired)


def test_a_clock_a_year_ahead_locks_no_device_out(tmp_path):
    pipeline, code = Pipeline(tmp_path, town(), NOON), device_code("phone")
    erasures.request(pipeline.store, erasures.Erasure(device=code, time=NOON + timedelta(days=365)))
    pipeline.ask("erase", code, NOON + timedelta(days=365))
    pipeline.tick(NOON + timedelta(hours=1))
    erasures.delete_old_times(pipeline.store, NOON, ahead=NOON + timedelta(hours=1))
    assert erasures.erased_at(pipeline.store, code) is None
    receipt = pipeline.send(reports=[report("phone"), report("phone", NOON + timedelta(hours=2))])
    assert (receipt.used, [each.code for each in receipt.refusals]) == (1, ["erased"])


@pytest.mark.parametrize("days", [365, -365])
def test_a_replica_with_a_wrong_clock_keeps_the_times_of_erasures(tmp_path, days):
    true_time = datetime.now(UTC) + timedelta(days=days)

    class Store(FolderStore):
        def written_at(self, key):
            return true_time

        def delete_older(self, folder, before):
            raise AssertionError("it swept")

    erasures.request(store := Store(tmp_path), erasures.Erasure(device="0" * 16, time=true_time))
    eraser.Eraser(SimpleNamespace(spans=None), store)._sweep()
    assert erasures.erased_at(store, "0" * 16) == true_time


def test_it_is_finished_after_a_kill_in_the_middle(tmp_path):
    data, (port,) = tmp_path / "data", free_ports(1)
    city, url = write_city(tmp_path / "city", town(), STATIONS, []), f"http://127.0.0.1:{port}"
    command = [*HAZEGRID, "serve", city, "--port", port, "--data", data]
    needles = {"id": b"the-kiosk", "code": (code := device_code("the-kiosk")).encode()}
    with (
        Server(command, tmp_path / "serve.log", {"HAZEGRID_TOKEN": TOKEN}) as server,
        httpx.Client(base_url=url, headers=OPERATOR, timeout=60, trust_env=False) as http,
    ):
        wait_until_ready(server.process, f"{url}/readyz")
        batch = {"region": "town", "reports": [report("the-kiosk", datetime.now(UTC))]}
        http.post("/v1/batches", json=batch).raise_for_status()
        with closing(sqlite3.connect(data / "queue.sqlite")) as reader:
            reader.execute("BEGIN")  # it holds the last step up
            reader.execute("SELECT * FROM queue").fetchall()
            with pytest.raises(httpx.ReadTimeout):
                http.delete(f"/v1/devices/{code}", timeout=1)
            eventually(lambda: erasures.all_pending(FolderStore(data)))
            server.kill()
            assert traces(files_in(data), needles).keys() == needles.keys()
            reader.rollback()
            server.start()
            eventually(lambda: not erasures.all_pending(FolderStore(data)))
        assert traces(files_in(tmp_path), needles) == {}  # with the log


def test_a_failure_of_any_step_is_made_good(tmp_path, monkeypatch):
    class Failing(FolderStore):
        """At its nth change."""

        left = 0

        def __getattribute__(self, name):
            if name.startswith(("put", "delete")):
                self.left -= 1
                if self.left == 0:
                    raise OSError("the disk is away")
            return super().__getattribute__(name)

    monkeypatch.setattr(eraser, "SCAN_SECONDS", 0)
    monkeypatch.setattr(eraser, "STEP_SECONDS", 0.005)
    monkeypatch.setattr(host, "ERASURE_PAUSE_RATIO", 0)
    with wiring.embedded(tmp_path) as (bus, store):
        pipeline_client = wiring.ingest_gate(Settings(), bus, store).pipeline_client
        pipeline_client.open(town(), NOON)
        with (worker := eraser.Eraser(bus, failing := Failing(tmp_path))).running():
            for change in count(1):
                blocks.block(store, code := contribute(pipeline_client, f"phone {change}"))
                store.put(f"{INBOX}/{code}", b"")
                failing.left = change
                erasures.request(store, erasures.Erasure(device=code, time=NOON))
                eventually(lambda code=code: not worker.is_pending(code))
                assert traces(files_in(tmp_path), {"code": code.encode()}) == {}
                assert blocks.is_blocked(store, code)
                if failing.left > 0:
                    break
    assert change > 10


def test_it_is_not_called_done_if_a_service_fails_on_it(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "ERASURE_TIMEOUT_SECONDS", 1.5)
    monkeypatch.setattr(host, "CHECKPOINT_SECONDS", 0.1)
    with ingest(tmp_path) as (http, pipeline_client):
        pipeline_client.open(town(), NOON)
        code = contribute(pipeline_client, "phone")
        with monkeypatch.context() as broken:
            broken.setattr(Crowd, "_withdraw", None)
            assert http.delete(f"/v1/devices/{code}").status_code == 503
        eventually(lambda: http.delete(f"/v1/devices/{code}").status_code == 204)
        assert traces(files_in(tmp_path), {"code": code.encode()}) == {}


def test_parked_messages_lose_the_device_and_keep_the_others(tmp_path):
    store, code, key = FolderStore(tmp_path), device_code("電話"), photo_key("電話", "1")
    store.put(f"{INBOX}/frame.jpg", b"the picture")
    by_reference = {"type": "photo", "device_id": "電話", "stored_at": f"{INBOX}/frame.jpg"}
    shared = {"region": "town", "reports": [report(" 電話"), report("another")]}
    claims = {"claims": [{"device": code}, {"device": device_code("another")}]}
    messages = [by_reference, shared, claims, {"reports": [report("電話")]}, {"device": code}]
    raws = [json.dumps(each).encode() for each in messages] + ['{"device_id":"電話",'.encode()]
    for offset, raw in enumerate(raws):
        delivery = Delivery(Envelope(Topic.INGEST, key, raw, 1.0), "", offset)
        parking.park(store, "features", delivery, "", personal=True)
    needles = {"code": code.encode(), "id": "電話".encode(), "escaped id": rb"\u96fb"}
    needles["picture"] = b"the picture"
    assert traces(files_in(tmp_path), needles).keys() == needles.keys()

    parking.erase_device(store, code)
    assert traces(files_in(tmp_path), needles) == {}
    left = [json.loads(store.get(each.stored_at)) for each in parking.all_parked(store)]
    assert sorted(left, key=len) == [
        {"claims": claims["claims"][1:]},
        shared | {"reports": [report("another")]},
    ]


def test_crowd_is_left_as_if_the_device_had_never_come(tmp_path):
    """An empty tally, or a count of new devices in a square, would still tell where it was."""
    pipelines = [Pipeline(tmp_path / name, town(), NOON) for name in ("with", "without")]
    for pipeline in pipelines:
        pipeline.send(reports=[report("another")])
    place, fast = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}, NOON + timedelta(seconds=754.321)
    late = NOON - timedelta(hours=9)
    pipelines[0].send(reports=[report("phone", fast, place), report("phone", late, place)])
    photo = inline(CAMERAS[0].photo(40, 50, 0), time=NOON, **place)
    pipelines[0].publish(Envelope(Topic.INGEST, "", photo))
    pipelines[0].ask("erase", device_code("phone"), NOON)
    erased, untouched = (each.crowd() for each in pipelines)
    assert [*erased.devices.erased.values()] == [NOON + timedelta(minutes=13)]
    assert (len(erased.history.photos), erased.history.views, erased.duplicates.photos) == (
        0,
        {},
        {},
    )
    but = {"devices": {"erased"}, "history": True, "duplicates": True}
    assert erased.model_dump_json(exclude=but) == untouched.model_dump_json(exclude=but)


def test_a_photo_that_a_gateway_sends_again_is_not_stored(tmp_path):
    pipeline = Pipeline(tmp_path, town(), NOON)
    erasures.request(pipeline.store, erasures.Erasure(device=device_code("phone"), time=NOON))
    for name, time in {"old": NOON, "new": NOON + timedelta(seconds=1)}.items():
        photo = inline(b"refused by features", id=name, time=time, **BETWEEN)
        pipeline.publish(Envelope(Topic.INGEST, "", photo))
    assert find_verdict(pipeline.store, photo_key("phone", "new")).code == "unreadable"
    assert traces(files_in(tmp_path), {"key": photo_key("phone", "old").encode()}) == {}


def test_a_failure_of_the_store_names_no_device_in_the_log():
    key = photo_key("phone", "1")
    error = OSError(f"failed on {INBOX}/{key}: GET /?start-after=photos%2Fverdicts%2F{key[:15]}")
    record = logging.makeLogRecord({"msg": "%s", "args": (error,)})
    assert key[:15] in record.getMessage()
    assert DeviceRedactingHandler().format(record) == (
        "failed on photos/inbox/...: GET /?start-after=photos%2Fverdicts%2F..."
    )


def test_erasures_share_a_rewrite_of_the_queue_and_the_next_one_waits(tmp_path, monkeypatch):
    """Anyone can ask for one, and every service waits while the queue is rewritten."""
    monkeypatch.setattr(eraser, "ERASURE_PAUSE_RATIO", math.inf)
    behind, purges, store = [PartitionOffsets(0, 0, 1)], [], FolderStore(tmp_path)
    bus = SimpleNamespace(
        spans=lambda service: behind,
        publish=lambda envelopes: None,
        purge=lambda topics, unwanted: purges.append(topics),
    )
    worker = eraser.Eraser(bus, store)

    def pending_after_steps():
        for _ in range(10):
            worker._step()
        return len(erasures.all_pending(store))

    for number in range(5):
        worker.request(device_code(f"phone {number}"))
        assert pending_after_steps() == number + 1
    behind.clear()
    assert (pending_after_steps(), len(purges)) == (0, 1)
    worker.request(device_code("one more"))
    assert (pending_after_steps(), len(purges)) == (1, 1)


def test_a_stored_request_counts_against_its_address_though_the_server_is_busy(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "ERASURES_PER_ADDRESS", HourlyLimit(2, "erasures"))
    is_stored, request, run = [], eraser.Eraser.request, BlockingPool.run

    async def busy_once_it_is_stored(lane, work, *arguments):
        if is_stored and is_stored.pop():
            raise RetryLater("busy", "too many requests are under way", 2)
        return await run(lane, work, *arguments)

    monkeypatch.setattr(eraser.Eraser, "request", lambda *a: is_stored.append(not request(*a)))
    monkeypatch.setattr(BlockingPool, "run", busy_once_it_is_stored)
    with ingest(tmp_path) as (http, _):
        tokens = [{"Authorization": f"Bearer {n:032}.{n:032}"} for n in range(3)]
        answers = [http.delete("/v1/devices/me", headers=each) for each in tokens]
    assert [each.status_code for each in answers] == [503, 503, 429]
    assert "stored" in answers[0].text
