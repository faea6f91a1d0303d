"""Checks a fit by the paper's ten-fold cross-validation.

Each fold fits nine tenths of a log, simulates a week, and compares that with the other tenth.
"""

from datetime import date
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.fitting import ReportLog, fit
from hazegrid.tools.simulator.reports.parameters import DAYS, TIME_BINS, CrowdParameters
from hazegrid.tools.simulator.reports.trace import Trace

FOLDS = 10
MEASURES = ("Reports per user", "Reports per day bin", "Reports per time bin")
PAPER = (0.9389, 0.9967, 0.9791)  # the paper's correlations, on a week of Waze reports
SIMULATED_REPORTS = 100_000
EVENTS_PER_BIN = 100  # in a simulated week, over all places
MONDAY = date(2024, 1, 1)


class FitQuality(NamedTuple):
    """How well simulated reports match real ones by one measure, averaged over the folds.

    `real` and `simulated` are distributions: over weekly counts, weekdays or time bins.
    """

    correlation: float
    rmse: float
    real: Array
    simulated: Array


def validate(log: ReportLog, by_user: bool, seed: int) -> list[FitQuality]:
    """Returns the quality of the fit for each of `MEASURES`.

    With `by_user`, whole users are held out. Otherwise single reports are, which is optimistic
    because a user's reports then lie on both sides of the split.
    """
    units = np.unique(log.users, return_inverse=True)[1] if by_user else np.arange(len(log))
    if units.max() + 1 < FOLDS:
        raise UserError(f"ten folds need at least {FOLDS} users")
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % FOLDS
    max_count = int(log.weekly()[0].max())
    pairs = []
    for fold in range(FOLDS):
        test = log.only(folds == fold)
        real = _shares(test.weekly()[0], test.days % 7, test.bins, max_count)
        pairs.append((real, _simulated(fit(log.only(folds != fold)), max_count, seed + fold)))
    found = []
    for measure in range(len(MEASURES)):
        seen, made = (np.array([pair[side][measure] for pair in pairs]) for side in (0, 1))
        a, b = (each - each.mean(axis=1, keepdims=True) for each in (seen, made))
        spread = np.maximum(np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)), 1e-12)
        correlation = ((a * b).sum(axis=1) / spread).mean()
        rmse = np.sqrt(((seen - made) ** 2).mean(axis=1)).mean()
        found.append(FitQuality(correlation, rmse, seen.mean(axis=0), made.mean(axis=0)))
    return found


def autocorrelations(log: ReportLog, place: str, lags: int) -> Array:
    """Returns the autocorrelation of a place's reports per time bin, at lags from 1 to `lags`."""
    steps = (log.days - log.days.min()) * len(TIME_BINS) + log.bins
    series = np.bincount(steps[log.places == place], minlength=max(steps.max(), lags) + 1)
    centred = series - series.mean()
    products = [centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1)]
    return np.asarray(np.array(products) / max(centred @ centred, 1e-12))


def _simulated(crowd: CrowdParameters, max_count: int, seed: int) -> list[Array]:
    """Simulates a week, with enough reports to make noise small, and returns its distributions."""
    scale = EVENTS_PER_BIN / sum(place.rate for place in crowd.places)
    places = [place.model_copy(update={"rate": place.rate * scale}) for place in crowd.places]
    participants = int(SIMULATED_REPORTS / np.exp(crowd.mlog + crowd.sdlog**2 / 2))
    crowd = crowd.model_copy(update={"places": places})
    trace = Trace(crowd, min(max(participants, 1000), 10**6), MONDAY, 7, lying=0, seed=seed)
    days = list(trace.days())
    weekdays = np.repeat(np.arange(7), [len(day.event) for day in days])
    return _shares(
        trace.quotas, weekdays, np.concatenate([day.time_bin for day in days]), max_count
    )


def _shares(counts: Array, weekdays: Array, bins: Array, max_count: int) -> list[Array]:
    """Returns the distribution of the reports for each of `MEASURES`."""
    tallies = (
        np.bincount(counts[counts <= max_count], minlength=max_count + 1)[1:],
        np.bincount(weekdays, minlength=len(DAYS)),
        np.bincount(bins, minlength=len(TIME_BINS)),
    )
    return [tally / max(tally.sum(), 1) for tally in tallies]
