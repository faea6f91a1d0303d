"""Each service's memory on Kafka, under the simulated crowd.

Arguments: [MINUTES]

The city's clock runs fast, so that an hour fills and empties every two-day window many times over.
Meanwhile a dashboard queries and listens. The peer is each service itself, in the third sixth of
the run. None may have grown by over a tenth in the last sixth, nor the traffic have fallen behind.
"""

import os
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from statistics import median

import httpx

from benchmarks.commands import TOKEN
from benchmarks.rig import megabytes, rig
from benchmarks.targets import at_least, at_most, report
from hazegrid.messages.grid import Tick
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.periodic import every
from hazegrid.tools.simulator.batches import batch
from hazegrid.tools.simulator.city import REGION, SimulatedCity
from hazegrid.tools.simulator.live import Timer
from hazegrid.tools.simulator.phones import Phones
from hazegrid.tools.simulator.to_server import ServerDestination
from hazegrid.tools.simulator.to_topic import TopicDestination
from tests.support.cities import write_city
from tests.support.processes import get

HOUR_LONG = True
SECONDS_AN_HOUR = 8
HTTP_EVERY = 23  # hours; on so fast a clock, more would pass a phone's hourly limits
LIMIT = 1.1


def send(services, city, seconds):
    phones, sent, begun = Phones(city, seed=0), Counter(), time.monotonic()
    to = ServerDestination(services.urls["ingest"], TOKEN, Timer(seconds), print)
    for hour in count(REGION.hour_of(datetime.now(UTC))):
        time.sleep(max(begun + sent["hours"] * SECONDS_AN_HOUR - time.monotonic(), 0))
        if time.monotonic() > begun + seconds:
            break
        tick = Tick(
            region=REGION.name, id="", time=REGION.start_of(hour), settings=REGION, live=True
        )
        services.bus.publish([Envelope.of(tick)])
        records = {"weather": city.weather(hour), "traffic": city.traffic(hour)}
        to.send_batch(batch(REGION, str(hour), readings=city.readings(hour - 1), **records))
        sent["hours"] += 1
        crowd = TopicDestination(services.bus, REGION) if hour % HTTP_EVERY else to
        sent["reports"] += len([*map(crowd.send_report, phones.reports(hour))])
        sent["photos"] += len([*map(crowd.send_photo, phones.photos(hour))])
    return sent


def look_at_the_map(api):
    get(f"{api}/v1/grid")
    until = time.monotonic() + 20
    with (
        suppress(httpx.TransportError),
        httpx.stream("GET", f"{api}/v1/stream", trust_env=False, timeout=30) as stream,
    ):
        for _ in stream.iter_raw():
            if time.monotonic() > until or not get(f"{api}/v1/estimate", lat=30, lon=-30):
                return


def main(minutes=60):
    os.environ["HAZEGRID_TOKEN"] = TOKEN
    city, memory = SimulatedCity(participants=100), defaultdict(list)
    with rig() as services:
        folder = write_city(services.folder / "city", REGION, city.stations(), [])
        with (folder / "city.toml").open("a") as settings:
            print("simulated = true", file=settings)
        services.env["HAZEGRID_CITIES"] = str(folder)
        services.start("ingest")

        def weigh():
            for name, process in services.processes.items():
                memory[name].append(megabytes(process))
            print({name: round(sizes[-1]) for name, sizes in memory.items()}, flush=True)

        with (
            every(10, "weighing", weigh),
            every(1, "looking", lambda: look_at_the_map(services.urls["api"])),
        ):
            sent = send(services, city, seconds := 60 * float(minutes))
        assert all(process.poll() is None for process in services.processes.values())
    print("Sent", ", ".join(f"{number:,} {name}" for name, number in sent.items()))
    yield at_least("Traffic, over what was due", sent["hours"] * SECONDS_AN_HOUR / seconds, 0.9)
    for name, sizes in memory.items():
        sixths = [median(sizes[len(sizes) * n // 6 : len(sizes) * (n + 1) // 6]) for n in range(6)]
        course = " ".join(f"{size:.0f}" for size in sixths)
        yield at_most(f"Growth of {name}", sixths[-1] / sixths[2], LIMIT, note=f"{course} MB")


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
