"""A damaged stored object stops at most its own region, and loses nothing."""

import math

import pytest
from prometheus_client import REGISTRY

from hazegrid.formats import Format
from hazegrid.formats.envelope import FromNewerRelease, seal
from hazegrid.messages.learner import TickProcessed
from hazegrid.messages.public import LATE_HOURS
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.service import MAX_UNFINISHED, STATE, HistoryWriter
from hazegrid.pipeline.features.service import Features
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.holding import stopped_regions
from hazegrid.runtime.host import Host
from hazegrid.runtime.service import StatefulService
from hazegrid.storage import damage
from hazegrid.storage.damage import Damaged
from hazegrid.storage.photos import VERDICTS, find_verdict
from hazegrid.storage.regions import all_regions, find_region, list_regions, save_region
from hazegrid.storage.store import FolderStore
from tests.support.cities import NOON, STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

KEY, EXTRA = "regions/a/checkpoints/digits", "regions/a/extra"
NUMBER = Format("number", int)
STARTER, NEEDS_EXTRA = 0, 9


class Digits(StatefulService):
    """Its state shows what it has handled, and in which order."""

    name, topic, digits = "digits", Topic.GRID, "1"

    def decode(self, raw):
        return int(raw)

    def can_start_from(self, message):
        return message == STARTER

    def handle(self, message):
        self.digits += str(message)
        if message == NEEDS_EXTRA:
            damage.find(self.store, EXTRA, NUMBER.load)
        yield TickProcessed(region="a", tick="", hour=int(self.digits), time=NOON)

    def save(self):
        return self.digits.encode()

    def load(self, saved):
        self.digits = str(int(saved))


@pytest.fixture
def store(tmp_path):
    host = Host(Digits, store := FolderStore(tmp_path))
    give(host, 0, 2)
    host.checkpoint()
    return store


def states(batches):
    """Each output's digits, or "held"."""
    return [
        TickProcessed.model_validate_json(each.value).hour
        if each.topic == Topic.LEARNER
        else "held"
        for batch in batches
        for each in batch
    ]


def give(host, offset, digit, region="a"):
    envelope = Envelope(Topic.GRID, region, b"%d" % digit, 1000.0)
    return states(host.deliver(Delivery(envelope, "log", offset)))


def resume(host, offset=math.inf):
    outputs = states(host.resume(lambda region: offset))
    host.checkpoint()
    return outputs + states(host.resume(lambda region: offset))


def gauge():
    labels = {"region": "a", "service": "digits"}
    return REGISTRY.get_sample_value("hazegrid_region_damaged", labels)


