"""Points of interest, such as factories and parks, which the land-use regression draws on."""

import zlib

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Poi

MAX_CATEGORIES, MAX_POSITIONS = 64, 200_000


class PoiLog(BaseModel):
    """The latest count of points of interest for each category and position."""

    # By category, then by a key that is the cell, followed by 32 bits of the position's CRC.
    counts: dict[str, dict[int, int]] = {}

    def add(self, poi: Poi, cells: Cells) -> bool:
        """Sets the count for a category at one position, and returns whether it changed.

        Raises `Refused` if the log is full.
        """
        cell = cells.at(poi.lat, poi.lon)
        assert cell is not None
        key = cell << 32 | zlib.crc32(f"{poi.lat:.6f} {poi.lon:.6f}".encode())
        counts = self.counts.get(poi.category, {})
        if counts.get(key, 0) == poi.count:
            return False
        if not counts and len(self.counts) == MAX_CATEGORIES:
            raise Refused(
                "limit", f"a region holds at most {MAX_CATEGORIES} categories; merge some"
            )
        if key not in counts and sum(map(len, self.counts.values())) == MAX_POSITIONS:
            reason = f"a region holds at most {MAX_POSITIONS:,} positions; send counts by cell"
            raise Refused("limit", reason)
        self.counts[poi.category] = counts
        counts[key] = poi.count
        if not poi.count:
            del counts[key]
        if not counts:
            del self.counts[poi.category]
        return True

    def amounts(self, cells: Cells) -> list[Array]:
        """Returns an array for each category, in order of name, with the count in each cell."""
        return [
            np.bincount(np.array([*counts]) >> 32, [*counts.values()], cells.count)
            for _, counts in sorted(self.counts.items())
        ]
