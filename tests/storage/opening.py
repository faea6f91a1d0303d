"""What the tests of the released data folder share."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from hazegrid.cli.wiring import service_named
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.storage.regions import find_region
from hazegrid.tools.simulator.city import SimulatedCity

RELEASED = Path(__file__).parent / "released"
RECORDED = json.loads((RELEASED / "answers.json").read_bytes())
OPEN_HOUR = RECORDED["open_hour"]  # once the queued ticks have been handled
STATEFUL = ("crowd", "grid", "learner", "fuser", "api")


def queued(folder):
    """The messages that wait for a service."""
    with closing(sqlite3.connect(folder / "queue.sqlite")) as queue:
        rows = queue.execute("SELECT topic, key, value, since FROM messages ORDER BY offset")
        return [Envelope(Topic(row[0]), *row[1:]) for row in rows if row[0] in READ_BY.values()]


def loaded(store, name):
    service = service_named(name)(store)
    service.load(Checkpoint(store, name, "demo").state)
    return service


def send(pipeline_client, **records):
    """Once it has its receipt, `grid` has handled every batch and tick before it."""
    name = str(hash(json.dumps(records)))
    batch = json.dumps({"region": "demo", "id": name, **records}).encode()
    return pipeline_client.send("demo", name, batch, 120)


def carry_on(pipeline_client, hours):
    region = find_region(pipeline_client.store, "demo")
    city = SimulatedCity(region, stations=8)
    for hour in hours:
        receipt = send(pipeline_client, readings=city.readings(hour), weather=city.weather(hour))
        assert receipt.refused == 0
        pipeline_client.advance(region, region.start_of(hour + 1))
