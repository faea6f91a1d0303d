"""Follows the topics, and gives each client what it missed and then what comes."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from datetime import timedelta
from typing import Any, TypeVar

from fastapi import HTTPException
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.formats.envelope import Unreadable
from hazegrid.http.usage import Usage
from hazegrid.messages.public import Alert
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.api.costs import ALERT_BYTES, Queries, alert_bytes, map_bytes
from hazegrid.pipeline.api.maps import Maps
from hazegrid.pipeline.api.stream.client import END, Client
from hazegrid.pipeline.api.stream.feed import Feed, Listener
from hazegrid.pipeline.api.stream.position import Position, Stamp
from hazegrid.pipeline.api.stream.tiles import Tile
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.storage.alerts import AlertLog

HEARTBEAT_SECONDS = 15
RESUMED_HOURS = 24
RESUMED_ALERTS = timedelta(days=31)
MOST_REPLICA_LAG = timedelta(hours=2)
ALERTS_AT_ONCE = 10_000  # of those that a client missed
THREADS, ALTERING_THREADS = 4, 2

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Stream:
    def __init__(self, bus: Bus, maps: Maps, queries: Queries) -> None:
        self._maps, self._queries, self._closed = maps, queries, False
        self._threads = asyncio.Semaphore(THREADS)
        self._altering = asyncio.Semaphore(ALTERING_THREADS)
        self._feeds: dict[str, Feed] = {}
        bus.follow(Topic.INFERENCE, self._on_message)
        bus.follow(Topic.ALERTS, self._on_message)

    def close(self) -> None:
        """End every response, so that the server can stop."""
        self._closed = True
        for feed in [*self._feeds.values()]:
            feed.tell(None)

    async def in_thread(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """However many clients connect at once, they leave threads for other routes."""
        async with self._threads:
            return await run_in_threadpool(work, *arguments)

    async def events(
        self, region: Region, usage: Usage, box: Box | None = None, last_id: str = ""
    ) -> AsyncGenerator[bytes]:
        """In pieces, of which each event's last ends in a blank line."""
        feed, listener = self._feed(region.name), Listener()
        try:
            await self._catch_up(region, 0)
            newest = feed.join(listener)
            yield b"retry: 2000\n\n"
            client = Client(region, box, _position(last_id, newest), usage, self._altering)
            for source in (
                self._missed_alerts(client),
                self._missed_hours(client, newest),
                self._current_map(client, listener),
                self._news(client, listener),
            ):
                async for piece in source:
                    if piece:
                        yield piece
                    if self._closed and piece.endswith(END):
                        return
        except (OSError, Unreadable) as error:
            logger.error("%s", error)  # it is too late for an error status; the client will resume
        except HTTPException:  # it has had no turn to read what it missed
            return
        finally:
            feed.leave(listener)

    async def _missed_alerts(self, client: Client) -> AsyncIterator[bytes]:
        log, position = AlertLog(self._maps.store, client.region.name), client.position
        standing = await self.in_thread(log.standing)
        if position.alert is None:
            for alert in standing.alerts:
                yield client.alert(alert)
        while position.alert is not None and position.alert < standing.through:
            await self._queries.admit_for(client.usage, alert_bytes(client.region))
            missed = await self.in_thread(
                log.missed, position.alert, RESUMED_ALERTS, ALERTS_AT_ONCE
            )
            is_last = len(missed) < ALERTS_AT_ONCE
            async with client.usage.holding(len(missed) * ALERT_BYTES):
                while missed:
                    yield client.alert(missed.pop(0))
            if is_last:
                break
        position.alert = max(position.alert or "", standing.through)

    async def _missed_hours(self, client: Client, stamp: Stamp | None) -> AsyncIterator[bytes]:
        if not stamp:
            return
        region, box, history = client.region, client.box, self._maps.history(client.region)
        newest = region.hour_of(stamp.time)
        memory = map_bytes(region, box)

        def tiles_of(hour: int) -> list[Tile]:
            found = history.read(region.start_of(hour), box.touched(region.cells) if box else None)
            return Tile.all_of(region, found) if found else []

        left_at = min(
            (region.hour_of(s.time) for s in client.position.tiles.values()), default=newest
        )
        for hour in range(max(left_at, newest - RESUMED_HOURS), newest):
            await self._queries.admit_for(client.usage, memory)
            tiles = await self.in_thread(tiles_of, hour)
            async with client.usage.holding(sum(len(tile.encoded) for tile in tiles)):
                while tiles:
                    async for piece in client.past(tiles.pop(0)):
                        yield piece

    async def _current_map(self, client: Client, listener: Listener) -> AsyncIterator[bytes]:
        # If the services have stopped, their last map must not pass for a current one.
        region = client.region
        now = self._maps.now(region) if self._maps.clock else 0
        while listener.current:
            tile = listener.current.pop(next(iter(listener.current)))
            async for piece in client.past(tile, max(now - region.hour_of(tile.stamp.time), 0)):
                yield piece

    async def _news(self, client: Client, listener: Listener) -> AsyncIterator[bytes]:
        spoke_at = time.monotonic()
        while not (self._closed or listener.ended):
            listener.arrived.clear()
            if isinstance(news := listener.take(), Tile):
                async for piece in client.tile(news):
                    yield piece
                    spoke_at = time.monotonic()
                continue
            if news:
                event = client.alert(news)
            else:
                try:
                    async with asyncio.timeout(spoke_at + HEARTBEAT_SECONDS - time.monotonic()):
                        await listener.arrived.wait()
                    continue
                except TimeoutError:
                    await self._catch_up(client.region, HEARTBEAT_SECONDS)
                    event = b": still here\n\n"
            if event:
                yield event
                spoke_at = time.monotonic()

    async def _catch_up(self, region: Region, unless_within_seconds: float) -> None:
        since, history = time.monotonic() - unless_within_seconds, self._maps.history(region)
        try:
            await self.in_thread(self._feed(region.name).catch_up, region, history, since)
        except (OSError, Unreadable) as error:  # the topic's news is still worth sending
            logger.error("%s", error)

    def _feed(self, region: str) -> Feed:
        return self._feeds.get(region) or self._feeds.setdefault(region, Feed())

    def _on_message(self, envelope: Envelope) -> None:
        try:
            if envelope.topic == Topic.ALERTS:
                self._feed(envelope.region).tell(Alert.model_validate_json(envelope.value))
            elif not (tile := Tile(envelope.value)).past:
                self._feed(envelope.region).hear(tile)
        except (ValidationError, Unreadable):
            logger.warning("the stream skips %r, of a newer release or faulty", envelope.key[:100])


def _position(last_id: str, newest: Stamp | None) -> Position:
    """One that is far ahead of the map is from another: a demo that began again, say."""
    position = Position.parse(last_id)
    if not (newest and position.tiles):
        return position
    ahead = max(position.tiles.values()).time - newest.time
    return position if ahead <= MOST_REPLICA_LAG else Position()
