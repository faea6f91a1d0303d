"""The real services on one thread, once they have learned the end of Beijing's year."""

import hashlib
import json
import tempfile
from pathlib import Path

import hazegrid
from benchmarks.targets import real_city
from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_region
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.storage.store import FolderStore
from tests.support.pipeline import Pipeline

CACHE = FolderStore(Path(__file__).parents[1] / "build" / "benchmarks")
TRAINING_DAYS = 56  # enough to fill the learner's book of rows
LAST_HOURS = 7 * 24  # of the year, which the forest is not built on


def beijing():
    return City(folder := real_city(), read_region(folder))


def readings_of(city, hour):
    rows = (row for batch in city.batches(hour) for row in json.loads(batch).get("readings", []))
    return [row for row in rows if row.get("pm25")]


def play(pipeline, city, hours):
    for hour in hours:
        for batch in city.batches(hour):
            pipeline.publish(Envelope(Topic.INGEST, "", batch))
        pipeline.tick(pipeline.region.start_of(hour + 1))


def trained(folder, city, region):
    """The services at the start of the last hours, with a forest that they will not rebuild."""
    Checkpoint(FolderStore(folder), "learner", region.name).write(_learner_state(city))
    return _started(folder, city, region, city.hours.stop - LAST_HOURS)


def _started(folder, city, region, hour):
    pipeline = Pipeline(folder, region, region.start_of(hour), live=False, cells=[0])
    pipeline.paused.add(Topic.REBUILD)
    for batch in city.station_batches():
        pipeline.publish(Envelope(Topic.INGEST, "", batch))
    return pipeline


def _learner_state(city):
    """Kept until the product's source changes."""
    sources = sorted(Path(hazegrid.__file__).parent.rglob("*.py"))
    stamp = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest().encode()
    if CACHE.get("source") != stamp:
        hours = city.hours[-LAST_HOURS - 24 * TRAINING_DAYS : -LAST_HOURS]
        with tempfile.TemporaryDirectory() as folder:
            pipeline = _started(Path(folder), city, city.region, hours.start)
            play(pipeline, city, hours)
            pipeline.paused.clear()
            pipeline.publish(pipeline.log[Topic.REBUILD][-1])
            CACHE.put("learner", pipeline.learner().save())
        CACHE.put("source", stamp)
    return CACHE.get("learner")
