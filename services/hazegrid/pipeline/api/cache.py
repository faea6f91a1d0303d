"""Caches for values whose keys determine them, so that an entry can never be out of date."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from hazegrid.http.usage import Usage
from hazegrid.pipeline.api.costs import QueryQueues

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


class SharedResults(Generic[Value]):
    """A cache for results that many requests want at once, such as the tiles of one view.

    `size_of` gives the bytes of a result's data.
    """

    def __init__(
        self, queries: QueryQueues, max_bytes: int, size_of: Callable[[Value], int]
    ) -> None:
        self._queries, self._size_of = queries, size_of
        self._cache = SizedCache[Value](max_bytes)
        self._computing = WeakValueDictionary[Hashable, asyncio.Lock]()

    def cached(self, key: Hashable) -> Value | None:
        return self._cache.get(key)

    async def get(
        self, usage: Usage, key: Hashable, memory: float, compute: Callable[[], Value]
    ) -> Value:
        """Returns a result, which is computed as a query that needs `memory` bytes if it is new.

        Other requests for it wait meanwhile, and give up their turns in the queue as they do.
        """
        if (result := self.cached(key)) is not None:
            return result
        usage.release_slot()
        async with self._computing.setdefault(key, asyncio.Lock()):
            if (result := self.cached(key)) is None:
                await self._queries.admit(usage)
                result = await self._queries.run(usage, memory, compute)
                self._cache.put(key, result, self._size_of(result))
        await self._queries.admit(usage)
        return result
