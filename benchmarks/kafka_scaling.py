"""Whether a second worker takes its share, and a first can carry on alone.

The photos and the ten regions are simulated. The peer is one worker.
"""

import io
import json
import time
from datetime import timedelta

from PIL import Image

from benchmarks.rig import cpu_seconds, drain, megabytes, rig, samples
from benchmarks.targets import at_least, at_most, between, report
from hazegrid.messages.photos import Photo
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.storage.status import find_track_record
from hazegrid.tools.simulator.city import REGION, START, SimulatedCity
from tests.support.photos import CAMERAS
from tests.support.processes import eventually

PHOTOS = 400
REGIONS = 10
HANDLED = "hazegrid_handling_seconds_count"


def one_more(services, name):
    """The process and address of the old worker, and of the new."""
    old = services.processes[name], services.urls[name]
    services.start(name)
    return [old, (services.processes[name], services.urls[name])]


def photo_round(services, pipeline_client, workers, pictures, label):
    """Each worker's share of the photos, and the CPU seconds for each."""

    def totals():
        return [(sum(samples(url, HANDLED)), cpu_seconds(process)) for process, url in workers]

    before, noon = totals(), START + timedelta(hours=14)
    for number in range(PHOTOS):
        facts = {"device_id": f"{label}{number}", "id": "1", "time": noon, "lat": 30, "lon": -30}
        pipeline_client.post_photo(
            Photo(type="photo", data=b"", **facts), pictures[number % len(pictures)]
        )
    drain(services.bus)
    counts, cpu = zip(
        *((n - m, b - a) for (m, a), (n, b) in zip(before, totals(), strict=True)), strict=True
    )
    return [count / sum(counts) for count in counts], sum(cpu) / sum(counts)


def photos(services, pipeline_client):
    pictures = []
    for number, camera in enumerate(CAMERAS):
        small = Image.open(io.BytesIO(camera.photo(40, 50, number)))
        small.resize((1600, 1200)).save(file := io.BytesIO(), "JPEG", quality=90)
        pictures.append(file.getvalue())
    pipeline_client.open(REGION, START + timedelta(hours=14))
    workers = [(services.processes["features"], services.urls["features"])]
    for _ in range(2):  # the first round is spent warming up
        _, alone = photo_round(services, pipeline_client, workers, pictures, f"one{_}")
    workers = one_more(services, "features")
    for _ in range(2):
        shares, together = photo_round(services, pipeline_client, workers, pictures, f"two{_}")
    yield between("The first of two workers' share of the photos", 100 * shares[0], 40, 60, "%")
    note = f"{together * 1000:.0f} ms"
    yield at_most("Their CPU a photo, over one's", together / alone, 1.2, note=note)


def regions(services, pipeline_client):
    learners = one_more(services, "learner")
    cities = [
        SimulatedCity(REGION.model_copy(update={"name": f"city-{n}"}), seed=n)
        for n in range(REGIONS)
    ]
    first = REGION.hour_of(START)

    def play(hours):
        for hour in hours:
            for city in cities:
                batch = {"region": city.region.name, "id": "b", "readings": city.readings(hour)}
                pipeline_client.send(
                    city.region.name, "b", json.dumps(batch).encode(), timeout=None
                )
                pipeline_client.advance(city.region, city.region.start_of(hour + 1), cells=[0])

    def labels():
        records = (find_track_record(services.store, city.region.name) for city in cities)
        return [sum(day.readings for day in record.days.values()) for record in records]

    for city in cities:
        pipeline_client.open(city.region, START, cells=[0])
        batch = {"region": city.region.name, "id": "b", "stations": city.stations()}
        pipeline_client.send(city.region.name, "b", json.dumps(batch).encode(), timeout=None)
    play(range(first, first + 26))
    drain(services.bus)
    held = [len(samples(url, "hazegrid_model_age_seconds")) for _, url in learners]
    (lost, _), (left, url) = learners
    before, memory = labels(), megabytes(left)
    lost.kill()
    begun = time.monotonic()
    play([first + 26])
    seconds = time.monotonic() - begun
    play([first + 27])  # a rebalance closes every region, until its next message
    eventually(lambda: all(now > then for then, now in zip(before, labels(), strict=True)))
    growth = (megabytes(left) - memory) / max(held[0], 1)
    after = len(samples(url, "hazegrid_model_age_seconds"))
    yield at_least(f"Of {REGIONS} regions, those on the emptier of two learners", min(held), 1, "")
    note = f"after {seconds:.0f} s, at {growth:.0f} MB for each more"
    yield at_least("Regions that are learning once one is killed", after, REGIONS, "", note)


def main():
    with rig(partitions=12) as services:
        pipeline_client = PipelineClient(services.bus, services.store)
        return [*photos(services, pipeline_client), *regions(services, pipeline_client)]


if __name__ == "__main__":
    report(main())
