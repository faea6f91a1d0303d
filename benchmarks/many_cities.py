"""What a deployment pays for each of many small live cities, on Kafka and S3.

    uv run benchmarks/run.py many_cities [CITIES]

The cities are simulated, and there are 100 by default. The peer is the same deployment with its
first ten cities, or with one if there are no more than ten.
"""

import json
import sys
import time
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

import httpx

from benchmarks.rig import cpu_seconds, drain, megabytes, rig
from benchmarks.targets import at_most, report
from hazegrid.domain.devices import device_code
from hazegrid.domain.region import Region
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.live.city import TICK_SECONDS
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.host import CHECKPOINT_SECONDS
from hazegrid.storage.history import History
from hazegrid.tools.simulator.city import SimulatedCity
from tests.support.cities import write_city
from tests.support.processes import eventually

CITIES, PEER_CITIES = 100, 10
STATIONS = 6
SIDE_DEGREES = 0.1  # about 10 by 11 cells
QUERIES = 100
TOKEN = "only-for-this-benchmark"


class Costs(NamedTuple):
    cities: int
    idle_cpu_ms: float  # of all services, for one round of ticks
    idle_writes: int
    megabytes: dict[str, float]  # by service
    hour_seconds: float
    query_ms: float
    erasure_seconds: float
    erasure_writes: int


def small_city(number: int) -> SimulatedCity:
    row, column = divmod(number, 40)
    west, south = -40 + column / 4, 20 + row / 4  # mid-Atlantic
    bbox = (west, south, west + SIDE_DEGREES, south + SIDE_DEGREES)
    region = Region(name=f"city-{number}", timezone="UTC", bbox=bbox, scale="us-2024")
    return SimulatedCity(region, STATIONS, seed=number, participants=1)


def centre(city: SimulatedCity) -> dict[str, float]:
    west, south, east, north = city.region.bbox
    return {"lat": (south + north) / 2, "lon": (west + east) / 2}


class Deployment:
    """All the services, and the cities that `ingest` keeps live."""

    def __init__(self, services, http: httpx.Client) -> None:
        self.services, self.http, self.cities = services, http, []
        self.folder = services.folder / "cities"
        services.env["HAZEGRID_CITIES"] = str(self.folder)

    def grow_to(self, count: int) -> None:
        """Adds city folders, and waits until `ingest` has loaded them."""
        for city in map(small_city, range(len(self.cities), count)):
            write_city(self.folder / city.region.name, city.region, city.stations(), [])
            self.cities.append(city)
        if "ingest" not in self.services.processes:
            self.services.start("ingest")
        for city in self.cities:
            key = f"regions/{city.region.name}/loaded"
            eventually(lambda key=key: self.services.store.size(key), 600)

    def measure(self) -> Costs:
        hour_seconds, query_ms = self.one_hour(), self.query()
        erasure, idle = self.erasure(), self.idle_round()
        memory = {name: megabytes(process) for name, process in self.services.processes.items()}
        return Costs(len(self.cities), *idle, memory, hour_seconds, query_ms, *erasure)

    def one_hour(self) -> float:
        """The seconds from publishing every city's readings until all are on the stored maps."""
        now, batches, awaited = datetime.now(UTC), [], []
        for city in self.cities:
            name, hour = city.region.name, city.region.hour_of(now)
            # Other values than the peer's, which would be duplicates.
            rows = [row | {"pm25": row["pm25"] + len(self.cities)} for row in city.readings(hour)]
            batch = json.dumps({"region": name, "readings": rows}).encode()
            batches.append(Envelope(Topic.INGEST, name, batch))
            awaited.append((history := History(self.services.store, name), history.newest()))
        began = time.monotonic()
        self.services.bus.publish(batches)
        for history, before in awaited:
            eventually(lambda history=history, before=before: history.newest() != before, 600)
        return time.monotonic() - began

    def query(self) -> float:
        """The median milliseconds for an estimate at a position, with no `region`."""
        drain(self.services.bus)
        url, times = f"{self.services.urls['api']}/v1/estimate", []
        for number in range(QUERIES):
            place, began = centre(self.cities[number % len(self.cities)]), time.monotonic()
            self.http.get(url, params=place).raise_for_status()
            times.append(time.monotonic() - began)
        return 1000 * median(times)

    def erasure(self) -> tuple[float, int]:
        """The seconds to erase a device that reported in one city, and the objects written."""
        url, city, device = self.services.urls["ingest"], self.cities[0], str(len(self.cities))
        smoke = {"device_id": device, "type": "smoke", "time": datetime.now(UTC).isoformat()}
        batch = {"region": city.region.name, "reports": [smoke | centre(city)]}
        assert self.http.post(f"{url}/v1/batches", json=batch).json()["used"] == 1
        drain(self.services.bus)
        before, began = self.objects(), time.monotonic()
        while (reply := self.http.delete(f"{url}/v1/devices/{device_code(device)}")).is_error:
            assert reply.status_code == 503, reply.text  # it is not finished yet
        return time.monotonic() - began, len(self.objects() - before)

    def idle_round(self) -> tuple[float, int]:
        """The CPU milliseconds and the objects written in one period of the ticks."""
        time.sleep(TICK_SECONDS + 2 * CHECKPOINT_SECONDS)  # the tick after readings forecasts anew
        drain(self.services.bus)
        before, cpu = self.objects(), self.cpu_seconds()
        time.sleep(TICK_SECONDS)
        return 1000 * (self.cpu_seconds() - cpu), len(self.objects() - before)

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.services.processes.values()))

    def objects(self) -> set[tuple[str, datetime]]:
        """Each object's key and time of writing. Two writes between two looks count as one."""
        pages = self.services.store._bucket.list(chunk_size=1000)
        return {(each["path"], each["last_modified"]) for page in pages for each in page}


def figures(peer: Costs, many: Costs):
    added = many.cities - peer.cities

    def both(field: str, unit: str) -> str:
        return ", ".join(f"{getattr(c, field):,.1f} {unit} with {c.cities}" for c in (peer, many))

    def each_added(what: str, field: str, target: float, unit: str):
        growth = (getattr(many, field) - getattr(peer, field)) / added
        return at_most(f"{what}, for each added city", growth, target, unit, both(field, unit))

    yield each_added("Idle CPU in a round of ticks", "idle_cpu_ms", 10, "ms")
    yield each_added("Store writes in a round of ticks", "idle_writes", 0.1, "objects")
    for name, total in many.megabytes.items():
        growth, note = (total - peer.megabytes[name]) / added, f"{total:.0f} MB in all"
        yield at_most(f"Memory of {name}, for each added city", growth, 5, "MB", note)
    yield each_added("Time to map an hour's readings", "hour_seconds", 0.25, "s")
    ratio, note = many.query_ms / peer.query_ms, both("query_ms", "ms")
    yield at_most("A query with no region, over the peer's", ratio, 2, note=note)
    note = f"{both('erasure_seconds', 's')}; {both('erasure_writes', 'objects written')}"
    yield at_most("One erasure", many.erasure_seconds, 20, "s", note)


def main(cities: int | str = CITIES):
    if (count := int(cities)) < 2:
        sys.exit("It needs at least two cities.")
    operator, costs = {"Authorization": f"Bearer {TOKEN}"}, []
    with (
        rig(HAZEGRID_TOKEN=TOKEN) as services,
        httpx.Client(headers=operator, timeout=60, trust_env=False) as http,
    ):
        deployment = Deployment(services, http)
        for size in (PEER_CITIES if count > PEER_CITIES else 1, count):
            deployment.grow_to(size)
            costs.append(deployment.measure())
    return figures(*costs)


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
