"""Statistics of arrays with NaN for gaps. NumPy's own warn, and are slow on small ones."""

import numpy as np

from hazegrid.domain.arrays import Array


def mean_of(values: Array, weights: Array | float = 1.0, doubt: float = 0.0) -> Array:
    """Down the first axis, drawn towards 0 by `doubt`'s worth of weight."""
    present = np.isfinite(values)
    total = (np.where(present, values, 0) * weights).sum(axis=0)
    return np.asarray(total / ((present * weights).sum(axis=0) + doubt + 1e-12))


def median_of(values: Array) -> Array:
    """Along the last axis; NaN where all are."""
    ordered, count = np.sort(values), np.isfinite(values).sum(axis=-1, keepdims=True)
    middle = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
    return np.asarray(np.take_along_axis(ordered, middle, -1).mean(axis=-1))


def latest_of(values: Array) -> Array:
    """The last known value in each column."""
    rows = len(values) - 1 - np.isfinite(values[::-1]).argmax(axis=0)
    return np.asarray(values[rows, np.arange(values.shape[1])])


def fading(hours: int, memory: float) -> Array:
    """A column of weights for a table whose last row is the newest."""
    return np.exp(np.arange(1 - hours, 1) / memory)[:, None]
