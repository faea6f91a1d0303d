import asyncio

from hazegrid.api.stream import MOST_TILES_WAITING, Listener, Stream
from hazegrid.domain.messages import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.embedded.runner import EmbeddedRunner


def test_a_slow_listener_keeps_only_the_newest():
    async def fall_behind():
        listener = Listener("town")
        for number in range(1000):
            listener.offer(f"tile {number}", b"old")
        listener.offer("tile 900", b"revised")
        return list(listener.waiting.values())

    assert asyncio.run(fall_behind()) == [b"old"] * (MOST_TILES_WAITING - 1) + [b"revised"]


def test_a_listener_that_joins_between_tiles_misses_none(tmp_path):
    async def join_late(bus, stream):
        for hour, tile in [(8, 0), (8, 1), (9, 0), (7, 0)]:
            key = f"town/2025-03-01T0{hour}:00Z/{tile}"
            bus.publish([Envelope(Topic.INFERENCE, key, b"%d/%d" % (hour, tile))])
        events = stream.events("town")
        return [(await anext(events)).split()[-1] for _ in range(3)]

    with EmbeddedRunner(tmp_path, []) as bus:
        assert asyncio.run(join_late(bus, Stream(bus)))[1:] == [b"8/1", b"9/0"]
