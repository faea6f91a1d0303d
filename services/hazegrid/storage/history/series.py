"""History by a region's own hours."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import HOUR, Region
from hazegrid.storage.history.history import History
from hazegrid.storage.history.hours import SUMMARY_COLUMNS, SUMMARY_FIELDS, Hours


def stored_hours(history: History, region: Region) -> range:
    """From the earliest to the latest."""
    first, last = history.earliest(), history.latest()
    return range(region.hour_of(first), region.hour_of(last) + 1) if first and last else range(0)


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def series(history: History, region: Region, cell: int, hours: range) -> dict[str, Array]:
    """One cell's summary, with an entry for each of the hours in which it was estimated."""
    cells, first = np.array([cell]), region.first_hour
    days = history.days(first + hours.start * HOUR, first + hours.stop * HOUR, cells)
    having = [day for day in days if len(day.cells)]
    labels = [label for day in having for label in day.labels]
    none = np.zeros((SUMMARY_FIELDS, 0, 1), np.int32)
    whole = Hours(labels, cells, np.hstack([none, *(day.numbers for day in having)]))
    columns = {name: whole.column(name)[:, 0] for name in SUMMARY_COLUMNS} | {
        "hour": (np.array([each.second for each in labels], int) - int(first.timestamp())) // 3600,
        "revision": np.array([each.revision for each in labels], int),
        "provisional": np.array([each.provisional for each in labels], bool),
    }
    estimated = columns.pop("estimated")
    return {name: column[estimated] for name, column in columns.items()}
