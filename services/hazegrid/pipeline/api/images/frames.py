"""Places images on the Earth in Web Mercator (EPSG:3857), and finds the cell under each pixel."""

import math
from typing import NamedTuple, Self
from xml.etree import ElementTree

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells

RADIUS = 6_378_137  # of the projection's sphere, in metres
EQUATOR = 2 * math.pi * RADIUS
TILE_PIXELS = 256


class Frame(NamedTuple):
    """An image's edges in Web Mercator's metres, and its size in pixels."""

    left: float
    bottom: float
    right: float
    top: float
    width: int
    height: int

    @classmethod
    def of_tile(cls, z: int, x: int, y: int) -> Self:
        side = EQUATOR / 2**z
        left, top = x * side - EQUATOR / 2, EQUATOR / 2 - y * side
        return cls(left, top - side, left + side, top, TILE_PIXELS, TILE_PIXELS)

    @classmethod
    def of_grid(cls, cells: Cells, size: int) -> Self:
        """Returns the frame that just holds a grid, with `size` pixels along its longer side."""
        west, south, east, north = map(math.radians, cells.bounds)
        left, right = RADIUS * west, RADIUS * east
        bottom, top = (RADIUS * math.asinh(math.tan(each)) for each in (south, north))
        sides = right - left, top - bottom
        width, height = (max(round(size * side / max(sides)), 1) for side in sides)
        return cls(left, bottom, right, top, width, height)

    @property
    def pixel_metres(self) -> tuple[float, float]:
        return (self.right - self.left) / self.width, (self.top - self.bottom) / self.height

    def rows_and_columns(self, cells: Cells, margin: int = 0) -> tuple[Array, Array]:
        """Returns the grid's row under each row of pixels, and its column under each column.

        A pixel belongs to the cell that holds its centre. Off the grid, the result is -1. `margin`
        adds that many pixels on every side of the image.
        """
        (wide, high), steps = self.pixel_metres, cells.step_degrees
        x = self.left + wide * (np.arange(-margin, self.width + margin) + 0.5)
        y = self.top - high * (np.arange(-margin, self.height + margin) + 0.5)
        rows = (np.degrees(np.arctan(np.sinh(y / RADIUS))) - cells.south) / steps[1]
        columns = (np.degrees(x / RADIUS) - cells.west) / steps[0]
        return _index(rows, cells.rows), _index(columns, cells.columns)

    def georeference(self) -> bytes:
        """Returns the `.aux.xml` file from which GDAL and QGIS learn where the image lies."""
        root, (wide, high) = ElementTree.Element("PAMDataset"), self.pixel_metres
        ElementTree.SubElement(root, "SRS").text = "EPSG:3857"
        transform = self.left, wide, 0, self.top, 0, -high
        ElementTree.SubElement(root, "GeoTransform").text = ", ".join(map(repr, transform))
        return ElementTree.tostring(root, "unicode").encode() + b"\n"


def _index(positions: Array, count: int) -> Array:
    return np.where((positions >= 0) & (positions < count), positions, -1).astype(np.intp)
