"""Remembers the last result of a costly computation, for as long as its inputs stay the same."""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Memo(Generic[Result]):
    """A cache of one result. It is never checkpointed, so it must not change any output.

    >>> memo, table = Memo[int](), [1, 2]
    >>> memo.get([table], "sum", lambda: sum(table)), memo.get([table], "sum", lambda: 0)
    (3, 3)
    """

    def __init__(self) -> None:
        self._last: tuple[Sequence[object], object, Result] | None = None

    def get(self, objects: Sequence[object], key: object, compute: Callable[[], Result]) -> Result:
        """Returns the last result if it came from these very `objects` and an equal `key`."""
        if not (self._last and self._last[1] == key and are_same(self._last[0], objects)):
            self._last = objects, key, compute()
        return self._last[2]


def are_same(first: Sequence[object], second: Sequence[object]) -> bool:
    """Returns whether two sequences hold the very same objects, and not just equal ones."""
    return len(first) == len(second) and all(map(is_, first, second))
