"""Tells a day's mean from an hour's, by the gaps between a station's readings."""

from collections.abc import Mapping

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region, are_whole_days
from hazegrid.pipeline.grid.records.readings import HourMeans
from hazegrid.pipeline.grid.records.stations import Stations

SHORTEST_DAY_HOURS = 23  # as the clocks go forward
LONGEST_GAP_HOURS = 7 * 24 + 1  # between the samples of a station that sends days' means


def sends_days_means(
    means: Mapping[int, HourMeans], hour: int, stations: Stations, region: Region
) -> Array:
    """The numbers of the stations whose reading for this hour is a day's mean.

    Such a reading comes a whole number of days after the last. But if that last one followed
    another within a day, the gap was an outage.
    """
    numbers = means[hour].stations
    last, before_last = _ages_of_last_two(means, hour).T
    is_daily = are_whole_days(last) & ~(before_last - last < SHORTEST_DAY_HOURS)

    # A first reading has no gap to go by. Days' means are usually stamped at midnight.
    start = region.start_of(hour)
    at_midnight = start.hour == 0 or start.astimezone(region.zone).hour in (23, 0)
    for row in np.flatnonzero(~(last <= LONGEST_GAP_HOURS)):
        stated = stations.entries[numbers[row]].pace
        is_daily[row] = stated == "daily" if stated else at_midnight and hour - 1 in means
    return np.asarray(numbers[is_daily])


def _ages_of_last_two(means: Mapping[int, HourMeans], hour: int) -> Array:
    """[station, 2]: hours since the two previous readings of each in this hour, or NaN."""
    numbers = means[hour].stations
    ages, found = np.full((len(numbers), 2), np.nan), np.zeros(len(numbers), int)
    for age in range(1, LONGEST_GAP_HOURS + SHORTEST_DAY_HOURS):
        if earlier := means.get(hour - age):
            rows = np.flatnonzero((found < 2) & np.isin(numbers, earlier.stations))
            ages[rows, found[rows]] = age
            found[rows] += 1
            if found.min() == 2:
                break
    return ages
