"""Whatever a stored file holds, even under a valid checksum, it is read or is `Unreadable`."""

import io
import json
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.cli.wiring import service_named
from hazegrid.domain.training_set import SAMPLES
from hazegrid.forest import Forest, ForestSettings, Rows
from hazegrid.formats.envelope import Unreadable, seal, version_and_payload
from hazegrid.messages.learner import RebuildRequest
from hazegrid.pipeline.grid.checkpoint import HOURS_FILE, Hours
from hazegrid.pipeline.ingest.feeds.cursor import CURSOR
from hazegrid.pipeline.rebuild.service import Rebuild
from hazegrid.runtime.checkpoint import Checkpoint, checkpoint_key
from hazegrid.runtime.region_instance import RegionInstance
from hazegrid.storage import status
from hazegrid.storage.alerts import ALERTS, STANDING
from hazegrid.storage.events import EVENTS
from hazegrid.storage.history import History
from hazegrid.storage.history.files import LENGTH_BYTES
from hazegrid.storage.history.history import WEEK
from hazegrid.storage.photos import PHOTO_REPORT
from hazegrid.storage.readings.archive import DAY_FILE
from hazegrid.storage.readings.index import INDEX, ArchiveIndex
from hazegrid.storage.regions import REGION
from hazegrid.storage.store import FolderStore
from tests.api.maps import Memory, hour_map, stored
from tests.fuzz.mutating import mutated_array, mutated_bytes, mutated_json
from tests.storage.opening import RELEASED, STATEFUL, loaded
from tests.support.cities import at, town

OLD = FolderStore(RELEASED / "data")  # only read
DOCUMENTS = {
    "region.json": REGION,
    "stations.json": status.STATIONS,
    "record.json": status.TRACK_RECORD,
    "fuser.json": status.FUSER_REPORT,
    "photo-model.json": PHOTO_REPORT,
    "standing-alerts.json": STANDING,
    "alerts/2025-01.json": ALERTS,
    "events/2025-01-06/1200.json": EVENTS,
    "feeds/openaq.json": CURSOR,
}


def released(name):
    return OLD.get(f"regions/demo/{name}")


def mutated_sealed(random, sealed, mutate=mutated_json):
    """Now and then its envelope is damaged. Otherwise the checksum is made to match."""
    header, _, body = sealed.partition(b"\n")
    kind = header.split()[1].decode()
    version, payload = version_and_payload(kind, sealed)
    match random.randint(0, 15):
        case 13:
            return mutated_bytes(random, header) + b"\n" + body
        case 14:
            return mutated_bytes(random, sealed)
        case 15:
            body = mutated_bytes(random, body[:12]) + mutated_bytes(random, body[12:])
            return b"%b %b\n%b" % (header[:-65], sha256(body).hexdigest().encode(), body)
    return seal(kind, version, mutate(random, payload))


@settings(max_examples=200)
@given(st.randoms())
def test_a_document(random):
    name, kind = random.choice([*DOCUMENTS.items()])
    text = random.choice([released(name), kind.dump(kind.load(released(name)))])
    with suppress(Unreadable):
        kind.dump(kind.load(mutated_json(random, text)))


@cache
def sealed_samples():
    day = released("past/20052.9")
    index = ArchiveIndex(writes=9, files={20052: 9}, unfiled=DAY_FILE.unseal(day))
    index.stations = loaded(OLD, "grid")._state.stations
    current = DAY_FILE.seal(DAY_FILE.unseal(day))
    return [(DAY_FILE, day), (DAY_FILE, current), (INDEX, INDEX.seal(index))]


@settings(max_examples=100)
@given(st.randoms())
def test_an_archive_file(random):
    kind, sealed = random.choice(sealed_samples())
    with suppress(Unreadable):
        content = kind.unseal(mutated_sealed(random, sealed))
        for hour in (content.unfiled if kind is INDEX else content).values():
            assert len(hour.means.rows()) <= len(hour.means.stations)
            assert len(hour.traffic) <= len(hour.roads)


@cache
def sealed_hours():
    state = loaded(OLD, "grid")._state
    last = max(state.readings.means)
    tables = {"means": state.readings.means, "readings": state.readings.log.hours}
    return HOURS_FILE.seal(Hours(**{name: {last: rows[last]} for name, rows in tables.items()}))


@settings(max_examples=100)
@given(st.randoms())
def test_a_file_of_hours(random):
    with suppress(Unreadable):
        HOURS_FILE.seal(HOURS_FILE.unseal(mutated_sealed(random, sealed_hours())))


@cache
def checkpoints(service):
    """The stored objects of a checkpoint, as the release wrote them and as this one does."""
    old = {(key := checkpoint_key(service, "demo")): OLD.get(key)}
    store = Memory(dict(old))
    Checkpoint(store, service, "demo").write(loaded(store, service).save())
    return [old, store.objects]


