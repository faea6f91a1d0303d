"""Settles an hour's doubts by what the same stations went on to do."""

import numpy as np

from hazegrid.pipeline.grid.records.readings import Readings

HINDSIGHT_HOURS = 6
SURELY_AIR, SURELY_FAULT = 0.1, 0.9  # chances of a fault


def with_hindsight(readings: Readings, hour: int) -> Readings:
    """A copy, in which a doubted reading takes the verdict that ended the doubt.

    That holds only while the station goes on departing from its neighbours: once it is back among
    them, nothing more can be learned of the episode. The reviews themselves never change.
    """
    means = readings.means.get(hour)
    if not (means and means.review and means.review.doubted.any()):
        return readings
    means = means.model_copy(
        update={"flags": means.flags.copy(), "review": (first := means.review)}
    )
    changed = {name: getattr(first, name).copy() for name in ("doubted", "weight", "support")}
    means.review = first.model_copy(update=changed)
    waiting = means.stations[first.doubted]
    for later in map(readings.means.get, range(hour + 1, hour + 1 + HINDSIGHT_HOURS)):
        if not (later and (review := later.review)):
            break
        waiting = np.intersect1d(waiting, later.stations[review.departs | (review.support > 0.5)])
        then, now = (np.searchsorted(each.stations, waiting) for each in (means, later))
        is_sure = (review.fault < SURELY_AIR) | (review.fault > SURELY_FAULT)
        settled = (is_sure & ~review.doubted)[now]
        means.flags[then[settled]] = later.flags[now[settled]]
        for name, column in changed.items():
            column[then[settled]] = getattr(review, name)[now[settled]]
        waiting = waiting[~settled]
    return readings.model_copy(update={"means": readings.means | {hour: means}})
