"""Defines what a rival learner is, and trains and tests one in time order."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import LEVELS, MEDIAN, interpolate_rows

MAX_CLASSES, MIN_ROWS_A_CLASS = 15, 10
MAX_Z_SCORE = 5  # features are clipped at this many standard deviations
MIN_SPREAD = 1e-6  # a feature that varies less counts as constant
REFIT_HOURS = 7 * 24
MEMORY_HOURS = 60 * 24
MIN_ROWS = 30
MAX_ROWS_AN_HOUR = 40  # for an online learner, which takes milliseconds for each row


class Examples(NamedTuple):
    """Training rows in time order: features as [row, feature], targets, and hour indices."""

    x: Array
    y: Array  # the reading minus a baseline (usually kriging), both on the log scale
    hours: Array

    def only(self, rows: Array | slice) -> "Examples":
        return Examples(*(column[rows] for column in self))

    def sample(self, limit: int, seed: int) -> "Examples":
        """Returns at most `limit` rows, chosen at random and kept in time order."""
        return self.only(np.sort(np.random.default_rng(seed).permutation(len(self.y))[:limit]))

    def during(self, hours: slice) -> "Examples":
        return self.only(slice(*np.searchsorted(self.hours, [hours.start, hours.stop])))


class QuantileModel(Protocol):
    """A learner that predicts the distribution of the target."""

    def fit(self, examples: Examples) -> None:
        """Trains the model from scratch. The features may hold NaN."""

    def quantiles(self, x: Array) -> Array:
        """Returns the target's quantiles at `LEVELS` for each row of `x`, as [row, quantile]."""


class Scaler:
    """Standardises features, and clips them at `MAX_Z_SCORE` standard deviations.

    A missing value becomes the mean, and a constant feature is dropped.
    """

    def __init__(self, x: Array) -> None:
        known = np.ma.masked_invalid(x.astype(float))
        self._mean, self._spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        self._kept = self._spread > MIN_SPREAD
        self._kept[0] |= not self._kept.any()

    def __call__(self, x: Array) -> Array:
        scaled = ((x - self._mean) / np.maximum(self._spread, MIN_SPREAD))[:, self._kept]
        return np.asarray(np.nan_to_num(scaled).clip(-MAX_Z_SCORE, MAX_Z_SCORE))


class Bins:
    """Divides a continuous target into ordered classes, at its evenly spaced quantiles."""

    def __init__(self, y: Array) -> None:
        self.count = int(np.clip(len(y) // MIN_ROWS_A_CLASS, 2, MAX_CLASSES))
        self._edges = np.quantile(y, np.linspace(0, 1, self.count + 1))
        # Within a class, the target is assumed to be distributed as it was in training.
        self._ranks = np.linspace(LEVELS[0], LEVELS[-1], 200)
        self._values = np.quantile(y, self._ranks)

    def of(self, y: Array) -> Array:
        return np.searchsorted(self._edges[1:-1], y)

    def quantiles(self, shares: Array) -> Array:
        """Converts class probabilities, as [row, class], to the target's quantiles at `LEVELS`."""
        below = np.pad((shares + 1e-6).cumsum(axis=1), ((0, 0), (1, 0)))
        ranks = interpolate_rows(LEVELS, below / below[:, -1:], np.linspace(0, 1, self.count + 1))
        return np.asarray(np.interp(ranks, self._ranks, self._values))


class Classifier:
    """Adapts a classifier with `predict_proba` to be a `QuantileModel`, by binning the target."""

    def __init__(self, estimator: Any, decimals: int = 6) -> None:
        self._estimator, self._decimals = estimator, decimals

    def fit(self, examples: Examples) -> None:
        self._scaler, self._bins = Scaler(examples.x), Bins(examples.y)
        classes = self._bins.of(examples.y)
        self._trained = np.ptp(classes) > 0 and np.ptp(self._scaled(examples.x), axis=0).any()
        if self._trained:
            with warnings.catch_warnings(action="ignore"):  # it may warn that it did not converge
                self._estimator.fit(self._scaled(examples.x), classes)

    def quantiles(self, x: Array) -> Array:
        shares = np.zeros((len(x), self._bins.count))
        if self._trained:
            shares[:, self._estimator.classes_] = self._estimator.predict_proba(self._scaled(x))
        return self._bins.quantiles(shares)

    def _scaled(self, x: Array) -> Array:
        return self._scaler(x).round(self._decimals)


def error_quantiles(errors: Array) -> Array:
    """Returns the quantiles of `errors` at `LEVELS`, minus their median.

    Adding them to a method's single value gives a distribution, and so a probability for each
    level.
    """
    quantiles = np.quantile(errors, LEVELS)
    return np.asarray(quantiles - quantiles[MEDIAN])


@runtime_checkable
class OnlineModel(Protocol):
    """A model that can go on learning after `fit`."""

    def learn(self, examples: Examples) -> None:
        """Updates the model with newer examples."""


class Rival(NamedTuple):
    """A rival learner: its name and description in the report, and a function that makes one."""

    name: str
    method: str
    max_rows: int  # with more rows than this, it trains on a random sample
    model: Callable[[], QuantileModel]

    def fitted(self, examples: Examples) -> QuantileModel:
        (model := self.model()).fit(examples.sample(self.max_rows, seed=0))
        return model


def refit_periods(first: int, hours: Array) -> Iterator[tuple[slice, Array]]:
    """Yields, for each refit of a model, the hours to train on and a mask of `hours` to predict.

    The first refit is at hour index `first`. Each trains only on hours before those it predicts.
    """
    start = first
    while start <= hours.max(initial=-1):
        stop = start + min(max(start, 24), REFIT_HOURS)  # refit sooner if the data has doubled
        if (due := (hours >= start) & (hours < stop)).any():
            yield slice(max(start - MEMORY_HOURS, 0), start), due
        start = stop


def walk_forward(
    rival: Rival, examples: Examples, x: Array, hours: Array, first: int, online: bool = True
) -> Array:
    """Predicts the rows of `x` in time order, and returns [row, quantile].

    `hours` gives each row's hour index. A row is NaN while there are too few examples. From hour
    index `first` on, the model is refitted periodically on earlier hours. If `online` is true, an
    `OnlineModel` is instead fitted once, and then learns from examples up to and including the hour
    that it is about to predict.
    """
    quantiles = np.full((len(x), len(LEVELS)), np.nan)
    for past, due in refit_periods(first, hours):
        if len((known := examples.during(past)).y) < MIN_ROWS:
            continue
        model = rival.fitted(known)
        if not (online and isinstance(model, OnlineModel)):
            quantiles[due] = model.quantiles(x[due])
            continue
        # Like the map, an online model learns an hour's visible readings before it predicts.
        learned = past.stop
        for hour in np.unique(hours[hours >= learned]).tolist():
            limit = MAX_ROWS_AN_HOUR * (hour + 1 - learned)
            model.learn(examples.during(slice(learned, learned := hour + 1)).sample(limit, hour))
            quantiles[hours == hour] = model.quantiles(x[hours == hour])
        break
    return quantiles
