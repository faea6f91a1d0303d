"""A distribution on the log scale, held as its quantiles: one row for each place."""

from statistics import NormalDist

import numpy as np

from hazegrid.domain.arrays import Array

_LOWER_HALF = np.array([0.002, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4])
LEVELS = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]])
LOW, MEDIAN, HIGH = 2, 7, 12
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

# What phones may do to a median, whatever they send.
MOST_SHIFT = np.log(2)
MOST_SPREADS = 1.5


def spread_of(quantiles: Array) -> Array:
    """That of the normal distribution with the same 90% interval."""
    return np.asarray((quantiles[:, HIGH] - quantiles[:, LOW]) / (NORMAL[HIGH] - NORMAL[LOW]))


def most_shift(quantiles: Array) -> Array:
    return np.asarray(np.minimum(MOST_SPREADS * spread_of(quantiles), MOST_SHIFT))


def shift_by(gap: Array, precision: Array, around: Array) -> Array:
    """How far a measurement moves the median, by Bayes' rule. Both are about that median.

    The tails are heavy, so a small gap moves it less than a normal's would, and a large one more.
    """
    middles = (around[:, 1:] + around[:, :-1]) / 2
    misfit = precision[:, None] * (middles - gap[:, None]) ** 2 / 2
    masses = np.diff(LEVELS) * np.exp(misfit.min(axis=1, keepdims=True) - misfit) + 1e-12
    below = np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0))) / masses.sum(axis=1, keepdims=True)
    limit = most_shift(around) * (precision > 0)
    return np.asarray(interpolate_rows(np.array([0.5]), below, around)[:, 0].clip(-limit, limit))


def interpolate_rows(x: Array, known_x: Array, known_y: Array) -> Array:
    """`np.interp` on each row. Any argument may be a single row, which all share."""
    known_x, known_y = np.broadcast_arrays(known_x, known_y)
    x = np.clip(x, known_x[:, :1], known_x[:, -1:])
    # Laid end to end, the rows make one rising curve. All values here lie well within ±32.
    apart = 64.0 * np.arange(len(x))[:, None]
    return np.asarray(np.interp(x + apart, (known_x + apart).ravel(), known_y.ravel()))
