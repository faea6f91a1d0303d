"""Draws values by cell as a map."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District
from hazegrid.domain.region import Region

COLOURS = "YlOrBr"
LINES, UNKNOWN = "#16222e", "#e6eaee"
WIDTH = 7.0  # inches
# The ends of a colour bar that get an arrow, by whether values lie below it and above it.
EXTENDED = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
POINT: dict[str, Any] = {"s": 16, "color": "white", "edgecolors": LINES, "linewidths": 0.7}


def map_size(region: Region) -> tuple[float, float]:
    """Returns a figure's size in inches, to suit the region's shape."""
    across, up = region.cells.size_km
    return WIDTH, float(np.clip((WIDTH - 1.5) * up / across + 0.9, 2.5, 5.5))


def draw_map(
    axes: Axes,
    region: Region,
    values: Array,
    label: str,
    districts: Sequence[District] = (),
    **style: Any,
) -> None:
    """Draws a value for each mapped cell, with a colour bar and the districts' outlines."""
    grid, (wide, high) = region.cells, region.cells.step_degrees
    image = np.full((grid.rows, grid.columns), np.nan)
    image.flat[region.mapped] = values
    west, south, east, north = grid.bounds
    style = {"cmap": COLOURS, "interpolation": "nearest"} | style
    extent = (west, east, south, north)
    drawn = axes.imshow(image, origin="lower", extent=extent, aspect=wide / high, **style)
    low, high = drawn.get_clim()
    extend = EXTENDED[bool((values < low).any()), bool((values > high).any())]
    axes.figure.colorbar(drawn, ax=axes, label=label, shrink=0.8, extend=extend)
    for district in districts:
        outline = shapely.geometry.shape(json.loads(district.geometry)).boundary
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_parts(outline)]
        axes.add_collection(LineCollection(rings, color=LINES, linewidth=0.5), autolim=False)
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="Longitude", ylabel="Latitude")
    axes.ticklabel_format(useOffset=False)
    axes.grid(False)


def draw_points(axes: Axes, degrees: Array, label: str, **style: Any) -> None:
    """Marks [point, 2] latitudes and longitudes, if there are any."""
    if len(degrees):
        axes.scatter(degrees[:, 1], degrees[:, 0], label=label, **POINT | style)
