"""Makes one row of those with the same key, as the grid would: the latest wins, value by value."""

from typing import NamedTuple

import numpy as np

from hazegrid.cityfiles.sources.kinds import POIS, Kind
from hazegrid.domain.arrays import Array

# Turns. A file imported before can fill a gap, but cannot undo a correction made since.
HELD = 0  # what the table holds; earlier turns are negative
TURN, LINE = -2, -1


class Merged(NamedTuple):
    rows: Array  # of the kind's columns
    new: int
    corrected: int  # of those that the table held
    outdone: Array  # the turn and line of each imported row that a later one contradicts


def merge(kind: Kind, rows: Array) -> Merged:
    """Takes rows of a `Spool`."""
    key = [kind.columns.index(name) for name in kind.key]
    issued = [kind.columns.index(name) for name in kind.columns if name == "issued_at"]
    rows = _sorted(rows, [*key, *issued, TURN])  # with no `issued_at`, a row is the latest
    if kind is POIS:
        rows = _counted(rows, key)
    elif not _starts(rows, key).all():
        rows = _without_repeats(rows)
    is_start = _starts(rows, key)
    starts, group = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    values = rows[:, :TURN]
    given = ~np.isnan(values)
    latest = np.maximum.reduceat(np.where(given, np.arange(len(rows))[:, None], -1), starts)
    merged = np.where(latest < 0, np.nan, np.take_along_axis(values, latest, axis=0))

    given[:, issued] = False
    lost, is_held = (given & (values != merged[group])).any(axis=1), rows[:, TURN] == HELD
    differs = (given[:-1] & given[1:] & (values[:-1] != values[1:])).any(axis=1)
    by_its_own_file = np.append(differs & ~_starts(rows, [*key, TURN])[1:], False)
    is_outdone = lost & ~is_held & (by_its_own_file | (rows[:, TURN] > HELD))
    return Merged(
        rows=merged,
        new=len(starts) - len(np.unique(group[is_held])),
        corrected=int((lost & is_held).sum()),
        outdone=rows[is_outdone, TURN:].astype(int),
    )


def _sorted(rows: Array, by: list[int]) -> Array:
    return np.asarray(rows[np.lexsort(rows.T[by[::-1]])])


def _starts(rows: Array, key: list[int]) -> Array:
    return np.append(True, np.diff(rows[:, key], axis=0).any(axis=1))


def _without_repeats(rows: Array) -> Array:
    """So that a file which lists 70, 74 and 70 again means 74."""
    cells = np.ascontiguousarray(np.nan_to_num(rows[:, :LINE], nan=np.inf))
    _, firsts = np.unique(cells.view(f"V{cells.strides[0]}"), return_index=True)
    return np.asarray(rows[np.sort(firsts)])


def _counted(rows: Array, key: list[int]) -> Array:
    """Within a file, two shops at one position are two shops."""
    starts, count = np.flatnonzero(_starts(rows, [*key, TURN])), POIS.columns.index("count")
    totals = np.add.reduceat(np.nan_to_num(rows[:, count], nan=1), starts)
    rows = rows[starts]
    rows[:, count] = totals
    return rows
