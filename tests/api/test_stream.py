import asyncio

from hazegrid.api.stream import MOST_TILES_WAITING, Listener


def test_a_slow_listener_keeps_only_the_newest():
    async def fall_behind():
        listener = Listener("town")
        for number in range(1000):
            listener.offer(f"tile {number}", b"old")
        listener.offer("tile 900", b"revised")
        return list(listener.waiting.values())

    assert asyncio.run(fall_behind()) == [b"old"] * (MOST_TILES_WAITING - 1) + [b"revised"]
