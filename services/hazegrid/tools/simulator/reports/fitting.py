"""Estimates a crowd's PS-Sim parameters from a real log of reports."""

from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.parameters import (
    DAYS,
    MAX_PLACES,
    MAX_TYPES,
    TIME_BINS,
    CrowdParameters,
    Hotspot,
)

TUKEY_FENCE = 3  # in interquartile ranges; the usual 1.5 would cut off the log-normal's own tail
PSEUDO_COUNT = 0.01  # gives every weekly count a probability above 0
NORMAL_POINTS = np.array([NormalDist().inv_cdf((n + 0.5) / 4000) for n in range(4000)])


@dataclass(frozen=True)
class ReportLog:
    """A log of reports, as arrays with one entry for each report.

    `days` count from a Monday, and `bins` index `TIME_BINS`. Users, places and types are names.
    """

    users: Array
    days: Array
    bins: Array
    places: Array
    types: Array

    def __len__(self) -> int:
        return len(self.users)

    def only(self, kept: Array) -> "ReportLog":
        return ReportLog(*(array[kept] for array in vars(self).values()))

    def weekly(self) -> tuple[Array, Array]:
        """Counts the reports of each user in each week in which that user reported.

        Returns those counts, and for each report the index of the count that includes it.
        """
        users, weeks = np.unique(self.users, return_inverse=True)[1], self.days // 7
        keys = weeks * len(users) + users
        _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts, index

    def without_outliers(self) -> "ReportLog":
        """Drops a user's reports for any week in which their number is an extreme outlier.

        The limit is Tukey's upper fence on the logarithms of all users' weekly counts.
        """
        counts, index = self.weekly()
        low, high = np.quantile(np.log(counts), [0.25, 0.75])
        # If most weeks hold one report, the quartiles are equal, and two reports would be an
        # outlier.
        fence = high + TUKEY_FENCE * max(high - low, 1)
        return self.only(np.log(counts)[index] <= fence)


def fit(log: ReportLog) -> CrowdParameters:
    """Returns the parameters that best describe a log.

    A log has no positions, so in the result every participant can sense every place.
    """
    names = np.unique(log.places).tolist()
    if len(names) > MAX_PLACES or len(np.unique(log.types)) > MAX_TYPES:
        raise UserError(f"a log may have {MAX_PLACES:,} places and {MAX_TYPES} types at most")
    # As in the paper, reports that share a date, a time bin, a place and a type are one event.
    keys = (column.tolist() for column in (log.days, log.bins, log.places, log.types))
    kinds: dict[str, Counter[str]] = {name: Counter() for name in names}
    for _, _, place, kind in sorted(set(zip(*keys, strict=True))):
        kinds[place][kind] += 1
    bins = len(TIME_BINS) * (np.ptp(log.days) + 1)
    mlog, sdlog = _participation(log.weekly()[0])
    return CrowdParameters(
        mlog=mlog,
        sdlog=sdlog,
        days=_counts_by_name(log.days % len(DAYS), DAYS),
        time_bins=_counts_by_name(log.bins, TIME_BINS),
        event_types=dict(sum(kinds.values(), Counter[str]())),
        places=[
            Hotspot(name=name, rate=own.total() / bins, event_types=dict(own))
            for name, own in kinds.items()
        ],
    )


def weekly_count_pmf(mlog: float, sdlog: float, max_count: int) -> Array:
    """Returns the probabilities of 1, 2, … `max_count` reports in a week, scaled to add up to 1.

    The count is a log-normal variable, rounded up or down at random.
    """
    wanted = np.minimum(np.exp(mlog + sdlog * NORMAL_POINTS), max_count + 1)
    whole, part = wanted.astype(int), wanted % 1
    mass = np.bincount(whole, 1 - part, max_count + 3) + np.bincount(whole + 1, part, max_count + 3)
    mass = mass[1 : max_count + 1] + PSEUDO_COUNT
    return np.asarray(mass / mass.sum())


def _participation(counts: Array) -> tuple[float, float]:
    """Fits a log-normal distribution to users' weekly report counts, and returns (mlog, sdlog).

    It maximises the likelihood by a grid search that narrows in steps. A log does not show weeks
    without reports, so the plain mean of the counts' logarithms would be too high.
    """
    seen = np.bincount(counts)[1:]
    mlog, sdlog = float(np.log(counts).mean()), 1.0
    for radius in (2.0, 0.5, 0.1, 0.02):
        steps = np.linspace(-radius, radius, 11)
        tried = [(m, s) for m in (mlog + steps).clip(-5, 8) for s in (sdlog + steps).clip(0, 3)]
        fits = [seen @ np.log(weekly_count_pmf(m, s, len(seen))) for m, s in tried]
        mlog, sdlog = tried[int(np.argmax(fits))]
    return round(float(mlog), 3), round(float(sdlog), 3)


def _counts_by_name(indices: Array, names: tuple[str, ...]) -> dict[str, float]:
    return dict(zip(names, np.bincount(indices, minlength=len(names)).tolist(), strict=True))
