"""The forest's classes: ordered bins of log((pm25 + 10) / (prior + 10))."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import interpolate_rows

_ABOVE_ZERO = np.array([0.04, 0.09, 0.15, 0.23, 0.35, 0.55, 0.9, 1.8])
EDGES = np.concatenate([-_ABOVE_ZERO[::-1], [0], _ABOVE_ZERO])
CLASSES = len(EDGES) - 1
FLOOR = 2e-4  # no class is ever ruled out


def class_of(residuals: Array) -> Array:
    return np.searchsorted(EDGES[1:-1], residuals).astype(np.uint8)


def quantiles(shares: Array, levels: Array) -> Array:
    """Each row's residual at each level, taking each class as evenly spread."""
    return interpolate_rows(levels, _cumulative(shares), EDGES)


def ranks(shares: Array, residuals: Array) -> Array:
    """Where each true residual fell in its predicted distribution, from 0 to 1."""
    return interpolate_rows(residuals[:, None], EDGES, _cumulative(shares))[:, 0]


def _cumulative(shares: Array) -> Array:
    cumulative = np.zeros((len(shares), CLASSES + 1))
    cumulative[:, 1:] = (shares + FLOOR).cumsum(axis=1)
    return np.asarray(cumulative / cumulative[:, -1:])
