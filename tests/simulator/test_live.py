"""`hazegrid simulate city --to` and `--kafka`."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import pytest

from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from hazegrid.tools.simulator.live import TimeIsUp, Timer, send_live, since_morning
from hazegrid.tools.simulator.phones import Phones
from hazegrid.tools.simulator.to_server import ServerDestination
from tests.support.kafka import fleet
from tests.support.processes import (
    HAZEGRID,
    eventually,
    free_ports,
    get,
    hazegrid,
    running,
    wait_until_ready,
)

TOKEN = {"HAZEGRID_TOKEN": "the-operators-token"}
SIMULATE = ["simulate", "city"]


class Waits(Timer):
    def __init__(self):
        self.asked = []

    def wait(self, seconds):
        self.asked.append(seconds)


@pytest.fixture
def warm(tmp_path):
    hazegrid(*SIMULATE, "--out", tmp_path / "city", "--until-now", "--days", 1, "--participants", 1)
    return tmp_path / "city"


def has_crowd_data(url):
    """The folder's one participant makes no event, and at most 12 labelled photos."""
    morning = since_morning(REGION, datetime.now(UTC)).start
    bins = (get(f"{url}/v1/events", time=REGION.start_of(morning + h).isoformat()) for h in (0, 3))
    model = get(f"{url}/v1/photo-model")
    labelled = model and model.json()["labelled_photos"] > 12
    return labelled and any(each and each.json()["events"] for each in bins)


def test_a_server_starts_warm_and_receives_the_crowd(warm, tmp_path):
    (port,) = free_ports(1)
    url, serve = f"http://127.0.0.1:{port}", ["serve", warm, "--port", port]
    send = [*SIMULATE, "--to", url, "--rate", 200, "--participants", 200]
    with running(
        [*HAZEGRID, *serve, "--data", tmp_path / "data"], tmp_path / "log", TOKEN
    ) as server:
        wait_until_ready(server, f"{url}/readyz")
        assert not get(f"{url}/v1/estimate", lat=30, lon=-30).json()["stale"]
        with running([*HAZEGRID, *send], tmp_path / "sender.log", TOKEN) as sender:
            eventually(lambda: has_crowd_data(url))
            sender.terminate()
            assert sender.wait(60) == 0
        assert "Refused" not in (tmp_path / "sender.log").read_text()
        assert "Sent " in hazegrid(*send, "--seconds", 0.5, env=TOKEN)
        assert "does not take" in hazegrid(*send, env={"HAZEGRID_TOKEN": "x" * 16}, expect=1)
    assert "cannot reach" in hazegrid(*send, env=TOKEN, expect=1)
    assert "set HAZEGRID_TOKEN" in hazegrid(*send, expect=1)


@pytest.mark.kafka
def test_services_on_kafka_receive_the_crowd(brokers, warm, tmp_path):
    send = [*SIMULATE, "--kafka", "--rate", 100, "--participants", 200]
    with fleet(brokers, "simulated.", tmp_path, HAZEGRID_CITIES=str(warm)) as services:
        assert "--until-now" in hazegrid(*send, env=services.env, expect=1)
        services.start("ingest")
        with running([*HAZEGRID, *send], tmp_path / "sender.log", services.env):
            eventually(lambda: has_crowd_data(services.urls["api"]))


def test_it_waits_as_a_server_asks_and_names_what_it_cannot_wait_out():
    answers = [(503, "7"), (429, "soon"), (200, ""), (404, ""), (500, ""), (429, "3600")]

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, retry_after = answers.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(json.dumps({"detail": "busy"}).encode())

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, waits = f"http://127.0.0.1:{server.server_port}", Waits()
        sender = ServerDestination(url, "token", waits, print)
        sender.send_batch(b"{}")
        assert waits.asked == [7, 5]
        for cause in ("--until-now", "answered 500"):
            with pytest.raises(UserError, match=cause):
                sender.send_batch(b"{}")
        with pytest.raises(TimeIsUp):
            ServerDestination(url, "token", Timer(0), print).send_batch(b"{}")
        server.shutdown()


@pytest.mark.parametrize("url", ["", "127.0.0.1:8000", "http://", "http://127.0.0.1:port"])
def test_a_mistyped_address_is_named(url):
    with pytest.raises(UserError, match="is not an address"):
        ServerDestination(url, "token", Timer(0), print)


@pytest.mark.parametrize("hour", range(0, 24, 5))
def test_photos_come_early_at_any_time_of_day(hour):
    past, city = since_morning(REGION, START + timedelta(hours=hour)), SimulatedCity()
    assert 3 <= len(past) < 28
    assert Phones(city, 0).photos(past.start)


def test_nothing_is_sent_before_its_time_or_its_turn(monkeypatch):
    class Nowhere:
        send_batch = send_report = send_photo = staticmethod(lambda message: None)

    def waits(first):
        timer, city = Waits(), SimulatedCity()
        list(islice(send_live(city, Phones(city, 0), first, Nowhere(), 0.5, timer), 4))
        return timer.asked

    monkeypatch.setattr("hazegrid.tools.simulator.live.time.monotonic", lambda: 0)
    assert waits(REGION.hour_of(START)) == [0, 2, 4, 6]
    assert min(waits(REGION.hour_of(START.replace(year=2150)))) > 3600
