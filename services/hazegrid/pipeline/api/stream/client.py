"""Words the news as one client's events: inside its box, and never behind what it has."""

import asyncio
from collections.abc import AsyncIterator

import numpy as np
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.region import Region
from hazegrid.http.usage import Usage
from hazegrid.messages.public import Alert
from hazegrid.pipeline.api.stream.position import Position
from hazegrid.pipeline.api.stream.tiles import Tile

END = b"\n\n"  # of an event


class Client:
    """Each method gives an event, or no bytes if the client has no use for the news.

    A tile's event comes in pieces, so that all its clients share one copy of it.
    """

    def __init__(
        self,
        region: Region,
        box: Box | None,
        position: Position,
        usage: Usage,
        altering: asyncio.Semaphore,
    ) -> None:
        self.region, self.box, self.position, self.usage = region, box, position, usage
        self._altering, self._extent = altering, box.extent(region.cells) if box else None
        # What it got from history or from another replica, which this one's feed knows nothing of.
        self._had = {(stamp.minute, tile): stamp.revision for tile, stamp in position.tiles.items()}
        self._unfinished = False

    async def past(self, tile: Tile, hours_behind: int = 0) -> AsyncIterator[bytes]:
        """A tile from before it connected."""
        if tile.stamp > self.position.of(tile.number):
            async for piece in self.tile(tile, hours_behind):
                yield piece
            self._had[tile.stamp.minute, tile.number] = tile.stamp.revision

    async def tile(self, tile: Tile, hours_behind: int = 0) -> AsyncIterator[bytes]:
        if tile.stamp.revision <= self._had.get((tile.stamp.minute, tile.number), -1):
            return
        self.position.tiles[tile.number] = max(tile.stamp, self.position.of(tile.number))
        kept = self._inside(tile.cells)
        # Clients draw on `last_tile`, so it is sent even if the box leaves it empty.
        if not (kept.any() or (tile.last and self._unfinished)):
            return
        self._unfinished = not tile.last
        yield self._head("estimates")
        if kept.all() and not hours_behind:
            yield tile.encoded
        else:
            async with self._altering:
                data = await run_in_threadpool(tile.altered, kept, hours_behind, self.region)
                await self.usage.hold(self.usage.unread, len(data))
            yield data
            self.usage.unread.add(self.usage, -len(data))
        yield END

    def alert(self, alert: Alert) -> bytes:
        if self.position.alert is not None:
            if alert.id <= self.position.alert:
                return b""
            self.position.alert = alert.id
        if self.box and not self.box.holds(alert.lat, alert.lon):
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
