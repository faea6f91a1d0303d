"""Learns a crowd's parameters from a real log."""

from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.reports.parameters import (
    DAYS,
    MOST_PLACES,
    MOST_TYPES,
    TIME_BINS,
    Crowd,
    Hotspot,
)

TUKEY_FENCE = 3  # his "far out"; 1.5 would cut off the log-normal's own tail
NORMAL_POINTS = np.array([NormalDist().inv_cdf((n + 0.5) / 4000) for n in range(4000)])


@dataclass(frozen=True)
class Log:
    """One entry for each report. Days count from a Monday; users, places and types are names."""

    users: Array
    days: Array
    bins: Array
    places: Array
    types: Array

    def __len__(self) -> int:
        return len(self.users)

    def only(self, kept: Array) -> "Log":
        return Log(*(array[kept] for array in vars(self).values()))

    def weekly(self) -> tuple[Array, Array]:
        """Reports in each week in which a user sent any; and which of those each report is in."""
        users, weeks = np.unique(self.users, return_inverse=True)[1], self.days // 7
        keys = weeks * len(users) + users
        _, index, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts, index

    def without_outliers(self) -> "Log":
        """Leaves out a user's week that lies past Tukey's fence, on the log of its count."""
        counts, index = self.weekly()
        low, high = np.quantile(np.log(counts), [0.25, 0.75])
        # Where most weeks hold one report, the quartiles meet, and two would be an outlier.
        fence = high + TUKEY_FENCE * max(high - low, 1)
        return self.only(np.log(counts)[index] <= fence)


def fit(log: Log) -> Crowd:
    """The log has no positions, so in the result everyone can sense every place."""
    names = np.unique(log.places).tolist()
    if len(names) > MOST_PLACES or len(np.unique(log.types)) > MOST_TYPES:
        raise UserError(f"a log may have {MOST_PLACES:,} places and {MOST_TYPES} types at most")
    # The paper's event: the reports that share a date, a time bin, a place and a type.
    events = set(
        zip(*(a.tolist() for a in (log.days, log.bins, log.places, log.types)), strict=True)
    )
    kinds: dict[str, Counter[str]] = {name: Counter() for name in names}
    for _, _, place, kind in sorted(events):
        kinds[place][kind] += 1
    bins = len(TIME_BINS) * (np.ptp(log.days) + 1)
    mlog, sdlog = _participation(log.weekly()[0])
    return Crowd(
        mlog=mlog,
        sdlog=sdlog,
        days=dict(zip(DAYS, np.bincount(log.days % 7, minlength=7).tolist(), strict=True)),
        time_bins=dict(zip(TIME_BINS, np.bincount(log.bins, minlength=8).tolist(), strict=True)),
        event_types=dict(sum(kinds.values(), Counter[str]())),
        places=[
            Hotspot(name=name, rate=own.total() / bins, event_types=dict(own))
            for name, own in kinds.items()
        ],
    )


def weekly_chances(mlog: float, sdlog: float, most: int) -> Array:
    """The chance of 1, 2, … `most` reports in a week, among weeks that have so many."""
    wanted = np.minimum(np.exp(mlog + sdlog * NORMAL_POINTS), most + 1)
    whole, part = wanted.astype(int), wanted % 1
    chances = np.bincount(whole, 1 - part, most + 3) + np.bincount(whole + 1, part, most + 3)
    chances = (
        chances[1 : most + 1] + 0.01
    )  # a count that falls between the points is still possible
    return np.asarray(chances / chances.sum())


def _participation(counts: Array) -> tuple[float, float]:
    """Maximum likelihood. A log shows no silent weeks, so the logs' own mean would be too high."""
    seen = np.bincount(counts)[1:]
    mlog, sdlog = float(np.log(counts).mean()), 1.0
    for reach in (2.0, 0.5, 0.1, 0.02):
        steps = np.linspace(-reach, reach, 11)
        tried = [(m, s) for m in (mlog + steps).clip(-5, 8) for s in (sdlog + steps).clip(0, 3)]
        mlog, sdlog = max(tried, key=lambda p: seen @ np.log(weekly_chances(p[0], p[1], len(seen))))
    return round(float(mlog), 3), round(float(sdlog), 3)
