"""Tells a day's mean from an hour's, by when a station reports."""

from collections.abc import Mapping

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.grid.records.readings import HourMeans

MOST_DAYS = 7  # between the samples of a station that sends days' means


def sends_days_means(means: Mapping[int, HourMeans], hour: int, region: Region) -> Array:
    """The numbers of those in this hour whose last reading was a whole number of days ago.

    So are those with none at all for a week, if the hour is next to midnight and others report by
    the hour. An hour either way counts, as the clocks may change.
    """
    quiet, daily = means[hour].stations, [means[hour].stations[:0]]
    for gap in range(1, 24 * MOST_DAYS + 2):
        if earlier := means.get(hour - gap):
            reported = np.isin(quiet, earlier.stations, assume_unique=True)
            daily += [quiet[reported]] if gap > 1 and gap % 24 in (23, 0, 1) else []
            if not len(quiet := quiet[~reported]):
                break
    start = region.start_of(hour)
    at_midnight = start.hour == 0 or start.astimezone(region.zone).hour in (23, 0)
    return np.concatenate([*daily, quiet] if at_midnight and hour - 1 in means else daily)
