"""Fits and validates a ridge regression that predicts PM2.5 from a photo's features.

Both sides are anomalies: differences from the mean of comparable photos (see `anomalies`).

A regression is only returned for use if cross-validation shows that it follows the stations.
"""

from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.photo.anomalies import CONDITIONS
from hazegrid.photo.table import PhotoTable

FOLDS = 5
MIN_PHOTOS, MIN_DAYS = 20, 3  # of held-out photos, to validate a regression
MIN_CORRELATION, MAX_CORRELATION = 0.15, 0.999  # the first applies to the lower confidence limit
MIN_ERROR = 0.1  # on the log scale
PENALTY_PER_ROW, BASE_PENALTY = 0.05, 15
USUAL_NOVELTY = 1.3  # most training photos have a lower novelty than this
MAX_LASTING = 0.9  # also the share that is assumed until there are pairs of photos to measure it
CLIP = 4  # standard deviations, at which a feature is cut off


class Ridge(BaseModel):
    """A ridge regression with no intercept, on features that are standardised and clipped."""

    scales: Packed  # [feature]: the root mean square of the training values
    weights: Packed  # [feature]
    leverage: Packed  # [feature, feature]: a quadratic form whose mean over the training rows is 1

    @classmethod
    def fit(cls, anomalies: Array, target: Array) -> Self:
        """Fits `target` [photo] to `anomalies` [photo, feature]."""
        x, scales = _standardised(anomalies)
        inverse = np.linalg.inv(_penalised(gram := x.T @ x, len(x)))
        leverage = inverse / max((inverse * gram).sum() / len(x), 1e-12)
        return cls(scales=scales, weights=inverse @ (target @ x), leverage=leverage)

    def novelty(self, anomaly: Array) -> float:
        """Measures how unlike the training photos one photo is. A typical one scores about 1."""
        x = anomaly / self.scales
        return float(np.sqrt(x @ self.leverage @ x))

    def predict(self, anomalies: Array) -> Array:
        """Predicts the target for one photo's anomaly [feature], or for many [photo, feature]."""
        return np.asarray(np.clip(anomalies / self.scales, -CLIP, CLIP) @ self.weights)


class PhotoRegression(BaseModel):
    """A ridge regression that is calibrated to give an unbiased measurement with a known error.

    On held-out photos, prediction = slope × true anomaly + condition_weights · conditions + noise.
    `measure` solves that equation for the true anomaly, which undoes the ridge's shrinkage.
    """

    ridge: Ridge
    slope: float
    condition_weights: Packed  # for the sun's height in two forms, the humidity, and a constant
    error: float  # one standard error, on the log scale
    lasting: float  # the share of the error's variance that a view's photos of one day share

    def measure(self, anomaly: Array) -> tuple[float, float]:
        """Returns the log concentration's anomaly for one photo, and its standard error.

        The error is widened for a photo that is unlike the training photos.
        """
        (expected,) = _conditions(anomaly[None]) @ self.condition_weights
        widening = max(self.ridge.novelty(anomaly) / USUAL_NOVELTY, 1)
        return float((self.ridge.predict(anomaly) - expected) / self.slope), self.error * widening


class Validation(NamedTuple):
    """How well a regression predicted photos that it was not fitted to."""

    photos: int
    days: int
    correlation: float | None = None  # with the stations, once sun and humidity are allowed for
    error_factor: float | None = None  # exp(standard error); None if the validation failed


def fit_validated(
    anomalies: Array, target: Array, photos: PhotoTable, groups: Array | None
) -> tuple[PhotoRegression | None, Validation]:
    """Cross-validates a regression of `target` on `anomalies`, and fits it if it passes.

    All arguments have a row for each photo. Each photo is predicted by a fit that saw neither its
    day nor, if `groups` is given, its group (such as its view or its device). Returns the
    regression, or None if it failed, and its validation scores.
    """
    predictions = _cross_predict(anomalies, target, photos.day, groups)
    photos = photos.only(scored := np.isfinite(predictions))
    score = Validation(len(photos), len(np.unique(photos.day)))
    if score.photos < MIN_PHOTOS or score.days < MIN_DAYS:
        return None, score

    # Humidity and the sun's height predict some PM2.5 without any photo, so remove their effect.
    conditions = _conditions(anomalies[scored])
    both = np.column_stack([predictions, target])[scored]
    effects = np.linalg.lstsq(conditions, both, rcond=None)[0]
    predicted, truth = (both - conditions @ effects).T
    if min(predicted.std(), truth.std()) < 1e-6:
        return None, score
    correlation = float(np.corrcoef(predicted, truth)[0, 1].clip(-MAX_CORRELATION, MAX_CORRELATION))
    score = score._replace(correlation=round(correlation, 3))

    # Photos are not independent: those of a day share its weather, and those of a group its bias.
    blocks = [photos.day] + ([] if groups is None else [groups[scored]])
    if (lower := min(_lower_limit(predicted, truth, each) for each in blocks)) < MIN_CORRELATION:
        return None, score
    slope, cautious = float(predicted @ truth / (truth @ truth)), (lower + correlation) / 2
    regression = PhotoRegression(
        ridge=Ridge.fit(anomalies, target),
        slope=slope,
        condition_weights=effects[:, 0] - slope * effects[:, 1],
        error=max(float(truth.std() * np.sqrt(1 / cautious**2 - 1)), MIN_ERROR),
        lasting=_lasting_share(predicted - slope * truth, photos),
    )
    return regression, score._replace(error_factor=round(float(np.exp(regression.error)), 2))


