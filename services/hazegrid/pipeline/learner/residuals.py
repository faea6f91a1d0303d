"""The forest's classes, which are ordered bins of the residual log((pm25 + 10) / (prior + 10)).

`shares` are the forest's class probabilities, as an array of [row, class].
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import interpolate_rows

_ABOVE_ZERO = np.array([0.04, 0.09, 0.15, 0.23, 0.35, 0.55, 0.9, 1.8])
EDGES = np.concatenate([-_ABOVE_ZERO[::-1], [0], _ABOVE_ZERO])
CLASSES = len(EDGES) - 1
FLOOR = 2e-4  # added to each class's probability, so that none is ever ruled out


def class_of(residuals: Array) -> Array:
    """Returns each residual's class. The two outer classes also take all values beyond them."""
    return np.searchsorted(EDGES[1:-1], residuals).astype(np.uint8)


def quantiles(shares: Array, levels: Array) -> Array:
    """Returns residuals as [row, level], taking the density to be uniform within each class."""
    return interpolate_rows(levels, _cumulative(shares), EDGES)


def ranks(shares: Array, residuals: Array) -> Array:
    """Returns where each row's true residual lies in its predicted distribution, from 0 to 1."""
    return interpolate_rows(residuals[:, None], EDGES, _cumulative(shares))[:, 0]


def _cumulative(shares: Array) -> Array:
    cumulative = np.zeros((len(shares), CLASSES + 1))
    cumulative[:, 1:] = (shares + FLOOR).cumsum(axis=1)
    return np.asarray(cumulative / cumulative[:, -1:])
