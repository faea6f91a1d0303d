"""The archive stands without `grid`'s checkpoint."""

import json
from itertools import count

import pytest

from hazegrid.domain.records import Station
from hazegrid.formats.envelope import Unreadable, seal
from hazegrid.messages.grid import Tick, ValidRecords
from hazegrid.messages.progress import Receipt
from hazegrid.pipeline.grid.checkpoint import STATE, CheckpointFiles
from hazegrid.pipeline.grid.service import Grid
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.runtime.host import Host
from hazegrid.storage.readings.archive import DAY, ReadingsArchive
from hazegrid.storage.readings.hours import ArchivedHour
from hazegrid.storage.readings.index import Catalogue
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import FolderStore
from tests.storage.opening import OPEN_HOUR

OFFSETS = count()


def run_grid(store, hour, *more):
    """A new process ticks, and checkpoints."""
    region, host = find_region(store, "demo"), Host(Grid, store, holds=False)
    tick = Tick(region="demo", id="", time=region.start_of(hour), settings=region, live=False)
    for message in (tick, *more):
        list(host.deliver(Delivery(Envelope.of(message), "test", next(OFFSETS))))
    host.checkpoint()
    host.release()


def announcing(station):
    stations, receipt = (
        [Station(station_id=station, lat=30, lon=-30)],
        Receipt(region="demo", batch=""),
    )
    return ValidRecords(region="demo", stations=stations, receipt=receipt)


def saved(store):
    return CheckpointFiles(store).load(Checkpoint(store, "grid", "demo").state)


def readings(archive, stations):
    names = {number: name for name, number in stations.numbers.items()}
    return {
        (hour, names[number]): mean.values[0]
        for day in archive.days()
        for hour in range(day * DAY, (day + 1) * DAY)
        for number, mean in archive.get(hour).means.rows().items()
    }


def by_the_checkpoint(store):
    state = saved(store)
    return readings(ReadingsArchive(store, "demo", state.past.catalogue), state.live.stations)


def reset(store, **fields):
    state = saved(store)
    state.past.catalogue = state.past.catalogue.model_copy(update=fields)
    Checkpoint(store, "grid", "demo").write(STATE.dump(state))


@pytest.fixture
def store(folder):
    return FolderStore(folder)


def test_it_is_read_from_the_store_alone(store):
    run_grid(store, OPEN_HOUR)
    expected = by_the_checkpoint(store)
    store.delete("regions/demo/checkpoints/grid")
    archive = ReadingsArchive(store, "demo", Catalogue())
    assert readings(archive, archive.indexed_stations) == expected
    assert len(expected) > 1500


LOSSES = {
    "the checkpoint": lambda store: store.delete("regions/demo/checkpoints/grid"),
    "the catalogue": lambda store: reset(store, **dict(Catalogue())),
    "its files": lambda store: reset(store, files={}),
    "its count": lambda store: reset(store, writes=0),
    "the index": lambda store: store.put("regions/demo/past/index", b"rot"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_no_loss_deletes_a_day_or_gives_its_readings_to_another_station(store, loss):
    run_grid(store, OPEN_HOUR)
    before = by_the_checkpoint(store)
    LOSSES[loss](store)
    run_grid(store, OPEN_HOUR, announcing("newcomer"))
    run_grid(store, OPEN_HOUR + 100)  # which files the hours that were live
    assert before.items() <= by_the_checkpoint(store).items()


def test_an_older_checkpoint_that_is_put_back_takes_up_the_later_days_and_stations(store):
    backup = store.get(key := "regions/demo/checkpoints/grid")
    run_grid(store, OPEN_HOUR, announcing("newcomer"))
    run_grid(store, OPEN_HOUR + 100)
    before, numbers = by_the_checkpoint(store), saved(store).live.stations.numbers
    store.put(key, backup)
    run_grid(store, OPEN_HOUR, announcing("another"))
    assert before.items() <= by_the_checkpoint(store).items()
    assert numbers.items() < saved(store).live.stations.numbers.items()


def test_the_files_that_a_release_with_no_index_wrote_outlast_its_catalogue(store):
    filed = saved(store).past.catalogue.files
    reset(store, files={})
    run_grid(store, OPEN_HOUR - 2)
    assert filed.items() <= saved(store).past.catalogue.files.items()
    assert {f"{day}.{write}" for day, write in filed.items()} <= {*store.names("regions/demo/past")}


def test_a_renamed_catalogue_field_stops_the_service_and_changes_nothing(store, folder):
    checkpoint = Checkpoint(store, "grid", "demo")
    live, past = map(json.loads, checkpoint.state.splitlines())
    past["catalogue"]["days"] = past["catalogue"].pop("files")
    checkpoint.write(json.dumps({"live": live, "past": past}).encode())
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(Unreadable, match=r"checkpoints/grid: .* no field past\.catalogue\.days"):
        run_grid(store, OPEN_HOUR)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_a_damaged_index_is_kept_when_it_is_written_again(store):
    store.put("regions/demo/past/index", b"rot")
    run_grid(store, OPEN_HOUR)
    assert store.get("regions/demo/past/index.unreadable") == b"rot"


def test_a_day_that_cannot_be_read_is_kept_when_it_is_written_again(store):
    day, write = max(saved(store).past.catalogue.files.items())
    key, unread = f"regions/demo/past/{day}.{write}", seal("day", 1, b'{"1":{"renamed":1}}')
    store.put(key, unread)
    archive = ReadingsArchive(store, "demo", saved(store).past.catalogue)
    for hour in (day * DAY, *range(2 * DAY)):
        archive.put(hour, ArchivedHour(revision=9))
    archive.clean_up(archive.indexed_stations)
    assert (archive.get(day * DAY).revision, store.get(f"{key}.unreadable")) == (9, unread)
