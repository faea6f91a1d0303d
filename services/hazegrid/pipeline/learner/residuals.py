"""The forest's classes, which are ordered bins of the residual log((pm25 + 10) / (prior + 10)).

`shares` are the forest's class probabilities, as an array of [row, class].
"""

import numpy as np

from hazegrid.compiled import compiled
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
    found = np.full((len(levels), len(shares)), EDGES[0], np.float32)
    widths, cumulative = np.diff(EDGES).astype(np.float32), _cumulative(shares)
    _add_class_widths(found, levels.astype(np.float32), cumulative, widths)
    return found.T


def ranks(shares: Array, residuals: Array) -> Array:
    """Returns where each row's true residual lies in its predicted distribution, from 0 to 1."""
    return interpolate_rows(residuals[:, None], EDGES, _cumulative(shares).T)[:, 0]


def _cumulative(shares: Array) -> Array:
    """Returns the probability below each of `EDGES`, as [edge, row]."""
    cumulative = np.tri(CLASSES + 1, CLASSES, -1, np.float32) @ (
        shares.T.astype(np.float32) + FLOOR
    )
    return np.asarray(cumulative / cumulative[-1])


@compiled
def _add_class_widths(found: Array, levels: Array, cumulative: Array, widths: Array) -> None:
    """Adds to each [level, row] quantile the part of every class's width that lies below it."""
    zero, one, per_share = np.float32(0), np.float32(1), np.empty(found.shape[1], np.float32)
    for k in range(len(widths)):
        below, width = cumulative[k], widths[k]
        for row in range(len(below)):
            per_share[row] = one / (cumulative[k + 1, row] - below[row])
        for number in range(len(levels)):
            level, totals = levels[number], found[number]
            for row in range(len(below)):
                totals[row] += width * min(max((level - below[row]) * per_share[row], zero), one)