DAMAGE = {
    "cut short": lambda sound: sound[:-1],
    "emptied": lambda sound: b"",
    "sealed over nonsense": lambda sound: seal("checkpoint", 3, b'{"read":{}}\nnonsense'),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_the_region_waits_for_its_checkpoint_and_the_others_go_on(store, kind, caplog):
    store.put(KEY, damaged := DAMAGE[kind](sound := store.get(KEY)))
    host = Host(Digits, store)
    assert [give(host, 1, 3), give(host, 2, 7, "b"), give(host, 3, 4)] == [["held"], [17], ["held"]]
    assert resume(host) == []
    assert (stopped_regions(store), gauge(), store.get(KEY)) == ({"a": ["digits"]}, 1, damaged)
    assert f"digits has stopped a, and holds its messages: {KEY}: " in caplog.text

    store.put(KEY, sound)
    host = Host(Digits, store)  # with a redelivery, and a newcomer that must not overtake
    assert [give(host, 3, 4), give(host, 4, 5)] == [["held"], ["held"]]
    assert resume(host) == [123, 1234, 12345]
    assert [give(host, 4, 5), give(host, 5, 6)] == [[], [123456]]
    assert (stopped_regions(store), gauge(), store.names("regions/a/held/digits")) == ({}, 0, [])


def test_a_quiet_region_is_stopped_before_its_next_message(store):
    store.put(KEY, b"rot")
    store.put("regions/notes", b"a stray file")
    store.put("stopped/notes.txt", b"another")
    Host(Digits, store).check()
    assert stopped_regions(store) == {"a": ["digits"]}


def test_a_crash_while_resuming_loses_nothing_and_counts_nothing_twice(store, monkeypatch):
    sound, host = store.get(KEY), Host(Digits, store)
    store.put(KEY, b"rot")
    give(host, 1, 3)
    store.put(KEY, sound)
    assert states(host.resume(lambda region: math.inf)) == [123]
    host = Host(Digits, store)  # it died before its checkpoint
    assert states(host.resume(lambda region: math.inf)) == [123]
    with monkeypatch.context() as patch:  # and this one just after it
        patch.setattr(store, "delete", lambda key: None)
        host.checkpoint()
    host = Host(Digits, store)
    assert (resume(host), give(host, 2, 4)) == ([], [1234])


def test_an_older_backup_and_a_rewind_come_before_what_was_held(store):
    backup, host = store.get(KEY), Host(Digits, store)
    give(host, 1, 3)
    host.checkpoint()
    store.put(KEY, b"rot")
    give(Host(Digits, store), 2, 4)
    store.put(KEY, backup)
    host = Host(Digits, store)
    assert resume(host, offset=0) == []
    for offset, digit in enumerate((2, 3)):
        give(host, offset, digit)
    assert resume(host, offset=2) == [123]
    give(host, 2, 4)
    assert resume(host, offset=3) == [1234]


def test_with_its_checkpoint_removed_it_starts_from_the_first_message_that_can_start_it(store):
    store.put(KEY, b"rot")
    give(host := Host(Digits, store), 1, 3)
    store.delete(KEY)
    assert resume(host) == []
    give(host, 2, STARTER)
    assert resume(host) == [10, 103, 1030]


def test_a_message_that_meets_damage_is_undone_and_held_however_often_it_restarts(
    store, monkeypatch
):
    store.put(EXTRA, b"rot")
    host = Host(Digits, store, count_crashes=True)
    assert [give(host, 1, 3), give(host, 2, NEEDS_EXTRA)] == [[123], ["held"]]
    for process in range(5):
        assert resume(host) == []
        monkeypatch.setattr(parking, "THIS_PROCESS", b"%d" % process)
        host = Host(Digits, store, count_crashes=True)
    store.delete(EXTRA)
    assert (resume(host), parking.all_parked(store)) == ([1239], [])


def test_a_checkpoint_from_a_newer_release_still_holds_up_its_partition(store):
    store.put(KEY, seal("checkpoint", 99, b""))
    host = Host(Digits, store)
    assert resume(host) == []
    with pytest.raises(FromNewerRelease, match=KEY):
        give(host, 1, 3)
    assert stopped_regions(store) == {}


def test_a_fault_in_tidying_stops_nothing(store, monkeypatch, caplog):
    monkeypatch.setattr(Digits, Digits.clean_up.__name__, lambda self: int("Thumbs"))
    give(host := Host(Digits, store), 1, 3)
    host.checkpoint()
    assert give(Host(Digits, store), 2, 4) == [1234]
    assert "digits could not tidy a" in caplog.text


@pytest.mark.parametrize("length", [0, 40])
def test_truncated_settings_hold_that_regions_batches_until_they_are_back(tmp_path, length):
    host, key = Host(Features, store := FolderStore(tmp_path)), "regions/a/region.json"
    save_region(store, town("a"))
    store.put(key, store.get(key)[:length])
    store.put("regions/notes", b"a stray file")
    with pytest.raises(damage.Damaged, match=key):
        list_regions(store).require_none_damaged()
    save_region(store, town("b"))
    assert [each.name for each in all_regions(store)] == ["b"]
    assert find_region(store, "notes") is None

    def topics(batches):
        return [each.topic for batch in batches for each in batch]

    for offset, (region, topic) in enumerate({"a": Topic.PROGRESS, "b": Topic.GRID}.items()):
        from_a_gateway = Envelope(Topic.INGEST, "any key", b'{"region":"%b"}' % region.encode())
        assert topics(host.deliver(Delivery(from_a_gateway, "log", offset))) == [topic]
    store.delete(key)
    assert topics(host.resume(lambda region: 0)) == []
    save_region(store, town("a"))
    assert topics(host.resume(lambda region: 0)) == [Topic.GRID]


def test_tiles_whose_last_one_never_comes_do_not_stay_in_the_checkpoint(tmp_path):
    pipeline = Pipeline(tmp_path, town(), at(0))
    pipeline.send(stations=STATIONS, readings=all_read(0))
    archive, tile = HistoryWriter(pipeline.store), next(pipeline.tiles(at(0)))

    def waiting_after(hour, revision, last_tile):
        update = {"time": at(hour), "revision": revision, "last_tile": last_tile}
        archive.handle(tile.model_copy(update=update))
        return len(STATE.load(archive.save()).waiting)

    assert [waiting_after(0, 1, False), waiting_after(0, 2, True)] == [1, 0]
    assert [waiting_after(0, 3, False), waiting_after(1, 1, True)] == [1, 1]  # it may be resent
    assert waiting_after(-LATE_HOURS - 1, 1, True) == 1  # an old tile that is resent drops none
    assert waiting_after(LATE_HOURS + 1, 1, True) == 0
    assert max(waiting_after(hour, 9, False) for hour in range(20)) == MAX_UNFINISHED + 1


@pytest.mark.parametrize("stored", [b"", b'{"region": "town", "pho', b"[]"])
def test_a_damaged_verdict_is_named(tmp_path, stored):
    (store := FolderStore(tmp_path)).put(f"{VERDICTS}/key", stored)
    with pytest.raises(Damaged, match=f"{VERDICTS}/key: the verdict cannot be read"):
        find_verdict(store, "key")
