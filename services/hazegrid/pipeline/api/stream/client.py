"""Turns tiles and alerts into the server-sent events of one client."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass

import numpy as np
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.http.usage import Usage
from hazegrid.messages.public import Alert
from hazegrid.pipeline.api.ageing import UNAGED, Ageing
from hazegrid.pipeline.api.stream.position import StreamPosition
from hazegrid.pipeline.api.stream.tiles import Tile

END = b"\n\n"  # ends a server-sent event


@dataclass
class StreamClient:
    """Encodes events for one connected client, and tracks what the client has been sent.

    The methods produce no bytes for an update that is outside the client's box, or that the client
    already has. A tile's event is yielded in pieces, so that the clients that get the whole tile
    share one copy of its data.
    """

    region: Region
    box: Box | None
    position: StreamPosition
    usage: Usage
    filter_slots: asyncio.Semaphore  # shared by all clients; limits the threads that filter tiles

    def __post_init__(self) -> None:
        self._extent = self.box.extent(self.region.cells) if self.box else None
        # The revisions that the client got from history or from another replica, by hour and tile.
        # This replica's broadcaster may still offer them.
        self._received = {(s.minute, tile): s.revision for tile, s in self.position.tiles.items()}
        self._unfinished = False

    async def past(self, tile: Tile, ageing: Ageing = UNAGED) -> AsyncIterator[bytes]:
        """Yields the event for a tile from before the client connected, if the client lacks it."""
        if tile.stamp > self.position.of(tile.number):
            async for piece in self.tile(tile, ageing):
                yield piece
            self._received[tile.stamp.minute, tile.number] = tile.stamp.revision

    async def tile(self, tile: Tile, ageing: Ageing = UNAGED) -> AsyncIterator[bytes]:
        """Yields a tile's event in pieces, or nothing if the client does not need it."""
        if tile.stamp.revision <= self._received.get((tile.stamp.minute, tile.number), -1):
            return
        self.position.tiles[tile.number] = max(tile.stamp, self.position.of(tile.number))
        kept = self._inside(tile.cells)
        # Clients redraw when `last_tile` arrives, so it is sent even if the box leaves it empty.
        if not (kept.any() or (tile.last and self._unfinished)):
            return
        self._unfinished = not tile.last
        yield self._head("estimates")
        if kept.all() and not any(ageing):
            yield tile.encoded
        else:
            async with self.filter_slots:
                data = await run_in_threadpool(tile.filtered, kept, ageing, self.region)
                await self.usage.hold(self.usage.unread, len(data))
            yield data
            self.usage.unread.add(self.usage, -len(data))
        yield END

    def alert(self, alert: Alert) -> bytes:
        """Returns an alert's event, or no bytes if the client does not need the alert."""
        if alert.kind in self.position.alerts:
            if alert.id <= self.position.alerts[alert.kind]:
                return b""
            self.position.alerts[alert.kind] = alert.id
        # A client would take an alert on a failing station for bad air.
        if alert.station_id or (self.box and not self.box.contains(alert.lat, alert.lon)):
            return b""
        return self._head("alert") + alert.encode() + END

    def _inside(self, cells: Array) -> Array:
        if not self._extent:
            return np.broadcast_to(True, len(cells))
        (rows, columns), (row, column) = self._extent, np.divmod(cells, self.region.cells.columns)
        across = (columns.start <= column) & (column < columns.stop)
        return np.asarray((rows.start <= row) & (row < rows.stop) & across)

    def _head(self, name: str) -> bytes:
        return f"event: {name}\nid: {self.position}\ndata: ".encode()
