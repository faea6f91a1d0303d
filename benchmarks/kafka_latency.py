"""Seconds from writing one reading to the ingest topic until Beijing's whole grid is revised.

Arguments: [DAYS]

The services first learn DAYS (30) of the city. Then each station's next readings arrive one by one,
just after their hour closes, so each revises that hour and the open one. The peer is release 0.1.0,
running this same benchmark. Also prints what a reading costs, and how long Kafka alone takes.
"""

import json
import queue
import random
import re
import sys
import time
from collections import Counter

import numpy as np

from benchmarks.released import released_benchmark
from benchmarks.rig import cpu_seconds, drain, megabytes, rig
from benchmarks.targets import at_least, report
from benchmarks.trained import beijing, readings_of
from hazegrid.messages.grid import Tick
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.replay import Replay
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.regions import region_key

HOURS = 10
SPEED_UP = 4


def measure(services, city, days):
    bus, region, heard = services.bus, city.region, queue.SimpleQueue()
    first = city.hours.stop - HOURS
    for _ in Replay(PipelineClient(bus, services.store), city, cells=[0], repeatable=False).play(
        range(first - 24 * days, first)
    ):
        pass
    drain(bus)
    bus.follow(Topic.INFERENCE, heard.put)
    bus.follow(Topic.REJECTED, heard.put)  # nothing else reads it, so it can carry the peer's tiles

    def until_mapped(hour, *envelopes):
        """Returns the seconds until the last tile of that hour, and every tile on the way."""
        begun, tiles = time.perf_counter(), []
        bus.publish(envelopes)
        while not (tiles and tiles[-1].key == last_tile(hour)):
            tiles.append(heard.get(timeout=60))
        return time.perf_counter() - begun, tiles

    def last_tile(hour):
        tile = max(dict(region.cells.tiles(np.arange(region.cells.count))))
        return f"{region.name}/{region.start_of(hour):%Y-%m-%dT%H:%MZ}/{tile}"

    ours, peers, cpu = [], [], Counter()
    for hour in range(first, first + HOURS):
        now = region.start_of(hour + 1)
        tick = Tick(region=region.name, id="", time=now, settings=region, live=True)
        until_mapped(hour + 1, Envelope.of(tick))
        cpu.subtract({name: cpu_seconds(each) for name, each in services.processes.items()})
        for reading in readings_of(city, hour):
            time.sleep(random.uniform(0.3, 0.9))  # at any distance from a checkpoint
            batch = json.dumps({"region": region.name, "readings": [reading]}).encode()
            seconds, tiles = until_mapped(hour + 1, Envelope(Topic.INGEST, region.name, batch))
            ours.append(seconds)
        cpu.update({name: cpu_seconds(each) for name, each in services.processes.items()})
        peers.append(until_mapped(hour + 1, *(t._replace(topic=Topic.REJECTED) for t in tiles))[0])
    return np.array(ours), np.median(peers), cpu


def costs(services, region, cpu, count):
    for name, process in services.processes.items():
        saved = services.store.size(region_key(region.name, "checkpoints", name)) or 0
        written = services.folder.glob(f"kafka-0/{READ_BY[name]}-*/*.log")
        yield (
            f"{name:9}{cpu[name] / count * 1000:5.0f} ms of CPU a reading, "
            f"{megabytes(process):4.0f} MB of memory, a checkpoint of {saved / 1e6:.1f} MB, "
            f"{sum(path.stat().st_size for path in written) / count / 1e6:.2f} MB read a reading"
        )


def main(days=30):
    city = beijing()
    with rig() as services:
        ours, peer, cpu = measure(services, city, int(days))
        lines = [*costs(services, city.region, cpu, len(ours))]
    print(*lines, f"Kafka alone carries the tiles in {peer * 1000:.0f} ms", sep="\n", flush=True)
    printed = released_benchmark("kafka_latency", days)
    p99, median = map(float, re.search(r"p99: (\S+) s .* is (\S+) s", printed).groups())
    for what, percentile, theirs in (("median", 50, median), ("99th percentile", 99, p99)):
        seconds = np.percentile(ours, percentile)
        note = f"{seconds:.3f} s against {theirs:.3f}, over {len(ours)} readings"
        yield at_least(f"Speed over 0.1.0's, at the {what}", theirs / seconds, SPEED_UP, note=note)


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
