"""A cache for values whose keys determine them, so that an entry can never be out of date."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

ENTRY_BYTES = 2000  # for a key and the objects around a value's data


class SizedCache(Generic[Value]):
    """Keeps the most recently used values that fit in `max_bytes`.

    It is safe to share between threads. They share its values too, and must not change them.
    """

    def __init__(self, max_bytes: int) -> None:
        self._room, self._lock = max_bytes, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        """Adds a value whose data take `size` bytes, unless the key is already there."""
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size + ENTRY_BYTES
                self._room -= size + ENTRY_BYTES
            while self._room < 0:
                _, (_, freed) = self._entries.popitem(last=False)
                self._room += freed
