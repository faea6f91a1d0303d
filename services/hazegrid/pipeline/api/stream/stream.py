"""Produces each client's stream: first what the client missed, and then live updates."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.formats.envelope import Unreadable
from hazegrid.http.usage import Usage
from hazegrid.messages.public import Alert, AlertKind
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.ageing import Ageing
from hazegrid.pipeline.api.costs import ALERT_BYTES, QueryQueues, alert_bytes, map_bytes
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.stream.broadcast import Broadcaster, Subscriber
from hazegrid.pipeline.api.stream.client import END, StreamClient
from hazegrid.pipeline.api.stream.position import StreamPosition, TileVersion
from hazegrid.pipeline.api.stream.tiles import Tile
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.storage.alerts import AlertLog

CATCH_UP_SECONDS = 15  # between an idle stream's looks at the store
RESUMED_HOURS = 24  # how far back a client that resumes is sent the maps that it missed
RESUMED_ALERTS = timedelta(days=31)
MAX_REPLICA_LAG = timedelta(hours=2)
ALERTS_AT_ONCE = 10_000  # missed alerts are read in batches of this size
THREADS, FILTER_THREADS = 4, 2


class Heartbeat(NamedTuple):
    """What an idle stream sends, and how often."""

    seconds: float
    event: bytes


COMMENT = Heartbeat(15, b": still here\n\n")
EVENT = Heartbeat(5, b"event: heartbeat\ndata: {}\n\n")  # a browser's scripts cannot see comments

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Stream:
    """Follows the inference and alerts topics, and serves them to any number of clients."""

    def __init__(self, bus: Bus, maps: MapReader, queries: QueryQueues) -> None:
        self._maps, self._queries, self._closed = maps, queries, False
        self._threads = asyncio.Semaphore(THREADS)
        self._filter_slots = asyncio.Semaphore(FILTER_THREADS)
        self._broadcasters: dict[str, Broadcaster] = {}
        bus.follow(Topic.INFERENCE, self._on_message)
        bus.follow(Topic.ALERTS, self._on_message)

    def close(self) -> None:
        """Ends every client's stream, so that the server can stop."""
        self._closed = True
        for broadcaster in [*self._broadcasters.values()]:
            broadcaster.broadcast(None)

    async def in_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Runs blocking work in one of a few threads, so streams cannot starve other routes."""
        async with self._threads:
            return await run_in_threadpool(work, *arguments)

    async def events(
        self,
        region: Region,
        usage: Usage,
        box: Box | None = None,
        last_id: str = "",
        heartbeat: Heartbeat = COMMENT,
    ) -> AsyncGenerator[bytes]:
        """Yields one client's events, until the client leaves or the stream is closed.

        The order is: missed alerts, missed hours, the current map, and then live updates. `last_id`
        is the id of the event to resume after. An event may come in several pieces, the last of
        which ends in a blank line.
        """
        broadcaster, subscriber = self._broadcaster(region.name), Subscriber()
        try:
            await self._catch_up(region, 0)
            newest = broadcaster.join(subscriber)
            yield b"retry: 2000\n\n"
            position = _position(last_id, newest)
            client = StreamClient(region, box, position, usage, self._filter_slots)
            for source in (
                self._missed_alerts(client, "map"),
                self._missed_alerts(client, "forecast"),
                self._missed_hours(client, newest),
                self._current_map(client, subscriber),
                self._live_updates(client, subscriber, heartbeat),
            ):
                async for piece in source:
                    if piece:
                        yield piece
                    if self._closed and piece.endswith(END):
                        return
        except (OSError, Unreadable) as error:
            logger.error("%s", error)  # it is too late for an error status; the client will resume
        except HTTPException:  # the queue refused the read of what the client missed
            return
        finally:
            broadcaster.leave(subscriber)

    async def _missed_alerts(self, client: StreamClient, kind: AlertKind) -> AsyncIterator[bytes]:
        log = AlertLog(self._maps.store, client.region.name, kind)
        standing, last = await self.in_thread(log.standing), client.position.alerts
        if kind not in last:
            for alert in standing.alerts:
                yield client.alert(alert)
        while kind in last and last[kind] < standing.through:
            await self._queries.admit_for(client.usage, alert_bytes(client.region))
            read = partial(log.missed, last[kind], RESUMED_ALERTS, ALERTS_AT_ONCE)
            missed = await self.in_thread(read)
            is_last = len(missed) < ALERTS_AT_ONCE
            async with client.usage.holding(len(missed) * ALERT_BYTES):
                while missed:
                    yield client.alert(missed.pop(0))
            if is_last:
                break
        last[kind] = max(last.get(kind, ""), standing.through)

    async def _missed_hours(
        self, client: StreamClient, stamp: TileVersion | None
    ) -> AsyncIterator[bytes]:
        if not stamp:
            return
        region, box, history = client.region, client.box, self._maps.history(client.region)
        newest = region.hour_of(stamp.time)

        def tiles_of(hour: int) -> list[Tile]:
            cells = box.overlapped(region.cells) if box else None
            found = history.read(region.start_of(hour), cells)
            return Tile.all_of(region, found) if found else []

        last_seen = (region.hour_of(each.time) for each in client.position.tiles.values())
        left_at = min(last_seen, default=newest)
        for hour in range(max(left_at, newest - RESUMED_HOURS), newest):
            await self._queries.admit_for(client.usage, map_bytes(region, box))
            tiles = await self.in_thread(tiles_of, hour)
            async with client.usage.holding(sum(len(tile.encoded) for tile in tiles)):
                while tiles:
                    async for piece in client.past(tiles.pop(0)):
                        yield piece

    async def _current_map(
        self, client: StreamClient, subscriber: Subscriber
    ) -> AsyncIterator[bytes]:
        # If the pipeline has stopped, its last map must not look current.
        ageings: dict[TileVersion, Ageing] = {}
        while subscriber.current:
            tile = subscriber.current.pop(next(iter(subscriber.current)))
            if (stamp := tile.stamp) not in ageings:
                ageings[stamp] = await self.in_thread(self._maps.ageing, client.region, stamp.time)
            async for piece in client.past(tile, ageings[stamp]):
                yield piece

    async def _live_updates(
        self, client: StreamClient, subscriber: Subscriber, heartbeat: Heartbeat
    ) -> AsyncIterator[bytes]:
        sent_at = time.monotonic()
        while not (self._closed or subscriber.ended):
            subscriber.arrived.clear()
            if isinstance(update := subscriber.take(), Tile):
                async for piece in client.tile(update):
                    yield piece
                    sent_at = time.monotonic()
                continue
            if update:
                event = client.alert(update)
            else:
                try:
                    async with asyncio.timeout(sent_at + heartbeat.seconds - time.monotonic()):
                        await subscriber.arrived.wait()
                    continue
                except TimeoutError:
                    await self._catch_up(client.region, CATCH_UP_SECONDS)
                    event = heartbeat.event
            if event:
                yield event
                sent_at = time.monotonic()

    async def _catch_up(self, region: Region, unless_within_seconds: float) -> None:
        since, history = time.monotonic() - unless_within_seconds, self._maps.history(region)
        try:
            await self.in_thread(self._broadcaster(region.name).catch_up, region, history, since)
        except (OSError, Unreadable) as error:  # updates from the topic are still worth sending
            logger.error("%s", error)

    def _broadcaster(self, region: str) -> Broadcaster:
        known = self._broadcasters  # `setdefault` is atomic, and several threads call this
        return known.get(region) or known.setdefault(region, Broadcaster())

    def _on_message(self, envelope: Envelope) -> None:
        try:
            if envelope.topic == Topic.ALERTS:
                alert = Alert.model_validate_json(envelope.value)
                self._broadcaster(envelope.region).broadcast(alert)
            elif not (tile := Tile(envelope.value)).past:
                self._broadcaster(envelope.region).receive(tile)
        except (ValueError, Unreadable):
            logger.warning("the stream skips %r, of a newer release or faulty", envelope.key[:100])


def _position(last_id: str, newest: TileVersion | None) -> StreamPosition:
    """Returns the position to resume from.

    A position far ahead of the newest map is discarded. It belongs to another run, such as a demo
    that has since restarted.
    """
    position = StreamPosition.parse(last_id)
    if not (newest and position.tiles):
        return position
    ahead = max(position.tiles.values()).time - newest.time
    return position if ahead <= MAX_REPLICA_LAG else StreamPosition()