def mutated_line(random, payload):
    """A checkpoint's lines are JSON, up to any forest."""
    text, start, forest = payload.partition(b"hazegrid forest ")
    lines = text.split(b"\n")
    numbers = [number for number, line in enumerate(lines) if line]
    number = random.choice(numbers[1:] * 4 + numbers)
    lines[number] = mutated_json(random, lines[number])
    return b"\n".join(lines) + start + forest


@pytest.mark.parametrize("service", STATEFUL)
@settings(max_examples=12)
@given(random=st.randoms())
def test_a_checkpoint(service, random):
    key, sound = checkpoint_key(service, "demo"), random.choice(checkpoints(service))
    damaged = sound | {key: mutated_sealed(random, sound[key], mutated_line)}
    store = Memory(dict(damaged))
    try:
        instance = RegionInstance(service_named(service), store, "demo")
    except Unreadable:
        assert store.objects == damaged
    else:
        instance._service.save()
        instance.remove_gauges()


ROWS = Rows(np.arange(1200.0).reshape(400, 3) % 17, np.arange(400) % 17 // 5, np.arange(400))


@cache
def snapshot():
    forest = Forest(ForestSettings(classes=4, trees=3, max_leaves=8, alpha=10), features=3, seed=1)
    forest.learn(ROWS)
    assert forest.trees.leaves.min() > 1
    return forest.snapshot()


def mutated_forest(random, payload):
    stream, changed, arrays = io.BytesIO(payload), io.BytesIO(), []
    facts = stream.readline()
    while stream.tell() < len(payload):
        arrays.append(np.load(stream))
    match random.randint(0, 3):
        case 0:
            return mutated_bytes(random, payload)
        case 1:
            facts = mutated_json(random, facts) + b"\n"
        case _:
            number = random.randrange(len(arrays))
            arrays[number] = mutated_array(random, arrays[number])
    for array in arrays:
        np.save(changed, array)
    return facts + changed.getvalue()


@settings(max_examples=200)
@given(st.randoms())
def test_a_forest(random):
    """Its kernels check no bounds, so a wrong index would end the process."""
    with suppress(Unreadable):
        forest = Forest.restore(mutated_sealed(random, snapshot(), mutated_forest))
        if (forest.features, forest.settings.classes) == (3, 4):
            forest.learn(ROWS)
            assert forest.predict(ROWS.x).shape == (400, 4)


@settings(max_examples=15)
@given(st.randoms())
def test_training_rows(random):
    rows = SAMPLES.unseal(released("rebuilds/000007.samples"))
    for name in ("features", "classes", "stations", "unlabelled"):
        setattr(rows, name, getattr(rows, name)[:60])
    store = Memory({"rows": mutated_sealed(random, SAMPLES.seal(rows))})
    request = RebuildRequest(region="r", model_version=1, samples="rows", snapshot="forest")
    (answer,) = Rebuild(store).handle(request)
    assert answer.failure or store.get("forest")


@cache
def history_files():
    region = town(cell_km=4)
    stored(store := Memory(), region, [hour_map(region, hour) for hour in (0, 1, 40)])
    return {key: data for key, data in store.objects.items() if "/history/" in key}


def mutated_history(random, data):
    end = LENGTH_BYTES + int.from_bytes(data[:LENGTH_BYTES])
    header, body = data[LENGTH_BYTES:end], data[end:]
    match random.randint(0, 5):
        case 0:
            return mutated_bytes(random, data)
        case 1 | 2:  # a damaged chunk, with its checksum
            version, text = version_and_payload("history", header)
            entries, body = json.loads(text), mutated_bytes(random, body[:20]) + body[20:]
            entries[0]["chunks"] = [(0, len(body), zlib.crc32(body))]
            header = seal("history", version, json.dumps(entries).encode())
        case _:
            header = mutated_sealed(random, header)
    return len(header).to_bytes(LENGTH_BYTES) + header + body


@settings(max_examples=150)
@given(st.randoms())
def test_a_history_file(random):
    objects = dict(history_files())
    key = random.choice([*objects])
    objects[key] = mutated_history(random, objects[key])
    history, region = History(Memory(objects), "town"), town(cell_km=4)
    for use in (
        history.earliest,
        lambda: [history.read(at(hour)) for hour in (0, 1, 40)],
        lambda: [*history.days(at(0) - WEEK, at(0) + WEEK, np.array([1]))],
        lambda: history.write(hour_map(region, 1, revision=2)),
        lambda: history.write(hour_map(region, 90)),  # which packs the others
        lambda: history.forget_before(at(1)),
    ):
        with suppress(Unreadable):
            use()
