"""Ranks the cells in which one more photo would reduce the map's uncertainty most."""

import math
from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.cells import Cells
from hazegrid.domain.quantiles import INTERVAL_STDS
from hazegrid.storage.history import HourMap

LENGTH_SCALE_KM = 2.5  # of the Gaussian kernel that gives a photo's correlation with other cells
CUTOFF_KM = 6 * LENGTH_SCALE_KM  # beyond this, the squared kernel is lost in rounding
BLOCK = 64  # rows convolved at once


def best_cells(
    hour: HourMap, cells: Cells, photo_error: float, allowed: Array
) -> Iterator[tuple[int, float]]:
    """Greedily chooses cells for photos, and yields each cell with its gain, best first.

    The gain approximates the reduction in the variance of log PM2.5, integrated over the map in
    km². It uses a fixed Gaussian correlation, and not the map's own covariance. Each choice assumes
    that the earlier photos were taken, which spreads the cells out. `photo_error` is a photo's
    standard error on the log scale, and `allowed` is a mask over all cells.
    """
    columns = hour.columns
    std = (to_log(columns["high"]) - to_log(columns["low"])) / INTERVAL_STDS
    variance = np.zeros((cells.rows, cells.columns))
    variance.flat[columns["cells"]] = np.where(columns["measured"], 0, std**2)
    north, east = (_SquaredKernel(count, cells.cell_km) for count in variance.shape)
    allowed = (allowed & np.isin(np.arange(cells.count), columns["cells"])).reshape(variance.shape)
    while allowed.any():
        reduction = variance**2 / (variance + photo_error**2)
        total = east.convolve(north.convolve(reduction).T).T
        gains = np.where(allowed, total, -1) * cells.cell_km**2
        row, column = divmod(cell := int(gains.argmax()), cells.columns)
        yield cell, float(gains.flat[cell])
        # Treat the cell as known, since a second photo there would share the first one's error.
        variance *= 1 - np.sqrt(np.outer(north.around(row), east.around(column)))
        allowed[row, column] = False


class _SquaredKernel:
    """The squared Gaussian kernel along one axis of the grid. The 2-D kernel is separable.

    Only a band of the kernel's matrix is held. For a long, thin region, the whole matrix would take
    a gigabyte.
    """

    def __init__(self, count: int, cell_km: float) -> None:
        self._count, self._cell_km = count, cell_km
        self._radius = min(math.ceil(CUTOFF_KM / cell_km), count)
        offsets = np.arange(-self._radius, BLOCK + self._radius)
        self._band = self._at(np.subtract.outer(np.arange(BLOCK), offsets))

    def around(self, index: int) -> Array:
        """Returns the squared kernel from position `index` to every position along the axis."""
        return self._at(np.arange(self._count) - index)

    def convolve(self, values: Array) -> Array:
        """Returns `values` convolved with the squared kernel along the first axis."""
        result = np.empty(values.shape)
        for first in range(0, self._count, BLOCK):
            rows, start = result[first : first + BLOCK], first - self._radius
            near = values[max(start, 0) : first + BLOCK + self._radius]
            rows[:] = self._band[: len(rows), max(-start, 0) :][:, : len(near)] @ near
        return result

    def _at(self, offsets: Array) -> Array:
        km = np.abs(offsets) * self._cell_km
        return np.where(km <= CUTOFF_KM, np.exp(-((km / LENGTH_SCALE_KM) ** 2)), 0)
