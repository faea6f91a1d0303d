"""The rules that both runners inherit, shown on a service that only adds."""

import math
import sqlite3
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cli.wiring import SERVICES, service_named
from hazegrid.domain.errors import UserError
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.base import InputPosition
from hazegrid.messages.grid import decode_grid_input
from hazegrid.messages.learner import ForgetPhotos, TickProcessed
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.host import Host
from hazegrid.runtime.parking import all_parked
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.watchdog import Stalled
from hazegrid.storage.store import Conflict, FolderStore
from tests.support.cities import NOON
from tests.support.processes import eventually

POISON, KILLER, BLOATED, STORE_DOWN = 13, 137, 413, 503


class Adder(StatefulService):
    name, topic, total = "adder", Topic.GRID, 0

    def decode(self, raw):
        return int(raw) if raw.isdigit() else decode_grid_input(raw)

    def handle(self, message):
        self.total += message
        if message == POISON:
            yield TickProcessed(region="r", tick="half done", hour=self.total, time=NOON)
            raise ValueError("unlucky")
        if message == STORE_DOWN:
            raise OSError("the store is down")
        if message == KILLER:
            raise MemoryError
        yield TickProcessed(
            region="r", tick="x" * 10**6 * (message == BLOATED), hour=self.total, time=NOON
        )

    def save(self):
        return b"%d" % self.total

    def load(self, saved):
        self.total = int(saved)


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


def give(host, offset, number, log="log", key="r", since=None):
    """The (offset behind it, total) that comes out, or "parked"."""
    delivery = Delivery(Envelope(Topic.GRID, key, b"%d" % number, since), log, offset)
    for (envelope,) in host.deliver(delivery):
        if envelope.topic == Topic.PARKED:
            return "parked"
        clock = TickProcessed.model_validate_json(envelope.value)
        return clock.origin.offset, clock.hour
    return None


def test_after_a_crash_it_skips_what_is_saved_and_repeats_the_rest_exactly(store):
    host = Host(Adder, store)
    give(host, 0, 1)
    host.checkpoint()
    lost = give(host, 1, 2)
    host = Host(Adder, store)
    assert [give(host, 0, 1), give(host, 1, 2)] == [None, lost] == [None, (1, 3)]


def test_an_erasure_is_checkpointed_at_once_but_many_share_a_checkpoint(store, monkeypatch):
    class Erasing(Adder):
        def handle(self, message):
            yield ForgetPhotos(region="r", hours=[])

    for name in ("ERASURE_PAUSE_RATIO", "CHECKPOINT_SECONDS"):
        monkeypatch.setattr(f"hazegrid.runtime.host.{name}", math.inf)
    host, due = Host(Erasing, store), []
    for offset in range(3):
        assert [*host.deliver(Delivery(Envelope(Topic.GRID, "r", b"1"), "log", offset))]
        due.append(host.checkpoint_due)
        if host.checkpoint_due:
            host.checkpoint()
    assert due == [True, False, False]


def test_offsets_from_another_log_are_not_taken_for_repeats(store):
    host = Host(Adder, store)
    give(host, 50, 1)
    assert give(host, 0, 2, log="a new cluster") == (0, 3)


def test_a_failing_message_leaves_no_half_made_change_or_output(store):
    host = Host(Adder, store)
    give(host, 0, 1)
    host.checkpoint()
    assert [give(host, 1, 2), give(host, 2, POISON), give(host, 3, 4)] == [(1, 3), "parked", (3, 7)]


def test_a_key_that_names_no_region_is_parked(store):
    assert give(Host(Adder, store), 0, 1, key="..") == "parked"


def test_a_store_failure_is_not_blamed_on_the_message(store):
    with pytest.raises(OSError, match="down"):
        give(Host(Adder, store), 0, STORE_DOWN)
    assert store.names("parked") == []


def test_a_new_owner_fences_the_old_one(store):
    old, new = Host(Adder, store), Host(Adder, store)
    give(old, 0, 1)
    give(new, 0, 1)
    with pytest.raises(Conflict):
        old.checkpoint()
    new.checkpoint()


def test_a_damaged_checkpoint_stops_a_replay_and_is_left_alone(store):
    store.put("regions/r/checkpoints/adder", b"hazegrid checkpoint 2 00\nrot")
    with pytest.raises(Unreadable, match=r"checkpoints/adder.*damaged"):
        give(Host(Adder, store, holds=False), 0, 1)
    assert store.get("regions/r/checkpoints/adder").endswith(b"rot")


def test_one_data_folder_has_one_user(tmp_path):
    with EmbeddedRunner(tmp_path, []), pytest.raises(UserError, match="another Hazegrid"):
        EmbeddedRunner(tmp_path, [])


