"""A box of latitudes and longitudes, as users write one."""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.region import Region


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def parse(cls, written: str) -> Self:
        try:
            box = cls(*map(float, written.split(",")))
        except (TypeError, ValueError):
            raise ValueError("write bbox as west,south,east,north, in degrees") from None
        if not (-180 <= box.west <= box.east <= 180 and -90 <= box.south <= box.north <= 90):
            raise ValueError("bbox is out of order or range; its order is west,south,east,north")
        return box

    def holds(self, lat: float, lon: float) -> bool:
        return self.south <= lat <= self.north and self.west <= lon <= self.east

    def extent(self, cells: Cells) -> tuple[range, range]:
        """The rows and the columns that it overlaps."""
        first = cells.at(max(self.south, cells.south), max(self.west, cells.west))
        last = cells.at(min(self.north, cells.north), min(self.east, cells.east))
        if first is None or last is None:
            return range(0), range(0)
        (south, west), (north, east) = divmod(first, cells.columns), divmod(last, cells.columns)
        return range(south, north + 1), range(west, east + 1)

    def area(self, cells: Cells) -> int:
        rows, columns = self.extent(cells)
        return len(rows) * len(columns)

    def touched(self, cells: Cells) -> Array:
        """The cells that it overlaps, in order."""
        rows, columns = (np.arange(each.start, each.stop) for each in self.extent(cells))
        return np.ravel(rows[:, None] * cells.columns + columns)

    def mapped(self, region: Region) -> Array:
        """Those of them that are on the region's map."""
        return np.intersect1d(self.touched(region.cells), region.mapped, assume_unique=True)
