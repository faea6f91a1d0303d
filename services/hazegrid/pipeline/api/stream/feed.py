"""One region's news in this process, and those who wait for it."""

import asyncio
import math
import threading
import time
from collections import deque

from hazegrid.domain.region import Region
from hazegrid.messages.public import LATE_HOURS, Alert
from hazegrid.pipeline.api.stream.position import MOST_TILES, NOTHING, Stamp
from hazegrid.pipeline.api.stream.tiles import Tile
from hazegrid.storage.history import History

REMEMBERED_MINUTES = (LATE_HOURS + 2) * 60  # no live hour is revised later; the rest are repeats
MOST_ALERTS_WAITING = 1000


class Listener:
    """A slow one gets only the newest revision of each tile, and holds no one up."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.arrived = asyncio.Event()
        self.current: dict[int, Tile] = {}  # the map when it joined, by tile, until each is sent
        self.tiles: dict[tuple[int, int], Tile] = {}  # by hour and tile, in order of arrival
        self.alerts: deque[Alert] = deque()
        self.ended = False

    def offer(self, news: Tile | Alert | None) -> None:
        """None ends its stream."""
        if isinstance(news, Tile):
            self.tiles.pop(key := (news.stamp.minute, news.number), None)
            self.tiles[key] = news
            if len(self.tiles) > MOST_TILES:
                del self.tiles[min(self.tiles)]
                self.current.pop(news.number, None)
            # Or each stalled client would keep a map of its own in memory.
            if (older := self.current.get(news.number)) and older.stamp.minute == key[0]:
                del self.current[news.number]
        elif news and len(self.alerts) < MOST_ALERTS_WAITING:
            self.alerts.append(news)
        else:
            self.ended = True  # no alert may be skipped; it gets them all when it resumes
        self.arrived.set()

    def take(self) -> Tile | Alert | None:
        if self.alerts:
            return self.alerts.popleft()
        return self.tiles.pop(next(iter(self.tiles))) if self.tiles else None


def _offer(listeners: list[Listener], news: Tile | Alert | None) -> None:
    for listener in listeners:
        listener.offer(news)


class Feed:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._listeners: set[Listener] = set()
        self._newest: dict[int, Tile] = {}
        self._revisions: dict[int, dict[int, int]] = {}  # the highest passed on, by hour and tile
        self._heard: dict[int, int] = {}  # each tile's newest hour on the topic
        self._loading = threading.Lock()
        self._loaded, self._looked_at = NOTHING, -math.inf

    def join(self, listener: Listener) -> Stamp | None:
        """Gives it the current state, and then all that is newer. Returns the newest stamp."""
        with self._lock:
            self._listeners.add(listener)
            tiles = sorted(self._newest.values(), key=lambda tile: (tile.stamp, tile.number))
            listener.current = {tile.number: tile for tile in tiles}
            return tiles[-1].stamp if tiles else None

    def leave(self, listener: Listener) -> None:
        with self._lock:
            self._listeners.discard(listener)

    def tell(self, news: Tile | Alert | None) -> None:
        with self._lock:
            for loop in {listener.loop for listener in self._listeners}:
                own = [listener for listener in self._listeners if listener.loop is loop]
                loop.call_soon_threadsafe(_offer, own, news)

    def hear(self, tile: Tile) -> None:
        with self._lock:
            self._heard[tile.number] = max(tile.stamp.minute, self._heard.get(tile.number, 0))
            self._pass_on(tile)

    def catch_up(self, region: Region, history: History, unless_since: float) -> None:
        """Take from history the tiles that were published before this process began."""
        with self._loading:
            if self._looked_at > unless_since:
                return
            started, newest = time.monotonic(), history.newest()
            self._forget_future(history)
            if newest and (stamp := Stamp.of(*newest)) > self._loaded:
                with self._lock:
                    heard = {n for n, minute in self._heard.items() if minute >= stamp.minute}
                hour = history.read(newest.time)
                for tile in Tile.all_of(region, hour, but=heard) if hour else ():
                    self._pass_on(tile)
                self._loaded = stamp
            self._looked_at = started

    def _forget_future(self, history: History) -> None:
        """Tiles that a wrong clock issued too early would hide the present ones."""
        last = max((tile.stamp.time for tile in [*self._newest.values()]), default=None)
        if last and history.not_future(last) < last:
            with self._lock:
                self._newest, self._revisions, self._heard, self._loaded = {}, {}, {}, NOTHING
                self.tell(None)  # so that each stream starts afresh

    def _pass_on(self, tile: Tile) -> None:
        with self._lock:
            minute, revision = tile.stamp
            sent = self._revisions.setdefault(minute, {})
            horizon = max(self._revisions) - REMEMBERED_MINUTES
            if minute >= horizon and revision > sent.get(tile.number, -1):
                sent[tile.number] = revision
                if tile.stamp >= self._newest.get(tile.number, tile).stamp:
                    self._newest[tile.number] = tile
                self.tell(tile)
            self._revisions = {m: each for m, each in self._revisions.items() if m >= horizon}
