"""Back-pressure, limits behind a proxy, and operators' tokens, over HTTP."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client import REGISTRY

from hazegrid.cli import wiring
from hazegrid.http.server import serving, web_app
from hazegrid.pipeline.ingest.http import batches, phones
from hazegrid.pipeline.ingest.http import gate as gates
from hazegrid.pipeline.ingest.http.phones import REPORTS_PER_DEVICE
from hazegrid.pipeline.ingest.http.rates import HourlyLimit
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.settings import Settings
from tests.support.cities import BETWEEN, STATIONS, town
from tests.support.processes import eventually, hazegrid, printed

TOKEN = "the-deployments-own-token"


@pytest.fixture
def server(tmp_path, request):
    """Its grid works only while `working` is set."""
    working = threading.Event()

    class Grid(wiring.service_named("grid")):
        def handle(self, message):
            working.wait(90)
            return super().handle(message)

    settings = Settings(token=TOKEN, **getattr(request, "param", {}))
    settings.most_lag_seconds = 0.5
    working.set()
    services = [Grid, *map(wiring.service_named, ("features", "crowd", "learner"))]
    with EmbeddedRunner(tmp_path, services) as bus:
        gate = wiring.ingest_gate(settings, bus, bus.store)
        for region in (town(), town("other", bbox=(10, 10, 10.1, 10.1))):
            gate.pipeline_client.open(region, datetime.now(UTC))
        gate.pipeline_client.live.set()
        app = web_app([wiring.ingest_router(settings, gate)], bus.check, lambda: True)
        with (
            serving(app, "127.0.0.1", 0, settings.proxies) as url,
            httpx.Client(base_url=f"{url}/v1", timeout=60, trust_env=False) as client,
        ):
            yield SimpleNamespace(client=client, gate=gate, working=working, data=tmp_path)
            working.set()


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def post(server, token=TOKEN, region="town"):
    batch = {"region": region, "stations": STATIONS}
    return server.client.post("/batches", json=batch, headers=bearing(token))


def test_a_backlog_turns_phones_away_then_operators_and_lifts_by_itself(server, monkeypatch):
    monkeypatch.setattr(batches, "REPLY_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(phones, "REPLY_TIMEOUT_SECONDS", 0.05)
    phone = bearing(server.client.post("/devices").json()["token"])

    def report():
        return server.client.post("/reports", json={"type": "haze", **BETWEEN}, headers=phone)

    def after_measuring(send):
        server.gate.backlog.measure()
        return send()

    server.working.clear()
    assert post(server).status_code == 202
    eventually(lambda: after_measuring(lambda: post(server)).status_code == 503)
    photo = server.client.post("/photos", files={"photo": b"with no position"}, headers=phone)
    for answer in (post(server), photo, *(report() for _ in range(REPORTS_PER_DEVICE.allowed + 1))):
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "30")
    assert REGISTRY.get_sample_value("hazegrid_lag_messages", {"service": "grid"}) > 0
    server.working.set()
    eventually(
        lambda: after_measuring(lambda: server.gate.backlog.lagging_service(["town"]) is None)
    )
    assert (post(server).is_success, report().is_success) == (True, True)


def test_requests_past_those_under_way_are_turned_away_at_once(server, monkeypatch):
    monkeypatch.setattr(gates, "MAX_THREADS", 2)
    server.working.clear()
    with ThreadPoolExecutor(3) as pool:
        answers = [pool.submit(post, server) for _ in range(3)]
        eventually(lambda: any(each.done() for each in answers))
        server.working.set()
    assert sorted(each.result().status_code for each in answers) == [200, 200, 503]


@pytest.mark.parametrize(
    ("server", "statuses"),
    [({}, [201, 429, 201]), ({"proxies": "192.0.2.0/24"}, [201, 429, 429])],
    indirect=["server"],
)
def test_only_a_known_proxy_may_name_the_client(server, statuses, monkeypatch):
    monkeypatch.setattr(phones, "REGISTRATIONS_PER_ADDRESS", HourlyLimit(1, "registrations"))
    # What stands before the proxy's own entry is the client's to make up.
    chains = ("198.51.100.1", "203.0.113.9, 198.51.100.1", "198.51.100.2")
    answers = [server.client.post("/devices", headers={"X-Forwarded-For": c}) for c in chains]
    assert [each.status_code for each in answers] == statuses


def test_a_regions_token_opens_that_region_alone_until_it_is_revoked(server):
    data = ("--data", server.data)
    (token,) = printed("tokens", "new", "Town", "--note", "the gateway", *data)
    assert [post(server, token, name).status_code for name in ("town", "other")] == [200, 403]
    assert server.client.get("/devices", headers=bearing(token)).status_code == 200
    assert (
        server.client.put(f"/devices/{'0' * 16}/block", headers=bearing(token)).status_code == 403
    )
    assert post(server, token[:-1]).status_code == 401

    (listed,) = map(json.loads, printed("tokens", "list", *data))
    assert (listed["region"], listed["note"]) == ("town", "the gateway")
    assert token.partition(".")[2] not in (server.data / "tokens" / listed["id"]).read_text()
    hazegrid("tokens", "revoke", listed["id"], *data)
    assert (post(server, token).status_code, post(server).status_code) == (401, 200)
    assert "there are: other, town" in hazegrid("tokens", "new", "twon", *data, expect=1)
