"""Ranks the cells where one more photo would cut the map's uncertainty most."""

import math
from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.cells import Cells
from hazegrid.domain.quantiles import HIGH, LOW, NORMAL
from hazegrid.storage.history import HourMap

SPREADS_IN_AN_INTERVAL = NORMAL[HIGH] - NORMAL[LOW]
BEARING_KM = 2.5  # the spread of a bell that stands for how a photo's bearing falls with distance
REACH_KM = 6 * BEARING_KM  # beyond it, the square of the bearing is lost in rounding
BLOCK = 64  # rows that are spread at once


def best_cells(
    hour: HourMap, cells: Cells, photo_error: float, allowed: Array
) -> Iterator[tuple[int, float]]:
    """Each cell, with the fall in log variance summed over the map, in km².

    Each is chosen as if the photos before it had been taken, which spreads them out.
    """
    columns = hour.columns
    spread = (to_log(columns["high"]) - to_log(columns["low"])) / SPREADS_IN_AN_INTERVAL
    variance = np.zeros((cells.rows, cells.columns))
    variance.flat[columns["cells"]] = np.where(columns["measured"], 0, spread**2)
    north, east = (_Bearing(count, cells.cell_km) for count in variance.shape)
    allowed = (allowed & np.isin(np.arange(cells.count), columns["cells"])).reshape(variance.shape)
    while allowed.any():
        cut = variance**2 / (variance + photo_error**2)
        gains = np.where(allowed, east.spread(north.spread(cut).T).T, -1) * cells.cell_km**2
        row, column = divmod(cell := int(gains.argmax()), cells.columns)
        yield cell, float(gains.flat[cell])
        # Taken as settled, since a second photo there would share the first one's error.
        variance *= 1 - np.sqrt(np.outer(north.around(row), east.around(column)))
        allowed[row, column] = False


class _Bearing:
    """The square of a photo's bearing along one axis; it separates into rows and columns.

    Only a band of its matrix is held: for a long, thin region the whole would take a gigabyte.
    """

    def __init__(self, count: int, cell_km: float) -> None:
        self._count, self._cell_km = count, cell_km
        self._reach = min(math.ceil(REACH_KM / cell_km), count)
        offsets = np.arange(-self._reach, BLOCK + self._reach)
        self._band = self._at(np.subtract.outer(np.arange(BLOCK), offsets))

    def around(self, index: int) -> Array:
        return self._at(np.arange(self._count) - index)

    def spread(self, values: Array) -> Array:
        """Each row becomes the sum of all rows, weighted by their bearing on it."""
        spread = np.empty(values.shape)
        for first in range(0, self._count, BLOCK):
            rows, start = spread[first : first + BLOCK], first - self._reach
            near = values[max(start, 0) : first + BLOCK + self._reach]
            rows[:] = self._band[: len(rows), max(-start, 0) :][:, : len(near)] @ near
        return spread

    def _at(self, offsets: Array) -> Array:
        km = np.abs(offsets) * self._cell_km
        return np.where(km <= REACH_KM, np.exp(-((km / BEARING_KM) ** 2)), 0)
