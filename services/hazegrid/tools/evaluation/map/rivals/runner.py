"""Runs every rival method on one fold, and returns its predictions of the scored readings."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import LEVELS, NORMAL_QUANTILES
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.predictions import Predictions
from hazegrid.tools.evaluation.map.records import HourlyData, weighted_means
from hazegrid.tools.evaluation.map.rivals import models
from hazegrid.tools.evaluation.map.rivals.models import Examples, Rival, error_quantiles
from hazegrid.tools.evaluation.map.rivals.neighbours import KRIGING, REFERENCES_ALONE, Neighbourhood

FITTED_KRIGING, LAST_READING = "Kriging, fitted variogram", "Last reading"
# The log-scale spread that turns the last reading into probabilities of levels.
LAST_READING_SPREAD = 0.3


def installed_rivals() -> Sequence[Rival]:
    """Returns the rival learners, or none if the `rivals` extra is not installed."""
    try:
        import_module("hazegrid.tools.evaluation.map.rivals.variogram")
        from hazegrid.tools.evaluation.map.rivals.learners import RIVALS
    except (ImportError, OSError):  # LightGBM raises OSError if OpenMP is missing
        return ()
    return RIVALS


def run_rivals(
    records: HourlyData, fold: Fold, nearby: Neighbourhood, rivals: Sequence[Rival]
) -> dict[str, Predictions]:
    """Returns the predictions of each interpolation and each learner, by name.

    The learners predict the log-scale error of fixed-variogram kriging. Until a learner has enough
    training rows, it gives that kriging's estimate uncorrected.
    """
    base = to_log(nearby.interpolated[KRIGING])
    examples = examples_of(records, np.isfinite(nearby.given), nearby.features, base)
    hours, _ = np.nonzero(fold.scored)
    interpolated = {name: values[fold.scored] for name, values in nearby.interpolated.items()}
    if rivals:
        from hazegrid.tools.evaluation.map.rivals.variogram import kriged

        interpolated[FITTED_KRIGING] = kriged(records, fold, nearby.given)
    band = _bands(examples, hours, fold.first_scored)
    logs = {name: to_log(values)[:, None] + band for name, values in interpolated.items()}
    x = nearby.features[fold.scored]
    for rival in rivals:
        learned = models.walk_forward(rival, examples, x, hours, fold.first_scored)
        logs[rival.name] = base[fold.scored][:, None] + np.where(np.isnan(learned), band, learned)
    return {name: Predictions.from_quantiles(q, records.region.scale) for name, q in logs.items()}


def with_last_reading(
    records: HourlyData, fold: Fold, others: dict[str, Predictions]
) -> dict[str, Predictions]:
    """Returns `others` with a baseline for a lone station: its last visible reading.

    `others` holds the predictions of the methods that use low-cost sensors. Each falls back on the
    last reading in an hour when no sensor reports. Kriging from references alone is dropped.
    """
    shown = np.where(fold.visible, records.pm25, np.nan)
    means = weighted_means(records.sites.trusted * 1.0, shown.T)
    latest = np.maximum.accumulate(np.where(np.isfinite(means), np.arange(len(means)), 0))
    logs = (
        to_log(means[latest[np.nonzero(fold.scored)[0]]])[:, None]
        + LAST_READING_SPREAD * NORMAL_QUANTILES
    )
    last = Predictions.from_quantiles(logs, records.region.scale)
    filled = {n: each.filled_from(last) for n, each in others.items() if n != REFERENCES_ALONE}
    return {LAST_READING: last} | filled


def examples_of(records: HourlyData, rows: Array, features: Array, base: Array) -> Examples:
    """Builds training examples from the readings in the mask `rows`, at sites that give labels.

    Each target is the log of the reading minus `base`, which is a baseline on the same log scale.
    """
    rows = rows & records.sites.trusted & np.isfinite(base)
    hours, _ = np.nonzero(rows)
    return Examples(features[rows], to_log(records.pm25[rows]) - base[rows], hours)


def _bands(examples: Examples, hours: Array, first: int) -> Array:
    """Returns the quantiles of the kriging's past errors, as [scored row, quantile]."""
    bands = np.zeros((len(hours), len(LEVELS)))
    for past, due in models.refit_periods(first, hours):
        if len(errors := examples.during(past).y):
            bands[due] = error_quantiles(errors)
    return bands
