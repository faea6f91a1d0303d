"""The paper's ten-fold check: fit on nine tenths of a log, simulate, and set it beside the rest."""

from datetime import date
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.fitting import Log, fit
from hazegrid.tools.simulator.reports.parameters import Crowd
from hazegrid.tools.simulator.reports.trace import Trace

FOLDS = 10
MEASURES = ("Reports per user", "Reports per day bin", "Reports per time bin")
PAPER = (0.9389, 0.9967, 0.9791)  # its correlations, on a week of Waze reports
SIMULATED_REPORTS = 100_000
MONDAY = date(2024, 1, 1)


class Agreement(NamedTuple):
    """Means over the folds. The last two are shares, by count, day or time bin."""

    correlation: float
    rmse: float
    real: Array
    simulated: Array


def validate(log: Log, by_user: bool, seed: int) -> list[Agreement]:
    """One for each of `MEASURES`. Folds by report share each user's bursts, and so flatter."""
    units = np.unique(log.users, return_inverse=True)[1] if by_user else np.arange(len(log))
    if units.max() + 1 < FOLDS:
        raise UserError(f"ten folds need at least {FOLDS} users")
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % FOLDS
    most = int(log.weekly()[0].max())
    pairs = []
    for fold in range(FOLDS):
        test = log.only(folds == fold)
        real = _shares(test.weekly()[0], test.days % 7, test.bins, most)
        pairs.append((real, _simulated(fit(log.only(folds != fold)), most, seed + fold)))
    found = []
    for measure in range(len(MEASURES)):
        seen, made = (np.array([pair[side][measure] for pair in pairs]) for side in (0, 1))
        a, b = (each - each.mean(axis=1, keepdims=True) for each in (seen, made))
        spread = np.maximum(np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)), 1e-12)
        correlation = ((a * b).sum(axis=1) / spread).mean()
        rmse = np.sqrt(((seen - made) ** 2).mean(axis=1)).mean()
        found.append(Agreement(correlation, rmse, seen.mean(axis=0), made.mean(axis=0)))
    return found


def autocorrelations(log: Log, place: str, lags: int) -> Array:
    """Of a place's reports per time bin, at lags from 1."""
    steps = (log.days - log.days.min()) * 8 + log.bins
    series = np.bincount(steps[log.places == place], minlength=max(steps.max(), lags) + 1)
    centred = series - series.mean()
    products = [centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1)]
    return np.asarray(np.array(products) / max(centred @ centred, 1e-12))


def _simulated(crowd: Crowd, most: int, seed: int) -> list[Array]:
    """A week, with enough events and reports that its own chance adds little."""
    scale = 100 / sum(place.rate for place in crowd.places)
    places = [place.model_copy(update={"rate": place.rate * scale}) for place in crowd.places]
    participants = int(SIMULATED_REPORTS / np.exp(crowd.mlog + crowd.sdlog**2 / 2))
    crowd = crowd.model_copy(update={"places": places})
    trace = Trace(crowd, min(max(participants, 1000), 10**6), MONDAY, 7, lying=0, seed=seed)
    days = list(trace.days())
    weekdays = np.repeat(np.arange(7), [len(day.event) for day in days])
    return _shares(trace.quotas, weekdays, np.concatenate([day.time_bin for day in days]), most)


def _shares(counts: Array, weekdays: Array, bins: Array, most: int) -> list[Array]:
    tallies = (
        np.bincount(counts[counts <= most], minlength=most + 1)[1:],
        np.bincount(weekdays, minlength=7),
        np.bincount(bins, minlength=8),
    )
    return [tally / max(tally.sum(), 1) for tally in tallies]
