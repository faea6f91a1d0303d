"""Computes the measures of accuracy, each with a confidence interval from a bootstrap over days.

Every measure is a function of totals that add up over days, so a resample is just a weighted sum of
the daily totals.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.evaluation.map.predictions import Levels, Predictions, Trial
from hazegrid.tools.evaluation.map.results import Comparison, MethodScore, ReliabilityBin, Statistic

RESAMPLES = 1000
MIN_DAYS = 5  # with fewer days, no confidence interval is given
BOUNDS = (0.025, 0.975)  # the quantiles of a 95% confidence interval
PAPER_MEASURES = ("precision", "recall", "f1", "tp_rate", "fp_rate", "roc_area")

Draws = dict[str, Array]  # by measure: the observed value, then its value in each resample


def compare(trial: Trial, levels: Levels, by_level: bool = False) -> Comparison:
    """Scores every method of a trial, overall and optionally level by level.

    All methods are scored on the same resamples, so their differences from the first method are
    paired.
    """
    dates, days = np.unique(trial.days, return_inverse=True)
    count = len(dates)
    resamples = RESAMPLES if count >= MIN_DAYS else 0
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    weights = np.vstack([np.ones(count), drawn])
    methods, first = {}, None
    for name, predictions in trial.predictions.items():
        overall, each_level, confusion = _draws(trial.truth, predictions, levels, days, weights)
        first = first or overall
        methods[name] = score = MethodScore(
            overall=_statistics(overall),
            difference=_statistics({key: draws - first[key] for key, draws in overall.items()}),
        )
        if by_level:
            score.confusion = confusion.astype(int).tolist()
            score.levels = [
                _statistics({key: draws[:, level] for key, draws in each_level.items()})
                for level in range(len(confusion))
            ]
    mean = round(trial.truth.mean(), 2)
    return Comparison(rows=len(days), days=count, mean_pm25=mean, methods=methods)


def reliability(truth: Array, predictions: Predictions, levels: Levels) -> list[ReliabilityBin]:
    """Returns the points of a reliability diagram, one for each tenth of probability in use."""
    percents = levels.percents(predictions.probabilities)
    happened = levels.of(truth)[:, None] == np.arange(percents.shape[1])
    tenths, bins = np.minimum(percents // 10, 9), []
    for rows in (tenths == tenth for tenth in np.unique(tenths)):
        stated, observed = round(percents[rows].mean() / 100, 4), round(happened[rows].mean(), 4)
        bins.append(ReliabilityBin(said=stated, happened=observed, count=rows.sum()))
    return bins


@np.errstate(invalid="ignore", divide="ignore")
def _draws(
    truth: Array, predictions: Predictions, levels: Levels, days: Array, weights: Array
) -> tuple[Draws, Draws, Array]:
    """Computes one method's measures on the observed data and on each bootstrap resample.

    Returns the overall measures, those of each level, and the observed confusion matrix. `days`
    gives each row's day. `weights` is [resample, day], and its first row is all ones.
    """

    def counts(shape: tuple[int, ...], *indices: Array) -> Array:
        daily = np.zeros((weights.shape[1], *shape))
        np.add.at(daily, (days, *indices), 1)
        return np.tensordot(weights, daily, 1)

    def mean(values: Array) -> Array:
        return np.asarray(weights @ np.bincount(days, values) / (weights @ np.bincount(days)))

    size, true, estimated = len(levels.names), levels.of(truth), levels.of(predictions.pm25)
    confusion = counts((size, size), true, estimated)
    hits, actual, predicted = confusion.diagonal(0, 1, 2), confusion.sum(2), confusion.sum(1)
    total = actual.sum(axis=1, keepdims=True)
    percents = levels.percents(predictions.probabilities)
    areas = [_roc_area(counts((2, 101), (true == n) * 1, percents[:, n])) for n in range(size)]
    each_level = {
        "precision": hits / predicted,
        "recall": hits / actual,
        "f1": 2 * hits / (actual + predicted),
        "tp_rate": hits / actual,
        "fp_rate": (predicted - hits) / (total - actual),
        "roc_area": np.column_stack(areas),
    }
    error = predictions.pm25 - truth
    overall = {
        "mae": mean(abs(error)),
        "rmse": np.sqrt(mean(error**2)),
        "bias": mean(error),
        "inside": mean((predictions.low <= truth) & (truth <= predictions.high)),
        "width": mean(predictions.high - predictions.low),
        "disputed": mean(predictions.disputed),
        "within_one_level": mean(abs(true - estimated) <= 1),
    }
    # Weighted by each level's share of the truths, as in the paper. Where a level that happened
    # was never predicted, its precision counts as 0.
    for name, values in each_level.items():
        values = np.nan_to_num(values) if name == "precision" else values
        overall[name] = np.where(actual > 0, values * actual / total, 0).sum(axis=1)
    return overall, each_level, confusion[0]


def _roc_area(counts: Array) -> Array:
    """Returns the area under one air-quality level's ROC curve, for each bootstrap resample.

    `counts` is [resample, whether the level is the true one, its predicted percentage]. The area is
    the probability that a row of the level outscores a row of another level. A tie counts as half.
    """
    others, own = counts[:, 0], counts[:, 1]
    beaten = others.cumsum(axis=1) - others / 2
    return np.asarray((own * beaten).sum(axis=1) / own.sum(axis=1) / others.sum(axis=1))


def _statistics(measures: Draws) -> dict[str, Statistic]:
    statistics = {}
    for name, draws in measures.items():
        if np.isfinite(draws[0]):
            statistics[name] = each = Statistic(value=round(draws[0], 5))
            if len(resampled := draws[1:][np.isfinite(draws[1:])]):
                each.low, each.high = np.quantile(resampled, BOUNDS).round(5).tolist()
    return statistics
