"""Tells a correction of an open hour's readings from the arrival of more of them.

Either may lower the hour's map, but only a correction withdraws an alert.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.pipeline.grid.records.readings import PM25
from hazegrid.pipeline.grid.state import GridState

STATION, COUNT, MEAN = range(3)


def readings_in_use(state: GridState, hour: int) -> Array:
    """Returns [field, station]: each unflagged station's number, count of readings, and mean."""
    means, table = state.readings.means.get(hour), state.readings.log.table(hour)
    if not (means and table):
        return np.zeros((3, 0), np.float32)
    counts = np.bincount(table.sources)[means.stations]
    return np.array([means.stations, counts, means.values[:, PM25]], np.float32)[
        :, means.flags == 0
    ]


def were_corrected(before: Array, after: Array) -> bool:
    """Returns whether a station has gone, or its mean has changed without a further reading."""
    _, old, new = np.intersect1d(before[STATION], after[STATION], return_indices=True)
    was, now = before[:, old], after[:, new]
    is_changed = (was[MEAN] != now[MEAN]) & (now[COUNT] <= was[COUNT])
    return len(old) < before.shape[1] or bool(is_changed.any())
