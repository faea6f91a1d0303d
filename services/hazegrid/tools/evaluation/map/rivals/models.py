"""How a classifier is made to give the quantiles of a real target."""

import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import LEVELS, MEDIAN, interpolate_rows

MOST_CLASSES, LEAST_ROWS_A_CLASS = 15, 10
MOST_SPREADS = 5  # from a feature's mean


class Examples(NamedTuple):
    """In time order."""

    x: Array
    y: Array  # the log of the truth, less that of the interpolation
    hours: Array

    def only(self, rows: Array | slice) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def sample(self, most: int, seed: int) -> "Examples":
        return self.only(np.sort(np.random.default_rng(seed).permutation(len(self.y))[:most]))

    def during(self, hours: slice) -> "Examples":
        return self.only(slice(*np.searchsorted(self.hours, [hours.start, hours.stop])))


class Model(Protocol):
    def fit(self, examples: Examples) -> None: ...

    def quantiles(self, x: Array) -> Array:
        """[row, quantile], at `LEVELS`."""


class Scaler:
    """To a mean of 0 and a spread of 1. A gap becomes the mean, and a constant is dropped."""

    def __init__(self, x: Array) -> None:
        known = np.ma.masked_invalid(x.astype(float))
        self._mean, self._spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        self._kept = self._spread > 1e-6
        self._kept[0] |= not self._kept.any()

    def __call__(self, x: Array) -> Array:
        scaled = ((x - self._mean) / np.maximum(self._spread, 1e-6))[:, self._kept]
        return np.asarray(np.nan_to_num(scaled).clip(-MOST_SPREADS, MOST_SPREADS))


class Bins:
    """Ordered classes that hold equal shares of a target."""

    def __init__(self, y: Array) -> None:
        self.count = int(np.clip(len(y) // LEAST_ROWS_A_CLASS, 2, MOST_CLASSES))
        self._edges = np.quantile(y, np.linspace(0, 1, self.count + 1))
        # Within a class, the target is taken to lie as it did in training.
        self._ranks = np.linspace(LEVELS[0], LEVELS[-1], 200)
        self._values = np.quantile(y, self._ranks)

    def of(self, y: Array) -> Array:
        return np.searchsorted(self._edges[1:-1], y)

    def quantiles(self, shares: Array) -> Array:
        below = np.pad((shares + 1e-6).cumsum(axis=1), ((0, 0), (1, 0)))
        ranks = interpolate_rows(LEVELS, below / below[:, -1:], np.linspace(0, 1, self.count + 1))
        return np.asarray(np.interp(ranks, self._ranks, self._values))


class Classifier:
    """Takes anything with scikit-learn's `fit`, `predict_proba` and `classes_`."""

    def __init__(self, estimator: Any, decimals: int = 6) -> None:
        self._estimator, self._decimals = estimator, decimals

    def fit(self, examples: Examples) -> None:
        self._scaler, self._bins = Scaler(examples.x), Bins(examples.y)
        classes = self._bins.of(examples.y)
        self._trained = np.ptp(classes) > 0 and np.ptp(self._scaled(examples.x), axis=0).any()
        if self._trained:
            with warnings.catch_warnings(action="ignore"):  # that its rounds ran out
                self._estimator.fit(self._scaled(examples.x), classes)

    def quantiles(self, x: Array) -> Array:
        shares = np.zeros((len(x), self._bins.count))
        if self._trained:
            shares[:, self._estimator.classes_] = self._estimator.predict_proba(self._scaled(x))
        return self._bins.quantiles(shares)

    def _scaled(self, x: Array) -> Array:
        return self._scaler(x).round(self._decimals)


def band_of(errors: Array) -> Array:
    """What a method that gives one number is lent, so that it has a chance for each level."""
    quantiles = np.quantile(errors, LEVELS)
    return np.asarray(quantiles - quantiles[MEDIAN])