def _lower_limit(x: Array, y: Array, blocks: Array) -> float:
    """Returns the lower end of a 90% confidence interval for the correlation of x and y.

    The interval comes from a jackknife on Fisher's z that leaves out one block at a time.
    """
    block = np.unique(blocks, return_inverse=True)[1]
    sums = np.array([np.bincount(block, each) for each in (x * y, x * x, y * y)])
    if (freedom := sums.shape[1] - 1) < 2:
        return 0.0
    whole = sums.sum(axis=1, keepdims=True)
    xy, xx, yy = np.hstack([whole, whole - sums])
    z = np.arctanh(np.clip(xy / np.sqrt(xx * yy + 1e-18), -MAX_CORRELATION, MAX_CORRELATION))
    error = np.sqrt(max(freedom * z[1:].var(), 1 / len(x)))
    t_95 = 1.645 + 1.5 / freedom + 2 / freedom**2  # Student's 95th percentile, to within 1%
    return float(np.tanh(z[0] - t_95 * error))


def _lasting_share(errors: Array, photos: PhotoTable) -> float:
    """Estimates the correlation between the errors of one view's photos in two hours of a day."""

    def pair_sum(values: Array, times: Array) -> float:
        keys = np.unique(photos.view * (times.max() + 1) + times, return_inverse=True)[1]
        return float((np.bincount(keys, values) ** 2).sum())

    ones = np.ones(len(errors))
    products, pairs = (pair_sum(v, photos.day) - pair_sum(v, photos.hour) for v in (errors, ones))
    share = (products / errors.var() + MAX_LASTING * MIN_PHOTOS) / (pairs + MIN_PHOTOS)
    return float(np.clip(share, 0, MAX_LASTING))


def _cross_predict(anomalies: Array, target: Array, days: Array, groups: Array | None) -> Array:
    """Predicts each photo's target from a fit that excludes its fold of days and of groups.

    The prediction is NaN where too few photos remain to fit.
    """
    predictions = np.full(len(target), np.nan)
    if not len(target):
        return predictions
    x, _ = _standardised(anomalies)
    by_day, by_group = _folds(days), _folds(days if groups is None else groups)
    pairs = np.argwhere(np.histogram2d(by_day, by_group, np.arange(FOLDS + 1))[0])
    members = [np.flatnonzero((by_day == day) & (by_group == group)) for day, group in pairs]
    # A fit needs only sums over its rows, so each pair of folds is summed once for all the fits.
    grams = np.array([x[rows].T @ x[rows] for rows in members])
    moments = np.array([target[rows] @ x[rows] for rows in members])
    counts = np.array([*map(len, members)])
    for pair, rows in zip(pairs, members, strict=True):
        if (count := counts @ (train := (pairs != pair).all(axis=1))) >= MIN_PHOTOS / 2:
            gram = _penalised(np.tensordot(train, grams, 1), count)
            predictions[rows] = x[rows] @ np.linalg.solve(gram, train @ moments)
    return predictions


def _standardised(anomalies: Array) -> tuple[Array, Array]:
    """Divides each feature by its root mean square, and clips it. Also returns those divisors."""
    scales = np.maximum(np.sqrt((anomalies**2).mean(axis=0)), 1e-6)
    return np.clip(anomalies / scales, -CLIP, CLIP), scales


def _penalised(gram: Array, rows: int) -> Array:
    return np.asarray(gram + (PENALTY_PER_ROW * rows + BASE_PENALTY) * np.eye(len(gram)))


def _folds(keys: Array) -> Array:
    """Returns the fold of each key. A fold is a run of consecutive keys.

    One day is much like the next, so holding out scattered days would understate the error.
    """
    distinct, rank = np.unique(keys, return_inverse=True)
    return np.asarray(rank * FOLDS // len(distinct))


def _conditions(anomalies: Array) -> Array:
    """Returns the columns for the sun and the humidity, followed by a column of ones."""
    return np.column_stack([anomalies[:, CONDITIONS], np.ones(len(anomalies))])
