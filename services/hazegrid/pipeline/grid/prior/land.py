"""What a place's points of interest and roads add to its air, as far as stations bear it out."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.cells import Cells

REACH_KM = 1.2  # over which a source spreads
LEAST_STATIONS = 8
RIDGES = (1, 3)  # times the number of stations; with less, their sites' accidents are learned
LEAST_GAIN = 0.02  # of the squared error at stations left out


class Land(BaseModel):
    """On the scale of square roots. Empty if no effect is borne out."""

    effects: Packed = np.zeros(0)  # by cell
    layers: Packed = np.zeros((0, 0))  # [station, layer]
    without: Packed = np.zeros((0, 0))  # [station, layer]: the weights, had it not existed

    @classmethod
    def of(cls, layers: Array, homes: Array, lasting: Array, weights: Array) -> Self:
        """`layers` is [cell, layer]. By station number: its cell, its lasting gap above the
        others' word (NaN if unknown), and the weights that they have in that word.
        """
        fitted = np.isfinite(lasting) & (homes >= 0)
        if fitted.sum() < LEAST_STATIONS:
            return cls()
        # A place unlike any station's is taken for the nearest that is like one.
        seen = layers[homes[fitted]]
        layers = layers.clip(seen.min(axis=0), seen.max(axis=0))
        layers = (layers - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-6)
        own = np.where(homes[:, None] >= 0, layers[homes], 0)
        x, y = (own - weights @ own)[fitted], lasting[fitted]
        whole, left_out = min(
            (_ridge(x, y, ridge * len(y)) for ridge in RIDGES),
            key=lambda fit: _misfit(x, y, fit[1]),
        )
        if _misfit(x, y, left_out) >= (1 - LEAST_GAIN) * (y @ y):
            return cls()
        without = np.tile(whole, (len(homes), 1))
        without[fitted] = left_out
        return cls(effects=(layers @ whole).astype(np.float16), layers=own, without=without)

    def at(self, cells: Array) -> Array:
        if not len(self.effects):
            return np.zeros(len(cells))
        return np.where(cells >= 0, self.effects[cells], 0).astype(float)

    def left_out(self, numbers: Array, cells: Array) -> Array:
        """Row i: the effect at each of these stations, as learned without station i."""
        effects, old = np.tile(self.at(cells), (len(numbers), 1)), numbers < len(self.layers)
        effects[np.ix_(old, old)] = self.without[numbers[old]] @ self.layers[numbers[old]].T
        return effects


def cells_at(km: Array, cells: Cells) -> Array:
    """-1 outside the grid."""
    column, row = (km // cells.cell_km).astype(int).T
    inside = (km >= 0).all(axis=1) & (column < cells.columns) & (row < cells.rows)
    return np.where(inside, row * cells.columns + column, -1)


def layers_of(amounts: list[Array], cells: Cells) -> Array:
    """[cell, layer], from an amount in each cell. It spreads, and more of it tells ever less."""
    from scipy.ndimage import gaussian_filter  # slow to import, and most regions have no layers

    maps = np.reshape(amounts, (-1, cells.rows, cells.columns)).astype(np.float32)
    spread = gaussian_filter(maps, REACH_KM / cells.cell_km, axes=(1, 2)) / cells.cell_km**2
    return np.asarray(np.log1p(spread).reshape(len(amounts), -1).T)


def _ridge(x: Array, y: Array, ridge: float) -> tuple[Array, Array]:
    """The weights; and a row of them for each station left out."""
    pulls = np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T).T
    whole = y @ pulls
    return whole, whole - pulls * ((y - x @ whole) / (1 - (pulls * x).sum(axis=1)))[:, None]


def _misfit(x: Array, y: Array, left_out: Array) -> float:
    return float(((y - (x * left_out).sum(axis=1)) ** 2).sum())
