"""What `hazegrid serve` needs for 2,000 simulated sensors that each report every minute.

Arguments: [DAYS [MINUTES]]

The server starts with a full state: DAYS (28) of hourly means, the last two days in minutes.
It then runs by the wall clock for MINUTES (2) with each way of sending. The peer is the same server
with nothing sent. The map has 10,000 cells.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil

from benchmarks.commands import TOKEN
from benchmarks.footprint import started
from benchmarks.rig import cpu_seconds
from benchmarks.targets import at_most, report
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.messages.grid import ValidReading, ValidRecords
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import LATE_HOURS
from hazegrid.runtime.bus import Envelope
from tests.support.cities import write_city
from tests.support.large_network import LargeNetwork
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually, get

NETWORK = LargeNetwork(2000, side_km=100)
REGION = NETWORK.region
NOT_MEASURED = (None,) * (len(READING_COLUMNS) - 1)


def send_minutes(pipeline, hour, minutes):
    """Straight to `grid` and as one batch, since validating six million readings takes long."""
    for minute in minutes:
        time = REGION.start_of(hour).replace(minute=minute)
        readings = [
            ValidReading(
                each["station_id"], time.timestamp(), None, None, (each["pm25"], *NOT_MEASURED)
            )
            for each in NETWORK.readings(hour, minute)
        ]
        receipt, is_last = Receipt(region=REGION.name, batch="minutes"), minute == minutes[-1]
        part = ValidRecords(
            region=REGION.name, readings=readings, receipt=receipt, last_part=is_last
        )
        pipeline.publish(Envelope.of(part))


def fill(folder, days):
    now = REGION.hour_of(datetime.now(UTC))
    hours = range(now - 24 * days, now)
    pipeline = Pipeline(folder, REGION, REGION.start_of(hours.start), live=False, cells=[0])
    NETWORK.send(pipeline, "stations", NETWORK.stations())
    for hour in hours:
        if hour < now - LATE_HOURS:
            NETWORK.send(pipeline, "readings", NETWORK.readings(hour))
        else:
            send_minutes(pipeline, hour, range(60))
        pipeline.tick(REGION.start_of(hour + 1))
        pipeline.log = {topic: [] for topic in pipeline.log}
    send_minutes(pipeline, now, range(datetime.now(UTC).minute))
    pipeline.restart()


def post_for(client, minutes, size):
    """Posts each minute's readings in batches of this size, evenly spread. None are sent for 0."""
    with ThreadPoolExecutor(64) as pool:
        for _ in range(minutes):
            begun, now = time.monotonic(), datetime.now(UTC)
            readings = NETWORK.readings(REGION.hour_of(now), now.minute) if size else []
            posts = []
            for first in range(0, len(readings), size or 1):
                time.sleep(max(begun + 60 * first / len(readings) - time.monotonic(), 0))
                batch = {"region": REGION.name, "readings": readings[first : first + size]}
                posts.append(pool.submit(client.post, "/v1/batches", json=batch))
            used = sum(each.result().raise_for_status().json()["used"] for each in posts)
            assert used == len(readings)
            time.sleep(max(begun + 60 - time.monotonic(), 0))


def main(days=28, minutes=2):
    with tempfile.TemporaryDirectory() as name:
        city = write_city(Path(name, "city"), REGION, NETWORK.stations(), [])
        fill(data := Path(name, "data"), days)
        with started("serve", city, "--data", data, HAZEGRID_TOKEN=TOKEN) as (server, url):
            eventually(lambda: get(f"{url}/readyz") and get(f"{url}/v1/grid"), 300)
            headers, shares = {"Authorization": f"Bearer {TOKEN}"}, {}
            client = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
            time.sleep(60 - datetime.now(UTC).second)  # so that no minute is sent twice
            for size, length in ((len(NETWORK.km), minutes), (1, minutes), (0, 1)):
                before = cpu_seconds(server)
                post_for(client, length, size)
                shares[size] = (cpu_seconds(server) - before) / (60 * length)
            status = Path(f"/proc/{server.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
            now = psutil.Process(server.pid).memory_info().rss / 1e6
    note = f"{shares[0]:.3f} with nothing sent"
    yield at_most("CPU, with one batch a minute", shares[len(NETWORK.km)], 0.25, "cores", note)
    yield at_most("CPU, with a request for each reading", shares[1], 0.25, "cores")
    yield at_most("Peak memory", peak, 1000, "MB", f"{now:.0f} MB at the end")


if __name__ == "__main__":
    report(main(*map(int, sys.argv[1:])))
