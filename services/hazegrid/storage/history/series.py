"""Reads a region's stored maps by hour number, which `Region.hour_of` counts from 1970."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import HOUR, Region
from hazegrid.storage.history.history import History
from hazegrid.storage.history.hours import SUMMARY_COLUMNS, SUMMARY_FIELDS, HourStack


def stored_hours(history: History, region: Region) -> range:
    """Returns the hour numbers from the region's oldest map to its newest."""
    first, last = history.earliest(), history.latest()
    return range(region.hour_of(first), region.hour_of(last) + 1) if first and last else range(0)


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def series(history: History, region: Region, cell: int, hours: range) -> dict[str, Array]:
    """Returns one cell's time series, with an entry for each of `hours` that has an estimate.

    The columns are `SUMMARY_COLUMNS` without `estimated`, and `hour`, `revision` and `provisional`.
    """
    cells, first = np.array([cell]), region.first_hour
    days = history.days(first + hours.start * HOUR, first + hours.stop * HOUR, cells)
    with_cell = [day for day in days if len(day.cells)]
    labels = [label for day in with_cell for label in day.labels]
    empty = np.zeros((SUMMARY_FIELDS, 0, 1), np.int32)
    whole = HourStack(labels, cells, np.hstack([empty, *(day.numbers for day in with_cell)]))
    columns = {name: whole.column(name)[:, 0] for name in SUMMARY_COLUMNS} | {
        "hour": (np.array([each.second for each in labels], int) - int(first.timestamp())) // 3600,
        "revision": np.array([each.revision for each in labels], int),
        "provisional": np.array([each.provisional for each in labels], bool),
    }
    estimated = columns.pop("estimated")
    return {name: column[estimated] for name, column in columns.items()}
