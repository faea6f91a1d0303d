"""The product on real Kafka, each service in its own process."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import jsonschema
import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from hazegrid.storage.history import History
from hazegrid.storage.store import open_store
from tests.support.cities import MIDDLE, STATIONS, town, write_city, write_excerpt
from tests.support.kafka import fleet
from tests.support.processes import HAZEGRID, eventually, get, hazegrid, running

pytestmark = pytest.mark.kafka
SCHEMAS = Path(__file__).parents[2] / "schemas"


@pytest.mark.s3
def test_days_of_beijing_are_the_same_as_embedded_through_kills_and_rebalances(
    brokers, s3, beijing, tmp_path, monkeypatch, request
):
    days = 7 if request.config.getoption("--long") else 3
    city = write_excerpt(beijing, tmp_path / "city", "2015-01-10", f"2015-01-{10 + days}")
    hazegrid("replay", city, "--data", tmp_path / "embedded")

    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    on_kafka = History(open_store("s3://hazegrid/week"), "beijing")
    start = datetime(2015, 1, 9, 16, tzinfo=UTC)
    with fleet(brokers, "week.", tmp_path, HAZEGRID_STORE="s3://hazegrid/week") as services:
        command = [*HAZEGRID, "replay", city, "--kafka"]
        with running(command, tmp_path / "replay.log", services.env) as replay:
            eventually(lambda: on_kafka.read(start + timedelta(hours=9 * days)), 300)
            for service in ("grid", "learner", "api"):
                services.processes[service].kill()
            services.start("grid", "learner", "api")
            # A second worker of each joins, and the first then hands its partitions over.
            eventually(lambda: on_kafka.read(start + timedelta(hours=13 * days)), 300)
            first = [services.processes[service] for service in ("grid", "learner", "api")]
            services.start("grid", "learner", "api")
            for process in first:
                process.terminate()
            assert replay.wait(400) == 0
            assert [process.wait(60) for process in first] == [0, 0, 0]

    embedded = History(open_store(str(tmp_path / "embedded")), "beijing")
    for hour in range(days * 24):
        ours, theirs = (each.read(start + timedelta(hours=hour)) for each in (embedded, on_kafka))
        assert ours.metadata == theirs.metadata
        assert all((ours.columns[name] == theirs.columns[name]).all() for name in ours.columns)
    assert (ours.metadata.model_version, len(ours.columns["cells"])) == (days - 1, 15_360)


async def exchange(brokers, batch):
    """What any Kafka client can do: write a batch, and read both public topics."""
    topics = ("live.hazegrid.inference", "live.hazegrid.rejected")
    heard = {}
    async with (
        AIOKafkaProducer(bootstrap_servers=brokers) as producer,
        AIOKafkaConsumer(
            *topics, bootstrap_servers=brokers, auto_offset_reset="earliest"
        ) as reader,
    ):
        await producer.send_and_wait("live.hazegrid.ingest", None, key=b"\xff", partition=3)
        await producer.send_and_wait(
            "live.hazegrid.ingest", json.dumps(batch).encode(), partition=3
        )
        while len(heard) < 3:
            message = json.loads((await asyncio.wait_for(reader.getone(), 60)).value)
            heard.setdefault(message.get("code", "estimates"), message)
    return heard


def test_live_service_to_outside_clients(brokers, tmp_path):
    city = write_city(tmp_path / "city", town(), STATIONS, [])
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    good = {"station_id": "middle", "time": hour.isoformat(), "pm25": 42}
    batch = {"region": "town", "id": "mine", "readings": [good | {"pm25": 1e9}, good]}

    with fleet(brokers, "live.", tmp_path, HAZEGRID_CITIES=str(city)) as services:
        services.start("ingest")
        heard = asyncio.run(exchange(brokers, batch))
        assert (heard["invalid"]["batch"], heard["invalid"]["record"]) == ("mine", "readings[0]")
        assert 42 in heard["estimates"]["pm25"]
        for kind, message in (("estimates", heard["estimates"]), ("rejected", heard["invalid"])):
            jsonschema.validate(message, json.loads((SCHEMAS / f"{kind}.json").read_text()))

        token = (tmp_path / "store" / "operator-token").read_text()
        answer = httpx.post(
            f"{services.urls['ingest']}/v1/batches",
            json={"region": "town", "readings": [good | {"pm25": 44}]},
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
        )
        assert answer.json()["used"] == 1
        place = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"], "time": hour.isoformat()}
        url = f"{services.urls['api']}/v1/estimate"
        eventually(lambda: (found := get(url, **place)) and found.json()["pm25"] == 44)

        for url in services.urls.values():
            assert get(f"{url}/healthz")
            assert get(f"{url}/metrics")
        for service, process in services.processes.items():
            assert listening_on(process) == [services.urls[service].removeprefix("http://")]


def listening_on(process):
    """Faust's own web server would show here, on every interface."""
    found = psutil.Process(process.pid).net_connections()
    return [f"{c.laddr.ip}:{c.laddr.port}" for c in found if c.status == psutil.CONN_LISTEN]


def test_run_names_what_is_missing():
    assert "HAZEGRID_BROKERS and HAZEGRID_STORE" in hazegrid("run", "grid", expect=1)
