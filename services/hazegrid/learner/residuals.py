"""The forest's classes: ordered bins of log((pm25 + 10) / (prior + 10))."""

import numpy as np

from hazegrid.domain.arrays import Array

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


def interpolate_rows(x: Array, known_x: Array, known_y: Array) -> Array:
    """`np.interp` on each row. Any argument may be a single row, which all share."""
    known_x, known_y = np.broadcast_arrays(known_x, known_y)
    x = np.clip(x, known_x[:, :1], known_x[:, -1:])
    # Laid end to end, the rows make one rising curve. All values here lie well within ±32.
    apart = 64.0 * np.arange(len(x))[:, None]
    return np.asarray(np.interp(x + apart, (known_x + apart).ravel(), known_y.ravel()))


def _cumulative(shares: Array) -> Array:
    cumulative = np.zeros((len(shares), CLASSES + 1))
    cumulative[:, 1:] = (shares + FLOOR).cumsum(axis=1)
    return np.asarray(cumulative / cumulative[:, -1:])