def test_the_embedded_queue_keeps_a_message_until_it_is_checkpointed(tmp_path):
    def waiting():
        with sqlite3.connect(tmp_path / "queue.sqlite") as db:
            return db.execute("SELECT value FROM messages WHERE topic = ?", [Topic.GRID]).fetchall()

    def stopped():
        try:
            return runner.check()
        except OSError:
            return True

    with EmbeddedRunner(tmp_path, [Adder]) as runner:
        runner.publish([Envelope(Topic.GRID, "r", b"1")])
        eventually(lambda: not waiting())
        runner.publish([Envelope(Topic.GRID, "r", b"503")])
        eventually(stopped)
    assert waiting() == [(b"503",)]


def test_a_topic_that_is_made_anew_is_not_taken_for_repeats(store):
    host = Host(Adder, store)
    give(host, 50, 1, since=1000)
    assert give(host, 0, 2, since=2000) == (0, 3)
    assert give(host, 0, 2, since=2000) is None


@given(st.lists(st.integers(0, 5), max_size=30))
def test_a_receiver_takes_each_output_once_however_its_sender_goes_back(rewinds):
    marks = [InputPosition(offset=n // 2, part=n % 2, since=100 - n // 2 % 3) for n in range(40)]
    sent, at = [], 0
    for back in rewinds:
        sent += marks[(at := max(at - back, 0)) : (at := at + 3)]
    last, taken = InputPosition(), []
    for mark in sent:
        if not mark.repeats(last):
            last, taken = mark.after(last), [*taken, mark]
    assert taken == list(dict.fromkeys(sent))


def test_a_message_from_a_newer_release_waits_and_changes_nothing(store):
    host = Host(Adder, store)
    newer = Delivery(Envelope(Topic.GRID, "r", b'{"type": "new", "version": 2}'), "log", 0)
    with pytest.raises(FromNewerRelease, match="awaits a newer release"):
        next(host.deliver(newer))
    assert (all_parked(store), give(host, 0, 1)) == ([], (0, 1))


def test_an_output_too_large_for_kafka_parks_its_cause(store):
    host = Host(Adder, store)
    assert [give(host, 0, BLOATED), give(host, 1, 1)] == ["parked", (1, 1)]
    assert "Kafka would refuse" in all_parked(store)[0].error


def test_a_message_that_keeps_killing_the_process_is_parked(store, monkeypatch):
    for process in (b"first", b"second", b"third"):
        monkeypatch.setattr(parking, "THIS_PROCESS", process)
        for _ in range(2):
            with pytest.raises(MemoryError):
                give(Host(Adder, store, count_crashes=True), 0, KILLER)
    monkeypatch.setattr(parking, "THIS_PROCESS", b"fourth")
    host = Host(Adder, store, count_crashes=True)
    assert [give(host, 0, KILLER), give(host, 1, 1)] == ["parked", (1, 1)]
    assert store.names(parking.ATTEMPTS) == []


def test_outages_do_not_count_against_a_message(store, monkeypatch):
    for process in range(5):
        monkeypatch.setattr(parking, "THIS_PROCESS", b"%d" % process)
        with pytest.raises(OSError, match="down"):
            give(Host(Adder, store, count_crashes=True), 0, STORE_DOWN)


def test_a_parked_message_that_is_sent_again_is_no_repeat(store):
    class Fussy(Adder):
        fixed = False

        def decode(self, raw):
            return TickProcessed.model_validate_json(raw)

        def handle(self, message):
            assert self.fixed or message.hour != POISON
            return super().handle(2 * message.hour)

    def deliver(offset, envelope):
        return [e for batch in host.deliver(Delivery(envelope, "log", offset)) for e in batch]

    host, again = Host(Fussy, store), []
    for offset, hour in enumerate((POISON, 1)):
        clock = TickProcessed(
            region="r", tick="", hour=hour, time=NOON, origin=InputPosition(offset=offset)
        )
        deliver(offset, Envelope.of(clock))
    Fussy.fixed = True
    (parked,) = all_parked(store)
    parking.send_again(again.extend, store, [parked.model_copy(update={"service": "learner"})])
    (answer,) = deliver(2, *again)
    assert (TickProcessed.model_validate_json(answer.value).hour, all_parked(store)) == (28, [])


def test_a_service_that_hangs_fails_the_liveness_check(tmp_path):
    class Hanging(Adder):
        def handle(self, message):
            may_go_on.wait(60)
            return []

    def stalled():
        try:
            return runner.check_progress()
        except Stalled:
            return True

    may_go_on = threading.Event()
    with EmbeddedRunner(tmp_path, [Hanging], stall_seconds=0.2) as runner:
        time.sleep(0.3)
        assert not stalled()  # it is only idle
        runner.publish([Envelope(Topic.GRID, "r", b"1")])
        eventually(stalled)
        may_go_on.set()
        eventually(lambda: not stalled())


def test_the_table_of_readers_is_that_of_the_services():
    assert {name: service_named(name).topic for name in SERVICES} == READ_BY
