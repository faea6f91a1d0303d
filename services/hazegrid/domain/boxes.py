"""The bounding box that a user gives to select part of a map."""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.region import Region


class Box(NamedTuple):
    """A bounding box in WGS84 degrees. Its edges belong to it.

    >>> Box.parse("116.2,39.8,116.6,40.1").contains(lat=39.9, lon=116.4)
    True
    """

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `west,south,east,north`. Raises `ValueError` with a message for the user."""
        try:
            box = cls(*map(float, text.split(",")))
        except (TypeError, ValueError):
            raise ValueError("write bbox as west,south,east,north, in degrees") from None
        if not (-180 <= box.west <= box.east <= 180 and -90 <= box.south <= box.north <= 90):
            raise ValueError("bbox is out of order or range; its order is west,south,east,north")
        return box

    def contains(self, lat: float, lon: float) -> bool:
        return self.south <= lat <= self.north and self.west <= lon <= self.east

    def extent(self, cells: Cells) -> tuple[range, range]:
        """Returns the rows and the columns of the grid that the box overlaps."""
        grid = Box(*cells.bounds)
        first = cells.at(max(self.south, grid.south), max(self.west, grid.west))
        last = cells.at(min(self.north, grid.north), min(self.east, grid.east))
        if first is None or last is None:
            return range(0), range(0)
        (south, west), (north, east) = divmod(first, cells.columns), divmod(last, cells.columns)
        return range(south, north + 1), range(west, east + 1)

    def overlapped(self, cells: Cells) -> Array:
        """Returns the numbers of the grid cells that the box overlaps, in ascending order."""
        rows, columns = (np.arange(each.start, each.stop) for each in self.extent(cells))
        return np.ravel(rows[:, None] * cells.columns + columns)

    def mapped(self, region: Region) -> Array:
        """Returns the cells that the box overlaps and that lie inside the region's boundary."""
        return np.intersect1d(self.overlapped(region.cells), region.mapped, assume_unique=True)
