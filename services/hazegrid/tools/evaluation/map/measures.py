"""The measures, each with an interval from resampling whole days.

Every measure is a function of totals that add up over days, so a resample is a weighted sum.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.evaluation.map.guesses import Guesses, Levels, Trial
from hazegrid.tools.evaluation.map.results import Comparison, Figure, Figures, Reliability, Score

RESAMPLES = 1000
LEAST_DAYS = 5  # for an interval
PAPER_MEASURES = ("precision", "recall", "f1", "tp_rate", "fp_rate", "roc_area")

Draws = dict[str, Array]  # by measure: first as observed, and then in each resample


def compare(trial: Trial, levels: Levels, by_level: bool = False) -> Comparison:
    """All methods meet the same resamples, so their differences from the first are paired."""
    dates, days = np.unique(trial.days, return_inverse=True)
    count = len(dates)
    resamples = RESAMPLES if count >= LEAST_DAYS else 0
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    weights = np.vstack([np.ones(count), drawn])
    methods, first = {}, None
    for name, guesses in trial.guesses.items():
        overall, each_level, confusion = _draws(trial.truth, guesses, levels, days, weights)
        first = first or overall
        methods[name] = score = Score(
            overall=_figures(overall),
            difference=_figures({key: draws - first[key] for key, draws in overall.items()}),
        )
        if by_level:
            score.confusion = confusion.astype(int).tolist()
            score.levels = [
                _figures({key: draws[:, level] for key, draws in each_level.items()})
                for level in range(len(confusion))
            ]
    mean = round(trial.truth.mean(), 2)
    return Comparison(rows=len(days), days=count, mean_pm25=mean, methods=methods)


def reliability(truth: Array, guesses: Guesses, levels: Levels) -> list[Reliability]:
    said = levels.percents(guesses.chances)
    happened = levels.of(truth)[:, None] == np.arange(said.shape[1])
    tenths = np.minimum(said // 10, 9)
    return [
        Reliability(
            said=round(said[each].mean() / 100, 4),
            happened=round(happened[each].mean(), 4),
            count=each.sum(),
        )
        for each in (tenths == tenth for tenth in np.unique(tenths))
    ]


@np.errstate(invalid="ignore", divide="ignore")
def _draws(
    truth: Array, guesses: Guesses, levels: Levels, days: Array, weights: Array
) -> tuple[Draws, Draws, Array]:
    def counts(shape: tuple[int, ...], *indices: Array) -> Array:
        daily = np.zeros((weights.shape[1], *shape))
        np.add.at(daily, (days, *indices), 1)
        return np.tensordot(weights, daily, 1)

    def mean(values: Array) -> Array:
        return np.asarray(weights @ np.bincount(days, values) / (weights @ np.bincount(days)))

    size, true, said = len(levels.names), levels.of(truth), levels.of(guesses.pm25)
    confusion = counts((size, size), true, said)
    hits, actual, claimed = confusion.diagonal(0, 1, 2), confusion.sum(2), confusion.sum(1)
    total = actual.sum(axis=1, keepdims=True)
    percents = levels.percents(guesses.chances)
    areas = [_area(counts((2, 101), (true == n) * 1, percents[:, n])) for n in range(size)]
    each_level = {
        "precision": hits / claimed,
        "recall": hits / actual,
        "f1": 2 * hits / (actual + claimed),
        "tp_rate": hits / actual,
        "fp_rate": (claimed - hits) / (total - actual),
        "roc_area": np.column_stack(areas),
    }
    error = guesses.pm25 - truth
    overall = {
        "mae": mean(abs(error)),
        "rmse": np.sqrt(mean(error**2)),
        "bias": mean(error),
        "inside": mean((guesses.low <= truth) & (truth <= guesses.high)),
        "width": mean(guesses.high - guesses.low),
        "disputed": mean(guesses.disputed),
        "within_one_level": mean(abs(true - said) <= 1),
    }
    # Weighted by each level's share of the truths, as in the paper. Where a level that happened
    # was never claimed, its precision counts as 0.
    for name, values in each_level.items():
        values = np.nan_to_num(values) if name == "precision" else values
        overall[name] = np.where(actual > 0, values * actual / total, 0).sum(axis=1)
    return overall, each_level, confusion[0]


def _area(counts: Array) -> Array:
    """The chance that a row of the level outscores one of another, where a tie is half."""
    others, own = counts[:, 0], counts[:, 1]
    beaten = others.cumsum(axis=1) - others / 2
    return np.asarray((own * beaten).sum(axis=1) / own.sum(axis=1) / others.sum(axis=1))


def _figures(measures: Draws) -> Figures:
    figures = {}
    for name, draws in measures.items():
        if np.isfinite(draws[0]):
            figures[name] = figure = Figure(value=round(draws[0], 5))
            if len(resampled := draws[1:][np.isfinite(draws[1:])]):
                figure.low, figure.high = np.quantile(resampled, [0.025, 0.975]).round(5).tolist()
    return figures
