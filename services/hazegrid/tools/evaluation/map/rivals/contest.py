"""Every other method's guesses at one fold's scored rows."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import LEVELS, NORMAL
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.guesses import Guesses
from hazegrid.tools.evaluation.map.records import Records, weighted_means
from hazegrid.tools.evaluation.map.rivals.models import Examples, band_of
from hazegrid.tools.evaluation.map.rivals.neighbours import KRIGING, REFERENCES_ALONE, Surroundings
from hazegrid.tools.evaluation.map.rivals.training import Rival, in_time_order, periods

FITTED_KRIGING, LAST_READING = "Kriging, fitted variogram", "Last reading"
SILENT_SPREAD = 0.3  # lent to a stand-in, so that it has a chance for each level


def installed_rivals() -> Sequence[Rival]:
    """None without the `rivals` extra. LightGBM raises `OSError` if it finds no OpenMP."""
    try:
        import_module("hazegrid.tools.evaluation.map.rivals.variogram")
        from hazegrid.tools.evaluation.map.rivals.learners import RIVALS
    except (ImportError, OSError):
        return ()
    return RIVALS


def contest(
    records: Records, fold: Fold, around: Surroundings, rivals: Sequence[Rival]
) -> dict[str, Guesses]:
    """A learner with too little to learn from gives the interpolation that it would correct."""
    base = to_log(around.plain[KRIGING])
    examples = examples_of(records, np.isfinite(around.given), around.features, base)
    hours, _ = np.nonzero(fold.scored)
    plain = {name: values[fold.scored] for name, values in around.plain.items()}
    if rivals:
        from hazegrid.tools.evaluation.map.rivals.variogram import kriged

        plain[FITTED_KRIGING] = kriged(records, fold, around.given)
    band = _bands(examples, hours, fold.first_scored)
    logs = {name: to_log(values)[:, None] + band for name, values in plain.items()}
    x = around.features[fold.scored]
    for rival in rivals:
        learned = in_time_order(rival, examples, x, hours, fold.first_scored)
        logs[rival.name] = base[fold.scored][:, None] + np.where(np.isnan(learned), band, learned)
    return {name: Guesses.from_quantiles(q, records.region.scale) for name, q in logs.items()}


def stand_ins(
    records: Records, fold: Fold, around: Surroundings | None, rivals: Sequence[Rival]
) -> dict[str, Guesses]:
    """The rivals of a map whose only trusted station is silent.

    Any low-cost sensors are `around` it. In an hour with none, each method gives the last reading.
    """
    shown = np.where(fold.visible, records.pm25, np.nan)
    means = weighted_means(records.sites.trusted * 1.0, shown.T)
    heard = np.maximum.accumulate(np.where(np.isfinite(means), np.arange(len(means)), 0))
    logs = to_log(means[heard[np.nonzero(fold.scored)[0]]])[:, None] + SILENT_SPREAD * NORMAL
    last = Guesses.from_quantiles(logs, records.region.scale)
    others = contest(records, fold, around, rivals) if around else {}
    others.pop(REFERENCES_ALONE, None)
    return {LAST_READING: last} | {name: each.or_else(last) for name, each in others.items()}


def examples_of(records: Records, rows: Array, features: Array, base: Array) -> Examples:
    """Only trusted stations make labels."""
    rows = rows & records.sites.trusted & np.isfinite(base)
    hours, _ = np.nonzero(rows)
    return Examples(features[rows], to_log(records.pm25[rows]) - base[rows], hours)


def _bands(examples: Examples, hours: Array, first: int) -> Array:
    bands = np.zeros((len(hours), len(LEVELS)))
    for past, due in periods(first, hours):
        if len(errors := examples.during(past).y):
            bands[due] = band_of(errors)
    return bands
