"""The inference topic, as server-sent events."""

import asyncio
import threading
from collections.abc import AsyncIterator

from hazegrid.domain.messages import Topic
from hazegrid.runtime.bus import Bus, Envelope

MOST_LISTENERS = 2000
MOST_TILES_WAITING = 256  # for one listener; beyond it the oldest are dropped
HEARTBEAT_SECONDS = 15


class Listener:
    """A slow one gets only the newest revision of each tile, and holds no one up."""

    def __init__(self, region: str) -> None:
        self.region = region
        self.loop = asyncio.get_running_loop()
        self.arrived = asyncio.Event()
        self.waiting: dict[str, bytes] = {}

    def offer(self, key: str, event: bytes) -> None:
        self.waiting.pop(key, None)
        self.waiting[key] = event
        if len(self.waiting) > MOST_TILES_WAITING:
            self.take()
        self.arrived.set()

    def take(self) -> bytes:
        return self.waiting.pop(next(iter(self.waiting)))


class Stream:
    def __init__(self, bus: Bus) -> None:
        self._listeners: set[Listener] = set()
        # By region and tile. History lags the topic, so it alone would leave a newcomer gaps.
        self._newest: dict[str, dict[str, Envelope]] = {}
        self._lock = threading.Lock()
        self._closed = False
        bus.follow(Topic.INFERENCE, self._on_estimates)

    @property
    def full(self) -> bool:
        return len(self._listeners) >= MOST_LISTENERS

    def close(self) -> None:
        """End every response, so that the server can stop."""
        with self._lock:
            self._closed = True
            for listener in self._listeners:
                listener.loop.call_soon_threadsafe(listener.arrived.set)

    async def events(self, region: str) -> AsyncIterator[bytes]:
        listener = Listener(region)
        with self._lock:
            self._listeners.add(listener)
            for envelope in self._newest.get(region, {}).values():
                listener.offer(envelope.key, _event(envelope))
        try:
            yield b"retry: 2000\n\n"
            while not self._closed:
                try:
                    await asyncio.wait_for(listener.arrived.wait(), HEARTBEAT_SECONDS)
                except TimeoutError:
                    yield b": still here\n\n"
                listener.arrived.clear()
                while listener.waiting:
                    yield listener.take()
        finally:
            with self._lock:
                self._listeners.discard(listener)

    def _on_estimates(self, envelope: Envelope) -> None:
        with self._lock:
            newest, tile = self._newest.setdefault(envelope.region, {}), envelope.key.split("/")[-1]
            if envelope.key >= newest.get(tile, envelope).key:  # keys sort by hour
                newest.pop(tile, None)
                newest[tile] = envelope
            listeners = [each for each in self._listeners if each.region == envelope.region]
            event = _event(envelope) if listeners else b""
            for listener in listeners:
                listener.loop.call_soon_threadsafe(listener.offer, envelope.key, event)


def _event(envelope: Envelope) -> bytes:
    return b"event: estimates\ndata: %s\n\n" % envelope.value
