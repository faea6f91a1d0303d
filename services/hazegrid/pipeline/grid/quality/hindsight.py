"""Settles whether a doubted reading was air or a fault, by what its station reported afterwards."""

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.geostat.screening import LIKELY
from hazegrid.pipeline.grid.records.readings import Readings

HINDSIGHT_HOURS = 6
SURELY_AIR, SURELY_FAULT = 0.1, 0.9  # probabilities of a fault
LASTING_SHARE = 1 / 3  # an episode lasts while this much of its departure remains, on the log scale


def with_hindsight(readings: Readings, hour: int) -> Readings:
    """Returns the readings, with the doubted ones of `hour` settled by later screening results.

    A doubted reading takes the flag, weight and support of its station's next reading that is
    clearly air or clearly a fault, within `HINDSIGHT_HOURS`. That applies only while the station
    still departs from its neighbours, or they share its departure, and while its value stays out
    on the doubted side, because a reading after the episode says nothing about it.
    `readings` itself is not changed.
    """
    means = readings.means.get(hour)
    if not (means and (first := means.qc) and first.doubted.any()):
        return readings
    changed = {name: getattr(first, name).copy() for name in ("doubted", "weight", "support")}
    flags, unsettled = means.flags.copy(), means.stations[first.doubted]
    for later in map(readings.means.get, range(hour + 1, hour + 1 + HINDSIGHT_HOURS)):
        if not (later and (qc := later.qc)):
            break
        unsettled = np.intersect1d(unsettled, later.stations[qc.departs | (qc.support > LIKELY)])
        then, now = (np.searchsorted(each.stations, unsettled) for each in (means, later))
        usual, doubted = to_log(first.expected[then]), to_log(first.pm25[then])
        gap = doubted - usual
        lasts = (to_log(qc.pm25[now]) - usual) * np.sign(gap) >= LASTING_SHARE * np.abs(gap)
        unsettled, then, now = unsettled[lasts], then[lasts], now[lasts]
        settled = (((qc.fault < SURELY_AIR) | (qc.fault > SURELY_FAULT)) & ~qc.doubted)[now]
        flags[then[settled]] = later.flags[now[settled]]
        for name, column in changed.items():
            column[then[settled]] = getattr(qc, name)[now[settled]]
        unsettled = unsettled[~settled]
    means = means.model_copy(update={"flags": flags, "qc": first.model_copy(update=changed)})
    return readings.model_copy(update={"means": readings.means | {hour: means}})
