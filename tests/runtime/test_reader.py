"""The Kafka runner's reader, with no broker."""

import asyncio
import math
import time
from types import SimpleNamespace

from hazegrid.cli.wiring import service_named
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.host import Host
from hazegrid.runtime.kafka import reader
from hazegrid.runtime.offsets import PartitionOffsets
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.watchdog import Watchdog
from hazegrid.storage.store import FolderStore

SESSION_SECONDS = 0.1


def test_a_slow_start_is_not_taken_for_a_pause(tmp_path):
    host = Host(service_named("notify"), FolderStore(tmp_path))
    own = reader.PartitionReader(host, None, Watchdog("notify", math.inf), None, SESSION_SECONDS)
    time.sleep(SESSION_SECONDS)
    assert not asyncio.run(own._waited_after_a_pause())


def test_a_state_whose_loading_looks_like_a_pause_is_loaded_once(tmp_path, monkeypatch):
    handled, instances = [], []

    class Slow(StatefulService):
        name, topic = "grid", Topic.GRID
        decode, save, load = (lambda self, raw: raw), (lambda self: b""), (lambda self, saved: None)

        def __init__(self, store):
            instances.append(self)
            assert len(instances) < 5, "it starts over for ever"
            time.sleep(SESSION_SECONDS)  # nothing calls `detect_pause`, as when it holds the GIL

        def handle(self, message):
            handled.append(message)
            return []

    messages = [Delivery(Envelope(Topic.GRID, "town", b"%d" % n), "log", n) for n in range(3)]
    bus = SimpleNamespace(
        spans=lambda _: [PartitionOffsets(0, None, 3)],
        read=lambda _, __, some: messages[some.start : some.stop],
    )
    monkeypatch.setattr(reader, "RETRY_SECONDS", 0)
    host, watchdog = Host(Slow, FolderStore(tmp_path)), Watchdog("grid", math.inf)
    own = reader.PartitionReader(host, bus, watchdog, None, SESSION_SECONDS)
    own.assign({0})
    asyncio.run(own.offer(0, messages[-1]))
    assert (handled, len(instances)) == ([b"0", b"1", b"2"], 1)
