"""The geometry of a region's grid of square cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hazegrid.domain.arrays import Array

TILE_SIDE = 44  # in cells; this keeps a tile's message of estimates under 256 KB
MAX_LON = 180.0  # a last column may reach past it, but a position cannot


@dataclass(frozen=True)
class Cells:
    """A grid over a bounding box, with cells numbered row by row from the south-west corner.

    Cell edges follow meridians and parallels, so cells are exactly square only at the middle
    latitude. Every cell is whole, so the last row and column may reach past the box.

    >>> cells = Cells(west=116.0, south=39.8, east=116.2, north=39.9, cell_km=1.0)
    >>> cells.rows, cells.columns, cells.at(lat=39.81, lon=116.0)
    (12, 18, 18)
    """

    west: float
    south: float
    east: float
    north: float
    cell_km: float

    @cached_property
    def km_per_degree(self) -> tuple[float, float]:
        """The km per degree of longitude and of latitude, at the box's middle latitude."""
        lat = math.radians((self.south + self.north) / 2)
        east = 111.41284 * math.cos(lat) - 0.0935 * math.cos(3 * lat)
        north = 111.13292 - 0.55982 * math.cos(2 * lat) + 0.001175 * math.cos(4 * lat)
        return east, north

    @cached_property
    def size_km(self) -> tuple[float, float]:
        """The width and the height of the box, in km."""
        east, north = self.km(self.north, self.east)
        return float(east), float(north)

    @cached_property
    def columns(self) -> int:
        return math.ceil(self.size_km[0] / self.cell_km)

    @cached_property
    def rows(self) -> int:
        return math.ceil(self.size_km[1] / self.cell_km)

    @property
    def count(self) -> int:
        return self.columns * self.rows

    @property
    def step_degrees(self) -> tuple[float, float]:
        """A cell's width in degrees of longitude, and its height in degrees of latitude."""
        return self.cell_km / self.km_per_degree[0], self.cell_km / self.km_per_degree[1]

    @cached_property
    def bounds(self) -> tuple[float, float, float, float]:
        """The west, south, east and north edges of the whole cells, which may exceed the box."""
        wide, high = self.step_degrees
        east, north = self.west + self.columns * wide, self.south + self.rows * high
        return self.west, self.south, max(east, self.east), max(north, self.north)  # for rounding

    def km(self, lat: ArrayLike, lon: ArrayLike) -> Array:
        """Converts positions to km east and north of the south-west corner, with shape [..., 2]."""
        degrees = np.stack([np.subtract(lon, self.west), np.subtract(lat, self.south)], axis=-1)
        return np.asarray(degrees * self.km_per_degree)

    def at(self, lat: float, lon: float) -> int | None:
        """Returns the number of the cell that contains a position, or None off the grid."""
        west, south, east, north = self.bounds
        if not (south <= lat <= north and west <= lon <= east):
            return None
        column = int((lon - self.west) * self.km_per_degree[0] / self.cell_km)
        row = int((lat - self.south) * self.km_per_degree[1] / self.cell_km)
        return min(row, self.rows - 1) * self.columns + min(column, self.columns - 1)

    def at_km(self, east: float, north: float) -> int | None:
        """Does what `at` does for a position in km from the south-west corner."""
        wide, high = self.km_per_degree
        return self.at(self.south + north / high, self.west + east / wide)

    def at_each(self, lat: Array, lon: Array) -> Array:
        """Does what `at` does for many positions at once, but gives -1 off the grid."""
        column, row = (self.km(lat, lon) / self.cell_km).astype(int).T
        cells = np.minimum(row, self.rows - 1) * self.columns + np.minimum(column, self.columns - 1)
        west, south, east, north = self.bounds
        inside = (south <= lat) & (lat <= north) & (west <= lon) & (lon <= east)
        return np.where(inside, cells, -1)

    def km_outside(self, lat: float, lon: float) -> float:
        """Returns the distance in km from a position to the box, which is 0 inside the box."""
        east = max(self.west - lon, lon - self.east, 0) * self.km_per_degree[0]
        north = max(self.south - lat, lat - self.north, 0) * self.km_per_degree[1]
        return math.hypot(east, north)

    def centres_km(self, cells: Array) -> Array:
        """Returns cell centres as [cell, 2], in km east and north of the south-west corner."""
        row, column = np.divmod(cells, self.columns)
        return np.asarray((np.stack([column, row], axis=-1) + 0.5) * self.cell_km)

    def centres(self, cells: Array) -> tuple[Array, Array]:
        """Returns the latitudes and the longitudes of the cells' centres."""
        east, north = (self.centres_km(cells) / self.km_per_degree).T
        return self.south + north, self.west + east

    def centre(self, cell: int) -> tuple[float, float]:
        lat, lon = self.centres(np.array(cell))
        return float(lat), min(float(lon), MAX_LON)

    def block(self, cell: int, km: float) -> int:
        """Returns the middle cell of the block that contains `cell`.

        The grid is divided into square blocks of whole cells, each about `km` wide.
        """
        side = self._block_side(km)
        row, column = (index - index % side + side // 2 for index in divmod(cell, self.columns))
        return min(row, self.rows - 1) * self.columns + min(column, self.columns - 1)

    def blocks_near(self, east: float, north: float, reach_km: float, km: float) -> list[int]:
        """Returns what `block` does for every cell within `reach_km`, each way, of a position."""
        side = self._block_side(km)

        def middles(at: float, count: int) -> list[int]:
            first = max(int((at - reach_km) / self.cell_km), 0)
            last = min(int((at + reach_km) / self.cell_km), count - 1)
            starts = range(first - first % side, last + 1, side)
            return [min(start + side // 2, count - 1) for start in starts]

        columns = middles(east, self.columns)
        return [row * self.columns + c for row in middles(north, self.rows) for c in columns]

    def _block_side(self, km: float) -> int:
        return max(round(km / self.cell_km), 1)

    def tiles(self, cells: Array) -> Iterator[tuple[int, Array]]:
        """Groups cells into tiles, and gives each tile's number and its cells.

        A tile is a square of the grid with `TILE_SIDE` cells on each side.
        """
        row, column = np.divmod(cells, self.columns)
        tile = row // TILE_SIDE * math.ceil(self.columns / TILE_SIDE) + column // TILE_SIDE
        order = tile.astype(np.uint16).argsort(kind="stable")
        starts = np.flatnonzero(np.diff(tile[order], prepend=-1))
        return zip(tile[order[starts]].tolist(), np.split(cells[order], starts)[1:], strict=True)
