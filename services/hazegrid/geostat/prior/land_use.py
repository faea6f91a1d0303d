"""A land-use regression: the lasting effect of nearby points of interest and roads on a cell's air.

For the method, see Hoek et al. (2008, Atmospheric Environment 42). Here it is a ridge regression of
the stations' mean kriging residuals, and it is used only if it lowers the leave-one-out error.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.cells import Cells

SPREAD_KM = 1.2  # the standard deviation of the Gaussian over which a source is spread
MIN_STATIONS = 8
RIDGES = (1, 3)  # penalties to try, per station; smaller ones fit the accidents of single sites
MIN_IMPROVEMENT = 0.02  # as a share of the squared leave-one-out error


class LandUseRegression(BaseModel):
    """The fitted effect of land use on each cell, in square roots of µg/m³.

    The default instance is empty, and has an effect of 0 everywhere.
    """

    effects: Packed = np.zeros(0)  # [cell]
    predictors: Packed = np.zeros((0, 0))  # [station, layer], standardised
    left_out_coefficients: Packed = np.zeros((0, 0))  # [station, layer], fitted without the station

    @classmethod
    def fit(
        cls, layers: Array, cells: Array, residuals: Array, kriged: Callable[[Array], Array]
    ) -> Self:
        """Fits the regression to the [cell, layer] predictors that `land_use_layers` gives.

        `cells` and `residuals` are by station number: the station's cell or -1, and its mean
        leave-one-out residual or NaN. `kriged` must give the same kind of leave-one-out estimates
        for the columns of a [station, layer] table.
        """
        fitted = np.isfinite(residuals) & (cells >= 0)
        if fitted.sum() < MIN_STATIONS:
            return cls()
        # Predictors are clipped to the stations' range, so that the fit is never extrapolated.
        seen = layers[cells[fitted]]
        layers = layers.clip(seen.min(axis=0), seen.max(axis=0))
        layers = (layers - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-6)
        own = np.where(cells[:, None] >= 0, layers[cells], 0)
        x, y = (own - kriged(own))[fitted], residuals[fitted]
        fits = (_ridge(x, y, penalty * len(y)) for penalty in RIDGES)
        error, coefficients, left_out = min(fits, key=lambda fit: fit[0])
        if error >= (1 - MIN_IMPROVEMENT) * (y @ y):
            return cls()
        by_station = np.tile(coefficients, (len(cells), 1))
        by_station[fitted] = left_out
        effects = (layers @ coefficients).astype(np.float16)
        return cls(effects=effects, predictors=own, left_out_coefficients=by_station)

    def at(self, cells: Array) -> Array:
        """Returns the effect in each of these cells. Cell -1, which is outside the grid, has 0."""
        if not len(self.effects):
            return np.zeros(cells.shape)
        return np.where(cells >= 0, self.effects[cells], 0).astype(float)

    def left_out(self, numbers: Array, cells: Array, without: Array) -> Array:
        """Returns [patch, station, place]: the effects at stations, for leave-one-out estimates.

        `numbers` and `cells` are the stations', as [patch, station]. For each place, the regression
        is the one that was fitted without the station whose number is in `without`.
        """
        effects, count = self.at(cells)[..., None], len(self.predictors)
        if not count:
            return effects
        coefficients = self.left_out_coefficients.take(without, axis=0, mode="clip")
        refitted = self.predictors.take(numbers, axis=0, mode="clip") @ coefficients.mT
        # Any other station was added after the fit.
        return np.where(
            (numbers[..., None] < count) & (without[:, None] < count), refitted, effects
        )


def cells_at(km: Array, cells: Cells) -> Array:
    """Returns the number of the cell that holds each position, or -1 outside the grid."""
    column, row = np.floor(np.moveaxis(km, -1, 0) / cells.cell_km).astype(int)
    inside = (column >= 0) & (column < cells.columns) & (row >= 0) & (row < cells.rows)
    return np.where(inside, row * cells.columns + column, -1)


def land_use_layers(amounts: list[Array], cells: Cells) -> Array:
    """Turns amounts by cell, such as counts of factories, into [cell, layer] predictors.

    Each predictor is the log of one plus the smoothed amount per km².
    """
    from scipy.ndimage import gaussian_filter  # slow to import, and most regions have no layers

    maps = np.reshape(amounts, (-1, cells.rows, cells.columns)).astype(np.float32)
    density = gaussian_filter(maps, SPREAD_KM / cells.cell_km, axes=(1, 2)) / cells.cell_km**2
    return np.asarray(np.log1p(density).reshape(len(amounts), -1).T)


def _ridge(x: Array, y: Array, penalty: float) -> tuple[float, Array, Array]:
    """Fits a ridge regression, and leaves each row out in turn by the hat matrix's shortcut.

    Returns the squared leave-one-out error, the coefficients, and those without each row.
    """
    influence = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T).T
    whole = y @ influence
    left_out = whole - influence * ((y - x @ whole) / (1 - (influence * x).sum(axis=1)))[:, None]
    return float(((y - (x * left_out).sum(axis=1)) ** 2).sum()), whole, left_out
