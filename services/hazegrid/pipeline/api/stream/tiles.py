"""A tile as the stream holds it: encoded once, and shared by all who listen."""

from collections.abc import Container
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import AwareDatetime, BaseModel, Field

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.messages.public import CellColumns, Estimates
from hazegrid.pipeline.api.stream.position import MOST_TILES, Stamp
from hazegrid.storage.history import HourMap


class Heading(BaseModel):
    """As much of `Estimates` as it takes to pass one on."""

    version: Literal[1]
    time: AwareDatetime
    revision: int = Field(ge=0)
    tile: int = Field(ge=0, lt=MOST_TILES)
    last_tile: bool
    cells: list[int]
    past: bool = False


class Tile:
    def __init__(self, encoded: bytes) -> None:
        heading = Heading.model_validate_json(encoded)
        self.encoded = encoded.replace(b"\n", b"").replace(b"\r", b"")  # they would end an event
        self.stamp, self.past = Stamp.of(heading.time, heading.revision), heading.past
        self.number, self.last = heading.tile, heading.last_tile
        self.cells = np.array(heading.cells, int)

    @classmethod
    def all_of(cls, region: Region, hour: HourMap, but: Container[int] = ()) -> list[Self]:
        cells = hour.columns["cells"]
        tiles = {number: own for number, own in region.cells.tiles(cells) if number not in but}
        messages = (
            Estimates(
                **dict(hour.edition),
                **hour.only(cells.searchsorted(own)).columns,
                region=region.name,
                tile=number,
                last_tile=number == max(tiles),
            )
            for number, own in tiles.items()
        )
        return [cls(message.encode()) for message in messages]

    def altered(self, kept: Array, hours_behind: int, region: Region) -> bytes:
        """Only some of its cells; and stale, if their evidence has grown too old since."""
        columns = {name: getattr(self._message, name)[kept] for name in CellColumns.model_fields}
        columns["stale"] |= columns["evidence_age_hours"] + hours_behind > region.stale_after_hours
        return self._message.model_copy(update=columns).encode()

    @cached_property
    def _message(self) -> Estimates:
        return Estimates.model_validate_json(self.encoded)
