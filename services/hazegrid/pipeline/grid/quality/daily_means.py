"""Recognises readings that are daily means, by the gaps between a station's readings."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import are_whole_days
from hazegrid.pipeline.grid.state import GridState

SHORTEST_DAY_HOURS = 23  # when the clocks go forward
LONGEST_GAP_HOURS = 7 * 24 + 1  # between the samples of a station that sends daily means


def daily_mean_stations(state: GridState, hour: int) -> Array:
    """Returns the numbers of the stations whose reading for an hour is really a daily mean.

    Such a reading comes a whole number of days after the station's last. But if that last one came
    less than a day after the one before it, the station is hourly and the gap was an outage.
    """
    means, numbers = state.readings.means, state.readings.means[hour].stations
    # For each station, the hours since its two previous readings, or NaN.
    ages, found = np.full((len(numbers), 2), np.nan), np.zeros(len(numbers), int)
    for age in range(1, LONGEST_GAP_HOURS + SHORTEST_DAY_HOURS):
        if earlier := means.get(hour - age):
            rows = np.flatnonzero((found < 2) & state.stations.mask(earlier.stations)[numbers])
            ages[rows, found[rows]] = age
            found[rows] += 1
            if found.min() == 2:
                break
    last, before_last = ages.T
    is_daily = are_whole_days(last) & ~(before_last - last < SHORTEST_DAY_HOURS)

    # A first reading has no gap to go by. Daily means are usually stamped at midnight.
    start = state.region.start_of(hour)
    at_midnight = start.hour == 0 or start.astimezone(state.region.zone).hour in (23, 0)
    for row in np.flatnonzero(~(last <= LONGEST_GAP_HOURS)):
        stated = state.stations.entries[numbers[row]].pace
        is_daily[row] = stated == "daily" if stated else at_midnight and hour - 1 in means
    return np.asarray(numbers[is_daily])
