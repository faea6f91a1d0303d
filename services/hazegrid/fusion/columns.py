"""Reads a table's columns as numbers or as states. Bad input raises `ValueError`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from hazegrid.formats.arrays import Array as Array

State = str | int | bool

MISSING = -1  # in place of a state's number
MAX_COMPARISONS = 8  # of a whole column with one value, before the rest is looked up row by row
LARGEST = 1e15  # so that sums of squares stay far from overflow


class Columns(Protocol):
    """A table: anything that returns a column for a name, such as a dict or a DataFrame."""

    def __getitem__(self, name: str, /) -> Any: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __iter__(self) -> Iterator[Any]: ...


def count_rows(table: Columns, names: Sequence[str]) -> int:
    """Returns the number of rows in a table, judged by those of the named columns that it has.

    Raises `ValueError` if it has none of them, or if they differ in length.
    """
    try:
        lengths = {name: len(table[name]) for name in names if name in table}
    except TypeError:
        raise ValueError("a table maps each name to a column of values, one per row") from None
    if not lengths:
        raise ValueError(f"the table has none of the columns {', '.join(names)}")
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns differ in length: {lengths}")
    return next(iter(lengths.values()))


def read_numbers(table: Columns, names: Sequence[str], rows: int) -> Array:
    """Returns the named columns as [column, row], with NaN for a missing value or column."""
    numbers = np.empty((len(names), rows))
    for at, name in enumerate(names):
        try:
            numbers[at] = _without_gaps(table[name]) if name in table else np.nan
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} should be a column of numbers: {error}") from None
    if (wild := (numbers > LARGEST) | (numbers < -LARGEST)).any():
        at, row = np.argwhere(wild)[0]
        raise ValueError(f"{names[at]} is {numbers[at, row]} in row {row}, beyond ±{LARGEST:g}")
    return numbers


def read_states(table: Columns, name: str, states: Sequence[State], rows: int) -> Array:
    """Returns each row's index in `states` for one column, or `MISSING` where it has no value."""
    if name not in table:
        return np.full(rows, MISSING, np.int8)
    column, numbering = table[name], _Numbering(name, states)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        column = np.asanyarray(column)  # as a pandas column is indexed by label
    try:
        numbers, rest = _number_repeats(column, numbering, rows)
        if len(rest):
            values = _list(column if len(rest) == rows else column[rest])
            numbers[rest] = np.fromiter(map(numbering.__getitem__, values), np.int8, len(rest))
    except TypeError:
        raise ValueError(f"{name} should hold one state per row") from None
    return numbers


def states_in(column: Iterable[Any]) -> list[State]:
    """Returns a column's distinct values, sorted with numbers before text. Gaps are skipped."""
    seen = {_plain(value) for value in _list(column) if not _is_missing(value)}
    return sorted(seen, key=lambda state: (isinstance(state, str), state))


class _Numbering(dict[Any, int]):
    """Maps a value to its state's index, and caches the result.

    Values are matched by their text, because files store every state as text, and because pandas
    turns 1 into 1.0 in a column with gaps.
    """

    def __init__(self, name: str, states: Sequence[State]) -> None:
        self.name, self.spellings = name, [str(_plain(state)) for state in states]

    def __missing__(self, value: Any) -> int:
        if isinstance(value, float) and value != value:
            return MISSING  # not cached, as no NaN equals another
        if _is_missing(value):
            self[value] = MISSING
        elif (spelling := str(_plain(value))) in self.spellings:
            self[value] = self.spellings.index(spelling)
        else:
            raise ValueError(f"{self.name} is {value!r}, not one of {', '.join(self.spellings)}")
        return self[value]


def _number_repeats(column: Any, numbering: _Numbering, rows: int) -> tuple[Array, Array]:
    """Numbers an array's first few distinct values, by comparing the whole array with each in turn.

    Returns every row's number, and the rows that are still to be looked up one by one.
    """
    numbers, unread = np.zeros(rows, np.int8), np.ones(rows, bool)
    if rows and type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "Oiub":
        # An object array's bytes are addresses, and the same address means the same value.
        keys = np.frombuffer(column.tobytes(), f"u{column.itemsize}")
        for _ in range(MAX_COMPARISONS):
            if not unread[first := unread.argmax()]:
                break
            same = keys == keys[first]
            numbers += same.view(np.int8) * numbering[column.item(first)]
            unread ^= same
    return numbers, unread.nonzero()[0]


def _without_gaps(column: Any) -> Any:
    """Replaces None and pandas' NA with NaN, so that a column converts to floats."""
    if getattr(column, "dtype", np.dtype(object)).kind != "O":
        return column
    return [np.nan if _is_missing(value) else value for value in column]


def _list(column: Any) -> Any:
    return column.tolist() if hasattr(column, "tolist") else column


def _plain(value: Any) -> State:
    """Converts a value to a Python string, integer or bool that can name a state."""
    if type(value) is str:
        return value
    value = _list(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int) else str(value)


def _is_missing(value: Any) -> bool:
    # pandas' NA compares as neither true nor false.
    return value is None or (type(value) is not str and str(value == value) != "True")
