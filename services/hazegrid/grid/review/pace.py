"""Tells a day's mean from an hour's, by when a station reports."""

from collections.abc import Mapping

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.grid.records.readings import HourMeans

DAY_APART = (23, 24, 25)  # hours, as the clocks may change


def sends_days_means(means: Mapping[int, HourMeans], hour: int, region: Region) -> Array:
    """The numbers of those in this hour whose last reading was a day ago.

    At midnight, so are those with no reading for longer still, if others report by the hour.
    """
    quiet = means[hour].stations
    for earlier in filter(None, map(means.get, range(hour - 1, hour - min(DAY_APART), -1))):
        if not len(quiet := np.setdiff1d(quiet, earlier.stations, assume_unique=True)):
            return quiet
    start = region.start_of(hour)
    if hour - 1 in means and 0 in (start.hour, start.astimezone(region.zone).hour):
        return quiet
    day_ago = [means[hour - apart].stations for apart in DAY_APART if hour - apart in means]
    return np.intersect1d(quiet, np.concatenate([quiet[:0], *day_ago]))
