"""Predictive distributions of log PM2.5, each held as its quantiles at `LEVELS`.

An array of quantiles has the shape [place, level]. A map's are in single precision, and are laid
out level by level (Fortran order), so that NumPy runs along many places at a time.
"""

from statistics import NormalDist

import numpy as np

from hazegrid.domain.arrays import Array

_LOWER_HALF = np.array([0.002, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4])
LEVELS = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]])
LOW, MEDIAN, HIGH = 2, 7, 12  # the columns of the 5%, 50% and 95% quantiles
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# The probability that each quantile stands for, when they are averaged to give the mean.
MEAN_WEIGHTS = np.diff([0, *(LEVELS[1:] + LEVELS[:-1]) / 2, 1]).astype(np.float32)
Z_95 = float(NORMAL_QUANTILES[HIGH])  # 90% of normal errors are within this many deviations
# The width of a normal distribution's 90% interval, in standard deviations.
INTERVAL_STDS = float(NORMAL_QUANTILES[HIGH] - NORMAL_QUANTILES[LOW])

# Photos and reports move a median by at most `MAX_SHIFT` on the log scale, and by at most
# `MAX_SPREADS` standard deviations.
MAX_SHIFT = float(np.log(2))
MAX_SPREADS = 1.5
USUAL_GAP = 2.0  # in standard deviations, between an estimate and a measurement that agree


def scaled_quantiles(spreads: Array, unit_quantiles: Array) -> Array:
    """Returns [place, level]: the quantiles of one distribution, times each place's spread."""
    return np.outer(unit_quantiles.astype(np.float32), spreads.astype(np.float32)).T


def equivalent_std(quantiles: Array) -> Array:
    """Returns the standard deviation of a normal whose 90% interval is as wide as each row's."""
    return np.asarray((quantiles[:, HIGH] - quantiles[:, LOW]) / INTERVAL_STDS)


def max_shift(quantiles: Array) -> Array:
    """Returns how far photos and reports may move each row's median, on the log scale."""
    return np.asarray(np.minimum(MAX_SPREADS * equivalent_std(quantiles), MAX_SHIFT))


def median_shift(gap: Array, precision: Array, around: Array) -> Array:
    """Returns how far a measurement with normal error moves each median, by Bayes' rule.

    `gap` [place] is the measurement minus the median, and `precision` [place] is 1 over its
    variance. `around` [place, level] is the prior's quantiles minus the median. The result is
    limited to `max_shift`.

    The prior's tails are heavy. So a small gap moves the median less than it would move a normal
    prior's, and a large gap moves it more.
    """
    middles = (around[:, 1:] + around[:, :-1]) / 2
    misfit = precision[:, None] * (middles - gap[:, None]) ** 2 / 2
    masses = np.diff(LEVELS) * np.exp(misfit.min(axis=1, keepdims=True) - misfit) + 1e-12
    below = np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0))) / masses.sum(axis=1, keepdims=True)
    limit = max_shift(around) * (precision > 0)
    return np.asarray(interpolate_rows(np.array([0.5]), below, around)[:, 0].clip(-limit, limit))


def surprise(gap: Array, variance: Array) -> Array:
    """Returns by what factor each gap exceeds the largest usual one for its variance, or else 1."""
    return np.asarray(np.maximum(np.abs(gap) / np.sqrt(variance) / USUAL_GAP, 1))


def narrowing(gain: Array, shift: Array, full_shift: Array) -> Array:
    """Returns the factor by which a measurement narrows each spread.

    `gain` is the share of the variance that it would explain, if it moved the median by all of
    `full_shift`. A `shift` that was cut short explains less.

    >>> narrowing(np.array([0.75] * 3), np.array([0.0, 0.2, 0.4]), np.array([0.4] * 3)).round(2)
    array([1.  , 0.66, 0.5 ])
    """
    taken = np.divide(shift, full_shift, np.ones(len(shift)), where=full_shift != 0).clip(0, 1)
    return np.asarray(np.sqrt(1 - gain * taken * (2 - taken)))


def interpolate_rows(x: Array, known_x: Array, known_y: Array) -> Array:
    """Applies `np.interp` to each row.

    `x`, and one of `known_x` and `known_y`, may each be a single row that all rows share.
    """
    known_x, known_y = np.broadcast_arrays(known_x, known_y)
    if not len(known_x):
        return np.zeros((0, x.shape[-1]))
    x = np.clip(x, known_x[:, :1], known_x[:, -1:])
    # Offsetting each row joins them into one rising curve, as all values lie well within ±32.
    apart = 64.0 * np.arange(len(x))[:, None]
    return np.asarray(np.interp(x + apart, (known_x + apart).ravel(), known_y.ravel()))
