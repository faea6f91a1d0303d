"""Follows the topics, and gives each client what it missed and then what comes."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator
from datetime import timedelta

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from hazegrid.api.alert_log import AlertLog
from hazegrid.api.maps import Maps
from hazegrid.api.stream.client import Client
from hazegrid.api.stream.feed import Feed, Listener
from hazegrid.api.stream.position import Position
from hazegrid.api.stream.tiles import Tile
from hazegrid.domain.boxes import Box
from hazegrid.domain.messages import Alert, Topic
from hazegrid.domain.region import Region
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.sealed import Unreadable

HEARTBEAT_SECONDS = 15
RESUMED_HOURS = 24
RESUMED_ALERTS = timedelta(days=31)
MOST_REPLICA_LAG = timedelta(hours=2)

logger = logging.getLogger(__name__)


class Stream:
    def __init__(self, bus: Bus, maps: Maps) -> None:
        self._maps, self._closed = maps, False
        self._feeds: dict[str, Feed] = {}
        bus.follow(Topic.INFERENCE, self._on_message)
        bus.follow(Topic.ALERTS, self._on_message)

    def close(self) -> None:
        """End every response, so that the server can stop."""
        self._closed = True
        for feed in [*self._feeds.values()]:
            feed.tell(None)

    async def events(
        self, region: Region, box: Box | None = None, last_id: str = ""
    ) -> AsyncGenerator[bytes]:
        feed, listener = self._feed(region.name), Listener()
        try:
            await self._catch_up(region, 0)
            current = feed.join(listener)
            yield b"retry: 2000\n\n"
            client = Client(region, box, _position(last_id, current))
            for source in (
                self._missed_alerts(client),
                self._missed_tiles(client, current),
                self._news(client, listener),
            ):
                async for event in source:
                    if self._closed:
                        return
                    if event:
                        yield event
        except (OSError, Unreadable) as error:
            logger.error("%s", error)  # it is too late for an error status; the client will resume
        finally:
            feed.leave(listener)

    async def _missed_alerts(self, client: Client) -> AsyncIterator[bytes]:
        log, position = AlertLog(self._maps.store, client.region.name), client.position
        standing = await run_in_threadpool(log.standing)
        alerts = standing.alerts
        if position.alert is not None:
            missed = position.alert < standing.through
            alerts = await run_in_threadpool(log.last, RESUMED_ALERTS) if missed else []
        for alert in alerts:
            yield client.alert(alert)
        position.alert = max(position.alert or "", standing.through)

    async def _missed_tiles(self, client: Client, current: list[Tile]) -> AsyncIterator[bytes]:
        if not current:
            return
        region, history = client.region, self._maps.history(client.region)
        newest = region.hour_of(current[-1].stamp.time)

        def tiles_of(hour: int) -> list[Tile]:
            found = history.read(region.start_of(hour), client.cells)
            return Tile.all_of(region, found) if found else []

        left_at = min(
            (region.hour_of(s.time) for s in client.position.tiles.values()), default=newest
        )
        for hour in range(max(left_at, newest - RESUMED_HOURS), newest):
            for tile in await run_in_threadpool(tiles_of, hour):
                yield await client.past(tile)
        # If the services have stopped, their last map must not pass for a current one.
        now = self._maps.now(region) if self._maps.clock else 0
        for tile in current:
            yield await client.past(tile, max(now - region.hour_of(tile.stamp.time), 0))

    async def _news(self, client: Client, listener: Listener) -> AsyncIterator[bytes]:
        spoke_at = time.monotonic()
        while not (self._closed or listener.ended):
            listener.arrived.clear()
            if news := listener.take():
                event = client.alert(news) if isinstance(news, Alert) else await client.tile(news)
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
            await run_in_threadpool(self._feed(region.name).catch_up, region, history, since)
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


def _position(last_id: str, current: list[Tile]) -> Position:
    """One that is far ahead of the map is from another: a demo that began again, say."""
    position = Position.parse(last_id)
    if not (current and position.tiles):
        return position
    ahead = max(position.tiles.values()).time - current[-1].stamp.time
    return position if ahead <= MOST_REPLICA_LAG else Position()
