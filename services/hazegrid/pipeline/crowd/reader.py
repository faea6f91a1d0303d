"""A ridge regression from a photo's change to the air's, and the say that its record earns."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.messages.photos import HeldOutRecord
from hazegrid.pipeline.crowd.comparison import CONDITIONS

FOLDS = 5
LEAST_PHOTOS = 20
LEAST_DAYS = 3
LEAST_CORRELATION = 0.15  # at the low end of its confidence interval
LEAST_ERROR = 0.1
RIDGE_SHARE, RIDGE_ROWS = 0.05, 15
USUAL_NOVELTY = 1.3  # most photos on record lie within this
MOST_LASTING = 0.9
OUTLYING = 4  # standard deviations, at which a feature is cut off


class Occasions(NamedTuple):
    """Of each photo."""

    days: Array
    hours: Array
    views: Array


class Ridge(BaseModel):
    spreads: Packed
    weights: Packed
    leverage: Packed  # a quadratic form whose mean over the fitted rows is 1

    @classmethod
    def fit(cls, change: Array, target: Array) -> Self:
        spreads = np.maximum(np.sqrt((change**2).mean(axis=0)), 1e-6)
        x = np.clip(change / spreads, -OUTLYING, OUTLYING)
        penalty = (RIDGE_SHARE * len(x) + RIDGE_ROWS) * np.eye(x.shape[1])
        inverse = np.linalg.inv(x.T @ x + penalty)
        leverage = inverse / max((x @ inverse * x).sum(axis=1).mean(), 1e-12)
        return cls(spreads=spreads, weights=inverse @ x.T @ target, leverage=leverage)

    def novelty(self, change: Array) -> float:
        x = change / self.spreads
        return float(np.sqrt(x @ self.leverage @ x))

    def guess(self, change: Array) -> Array:
        return np.asarray(np.clip(change / self.spreads, -OUTLYING, OUTLYING) @ self.weights)


class Reader(BaseModel):
    """Held out, guess = slope × the air's change + allowance · conditions + noise.

    Solving that for the air makes a photo an unbiased measurement, with a known error.
    """

    ridge: Ridge
    slope: float
    allowance: Packed
    error: float
    lasting: float  # the share of its variance that a view keeps through a day

    def read(self, change: Array) -> tuple[float, float]:
        """The air's change and its error, which grows for a photo unlike those on record."""
        guess = self.ridge.guess(change) - _conditions(change[None]) @ self.allowance
        widening = max(self.ridge.novelty(change) / USUAL_NOVELTY, 1)
        return float(guess[0] / self.slope), self.error * widening


def earn(
    change: Array, target: Array, occasions: Occasions, groups: Array | None
) -> tuple[Reader | None, HeldOutRecord]:
    """Each photo is scored by a fit that saw neither its day nor, if given, its group."""
    days = occasions.days
    guesses = _held_out(change, target, days, groups)
    scored = np.isfinite(guesses)
    photos, day_count = int(scored.sum()), len(np.unique(days[scored]))
    record = HeldOutRecord(photos=photos, days=day_count, correlation=None, error_factor=None)
    if photos < LEAST_PHOTOS or day_count < LEAST_DAYS:
        return None, record

    # Humidity and sun height foretell some of the air by themselves. That earns a photo nothing.
    conditions, both = _conditions(change[scored]), np.column_stack([guesses, target])[scored]
    explained = np.linalg.lstsq(conditions, both, rcond=None)[0]
    guess, air = (both - conditions @ explained).T
    if min(guess.std(), air.std()) < 1e-6:
        return None, record
    correlation = float(np.clip(np.corrcoef(guess, air)[0, 1], -0.999, 0.999))
    record.correlation = round(correlation, 3)

    # One day's photos share its weather, and one group's share its bias.
    blocks = [days[scored]] + ([] if groups is None else [groups[scored]])
    sure = min(_low_end(guess, air, each) for each in blocks)
    if sure < LEAST_CORRELATION:
        return None, record
    slope = float(guess @ air / (air @ air))
    cautious = (sure + correlation) / 2
    error = max(float(air.std() * np.sqrt(1 / cautious**2 - 1)), LEAST_ERROR)
    record.error_factor = round(float(np.exp(error)), 2)
    reader = Reader(
        ridge=Ridge.fit(change, target),
        slope=slope,
        allowance=explained[:, 0] - slope * explained[:, 1],
        error=error,
        lasting=_lasting(guess - slope * air, Occasions(*(each[scored] for each in occasions))),
    )
    return reader, record


def _low_end(x: Array, y: Array, blocks: Array) -> float:
    """Of the correlation's 90% interval, by a jackknife that leaves out one block at a time."""
    block = np.unique(blocks, return_inverse=True)[1]
    sums = np.array([np.bincount(block, each) for each in (x * y, x * x, y * y)])
    if (freedom := sums.shape[1] - 1) < 2:
        return 0.0
    whole = sums.sum(axis=1, keepdims=True)
    xy, xx, yy = np.hstack([whole, whole - sums])
    z = np.arctanh(np.clip(xy / np.sqrt(xx * yy + 1e-18), -0.999, 0.999))
    spread = np.sqrt(max(freedom * z[1:].var(), 1 / len(x)))
    student = 1.645 + 1.5 / freedom + 2 / freedom**2  # its 95th percentile, to within 1%
    return float(np.tanh(z[0] - student * spread))


def _lasting(errors: Array, occasions: Occasions) -> float:
    """The correlation between the errors of one view's photos, in different hours of a day."""

    def paired(values: Array, times: Array) -> float:
        keys = np.unique(np.column_stack([occasions.views, times]), axis=0, return_inverse=True)[1]
        return float((np.bincount(keys, values) ** 2).sum())

    ones = np.ones(len(errors))
    products = paired(errors, occasions.days) - paired(errors, occasions.hours)
    pairs = paired(ones, occasions.days) - paired(ones, occasions.hours)
    share = (products / errors.var() + MOST_LASTING * LEAST_PHOTOS) / (pairs + LEAST_PHOTOS)
    return float(np.clip(share, 0, MOST_LASTING))


def _held_out(change: Array, target: Array, days: Array, groups: Array | None) -> Array:
    guesses = np.full(len(target), np.nan)
    day_folds = _folds(days)
    group_folds = [None] if groups is None else _folds(groups)
    for in_days, in_groups in product(day_folds, group_folds):
        test = in_days if in_groups is None else in_days & in_groups
        train = ~in_days if in_groups is None else ~in_days & ~in_groups
        if test.any() and train.sum() >= LEAST_PHOTOS / 2:
            guesses[test] = Ridge.fit(change[train], target[train]).guess(change[test])
    return guesses


def _folds(keys: Array) -> list[Array]:
    """In runs: a day is much like the next, so holding out one alone would flatter the fit."""
    distinct, rank = np.unique(keys, return_inverse=True)
    fold = rank * FOLDS // max(len(distinct), 1)
    return [fold == number for number in range(FOLDS)]


def _conditions(change: Array) -> Array:
    return np.column_stack([change[:, -CONDITIONS:], np.ones(len(change))])
