"""Points of interest, counted by cell and category."""

import zlib

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Poi

MOST_CATEGORIES = 64
MOST_POSITIONS = 200_000


class PoiLog(BaseModel):
    # By category, then by the cell and a hash of the position, in one number.
    counts: dict[str, dict[int, int]] = {}

    def add(self, poi: Poi, cells: Cells) -> bool:
        """Returns whether it changed anything. Raises `Refused`."""
        cell = cells.at(poi.lat, poi.lon)
        assert cell is not None
        key = cell << 32 | zlib.crc32(f"{poi.lat:.6f} {poi.lon:.6f}".encode())
        counts = self.counts.get(poi.category, {})
        if counts.get(key, 0) == poi.count:
            return False
        if not counts and len(self.counts) == MOST_CATEGORIES:
            raise Refused(
                "limit", f"a region holds at most {MOST_CATEGORIES} categories; merge some"
            )
        if key not in counts and sum(map(len, self.counts.values())) == MOST_POSITIONS:
            raise Refused(
                "limit", f"a region holds at most {MOST_POSITIONS:,} positions; send counts by cell"
            )
        self.counts[poi.category] = counts
        counts[key] = poi.count
        if not poi.count:
            del counts[key]
        if not counts:
            del self.counts[poi.category]
        return True

    def amounts(self, cells: Cells) -> list[Array]:
        """For each category, the count in each cell."""
        return [
            np.bincount(np.array([*counts]) >> 32, [*counts.values()], cells.count)
            for _, counts in sorted(self.counts.items())
        ]
