"""Tiles as the stream holds them: encoded once, and shared by all clients."""

from collections.abc import Container
from functools import cached_property
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.messages.public import CellColumns, Estimates
from hazegrid.pipeline.api.ageing import Ageing
from hazegrid.pipeline.api.parsing import parse_estimates
from hazegrid.pipeline.api.stream.position import MAX_TILES, TileVersion
from hazegrid.storage.history import HourMap


class TileHeader(BaseModel):
    """The fields of an `Estimates` message that are needed to route it, with their limits."""

    time: AwareDatetime
    revision: int = Field(ge=0)
    tile: int = Field(ge=0, lt=MAX_TILES)


class Tile:
    """One `Estimates` message, held as a line of JSON. Its columns are kept only once filtered."""

    def __init__(self, encoded: bytes) -> None:
        message = parse_estimates(encoded)
        header = TileHeader.model_validate(message, from_attributes=True)
        self.encoded = encoded.replace(b"\n", b"").replace(b"\r", b"")  # they would end an event
        self.stamp, self.past = TileVersion.of(header.time, header.revision), message.past
        self.number, self.last, self.cells = header.tile, message.last_tile, message.cells

    @classmethod
    def all_of(cls, region: Region, hour: HourMap, skip: Container[int] = ()) -> list[Self]:
        """Splits a stored map into tiles, skipping the tile numbers in `skip`."""
        cells = hour.columns["cells"]
        tiles = {number: own for number, own in region.cells.tiles(cells) if number not in skip}
        messages = (
            Estimates(
                **dict(hour.metadata),
                **hour.only(cells.searchsorted(own)).columns,
                region=region.name,
                tile=number,
                last_tile=number == max(tiles),
            )
            for number, own in tiles.items()
        )
        return [cls(message.encode()) for message in messages]

    def filtered(self, kept: Array, ageing: Ageing, region: Region) -> bytes:
        """Encodes the tile with only the cells in the mask `kept`, and aged."""
        columns = {name: getattr(self._message, name)[kept] for name in CellColumns.model_fields}
        ageing.apply(columns, region)
        encoded = self._message.model_copy(update=columns).encode()
        if not ageing.hours_behind:
            return encoded
        return b'%b,"hours_behind":%d}' % (encoded.removesuffix(b"}"), ageing.hours_behind)

    @cached_property
    def _message(self) -> Estimates:
        return parse_estimates(self.encoded)
