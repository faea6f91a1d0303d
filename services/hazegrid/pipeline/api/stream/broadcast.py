"""Fans one region's tiles and alerts out to the clients that are connected to this process."""

import asyncio
import math
import threading
import time
from collections import deque

from hazegrid.domain.region import Region
from hazegrid.messages.public import LATE_HOURS, Alert
from hazegrid.pipeline.api.stream.position import MAX_TILES, NOTHING, TileVersion
from hazegrid.pipeline.api.stream.tiles import Tile
from hazegrid.storage.history import History

REMEMBERED_MINUTES = (LATE_HOURS + 2) * 60  # a live hour is never revised later than this
MAX_ALERTS_WAITING = 1000


class Subscriber:
    """The queue of updates that wait to be sent to one client.

    A slow client never blocks the others. It gets only the newest revision of each tile.
    """

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.arrived = asyncio.Event()
        self.current: dict[int, Tile] = {}  # the unsent tiles of the map as it was on joining
        self.tiles: dict[tuple[int, int], Tile] = {}  # by hour and tile, in order of arrival
        self.alerts: deque[Alert] = deque()
        self.ended = False

    def offer(self, update: Tile | Alert | None) -> None:
        """Queues a tile or an alert. None ends the client's stream. Call this in the event loop."""
        if isinstance(update, Tile):
            self.tiles.pop(key := (update.stamp.minute, update.number), None)
            self.tiles[key] = update
            if len(self.tiles) > MAX_TILES:
                del self.tiles[min(self.tiles)]
                self.current.pop(update.number, None)
            # Otherwise each stalled client would keep its own old map in memory.
            if (older := self.current.get(update.number)) and older.stamp.minute == key[0]:
                del self.current[update.number]
        elif update and len(self.alerts) < MAX_ALERTS_WAITING:
            self.alerts.append(update)
        else:
            self.ended = True  # alerts are never skipped; the client gets them when it resumes
        self.arrived.set()

    def take(self) -> Tile | Alert | None:
        """Removes and returns the next update, alerts first. Returns None if nothing is waiting."""
        if self.alerts:
            return self.alerts.popleft()
        return self.tiles.pop(next(iter(self.tiles))) if self.tiles else None


def _offer(subscribers: list[Subscriber], update: Tile | Alert | None) -> None:
    for subscriber in subscribers:
        subscriber.offer(update)


class Broadcaster:
    """Holds a region's current map, and passes new tiles and alerts to every subscriber.

    All methods are thread-safe.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._subscribers: set[Subscriber] = set()
        self._newest: dict[int, Tile] = {}
        self._revisions: dict[int, dict[int, int]] = {}  # the highest sent, by hour and tile
        self._on_topic: dict[int, int] = {}  # each tile's newest hour on the topic
        self._loading = threading.Lock()
        self._loaded, self._checked_at = NOTHING, -math.inf

    def join(self, subscriber: Subscriber) -> TileVersion | None:
        """Gives a subscriber the current map, and registers it for all later updates.

        Returns the version of the newest tile, or None if there is no map yet.
        """
        with self._lock:
            self._subscribers.add(subscriber)
            tiles = sorted(self._newest.values(), key=lambda tile: (tile.stamp, tile.number))
            subscriber.current = {tile.number: tile for tile in tiles}
            return tiles[-1].stamp if tiles else None

    def leave(self, subscriber: Subscriber) -> None:
        with self._lock:
            self._subscribers.discard(subscriber)

    def broadcast(self, update: Tile | Alert | None) -> None:
        """Offers an update to every subscriber, without blocking. None ends their streams."""
        with self._lock:
            for loop in {subscriber.loop for subscriber in self._subscribers}:
                own = [subscriber for subscriber in self._subscribers if subscriber.loop is loop]
                loop.call_soon_threadsafe(_offer, own, update)

    def receive(self, tile: Tile) -> None:
        """Takes a tile from the topic, and broadcasts it unless it is a repeat or is too old."""
        with self._lock:
            self._on_topic[tile.number] = max(tile.stamp.minute, self._on_topic.get(tile.number, 0))
            self._publish(tile)

    def catch_up(self, region: Region, history: History, unless_since: float) -> None:
        """Loads from history any tiles of the newest map that did not arrive on the topic.

        Those were usually published before this process started. The call blocks on the store. It
        does nothing if another call began after the monotonic time `unless_since`.
        """
        with self._loading:
            if self._checked_at > unless_since:
                return
            started, newest = time.monotonic(), history.newest()
            self._forget_future(history)
            if newest and (stamp := TileVersion.of(*newest)) > self._loaded:
                with self._lock:
                    seen = {n for n, minute in self._on_topic.items() if minute >= stamp.minute}
                hour = history.read(newest.time)
                for tile in Tile.all_of(region, hour, skip=seen) if hour else ():
                    self._publish(tile)
                self._loaded = stamp
            self._checked_at = started

    def _forget_future(self, history: History) -> None:
        """Forgets all tiles and ends every stream, if the newest tile is dated in the future.

        Such a tile was issued by a wrong clock, and would hide the tiles of the current hour.
        """
        last = max((tile.stamp.time for tile in [*self._newest.values()]), default=None)
        if last and history.clamp_to_now(last) < last:
            with self._lock:
                self._newest, self._revisions, self._on_topic, self._loaded = {}, {}, {}, NOTHING
                self.broadcast(None)  # so that each stream starts afresh

    def _publish(self, tile: Tile) -> None:
        with self._lock:
            minute, revision = tile.stamp
            sent = self._revisions.setdefault(minute, {})
            horizon = max(self._revisions) - REMEMBERED_MINUTES
            if minute >= horizon and revision > sent.get(tile.number, -1):
                sent[tile.number] = revision
                if tile.stamp >= self._newest.get(tile.number, tile).stamp:
                    self._newest[tile.number] = tile
                self.broadcast(tile)
            self._revisions = {m: each for m, each in self._revisions.items() if m >= horizon}
