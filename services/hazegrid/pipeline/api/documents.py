"""Keeps large stored documents in memory, decoded, for as long as they stay the same."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from hazegrid.storage.damage import reading
from hazegrid.storage.store import Store

Content = TypeVar("Content")

MAX_BYTES = 100_000_000
# S3 dates objects to the second, so a second write within this time may not change the date.
SETTLING_SECONDS = 2


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    written: datetime | None = None  # the object's date in the store
    first_seen: float = 0  # when that date was first seen, on the monotonic clock
    is_settled: bool = False  # any further write is sure to change the date
    digest: bytes = b""
    content: Any = None
    size: int = 0


class DocumentCache:
    """A least-recently-used cache that checks the store on every read, so it is never stale.

    It is safe to share between threads. They share its contents too, and must not change them.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._entries: dict[str, _Entry] = {}  # by key, least recently used first

    def find(
        self, key: str, decode: Callable[[bytes], Content], size_of: Callable[[Content], int]
    ) -> Content | None:
        """Returns a decoded object, or None if it is absent. `size_of` gives its bytes in memory.

        Threads that want the same object wait for one of them to decode it.
        """
        try:
            written = self._store.written_at(key)
        except FileNotFoundError:
            return None
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _Entry())
        with entry.lock:
            if written != entry.written:
                entry.written, entry.first_seen, entry.is_settled = written, time.monotonic(), False
            if not entry.is_settled:
                is_settled = time.monotonic() - entry.first_seen > SETTLING_SECONDS
                if (stored := self._store.get(key)) is None:
                    return None
                with reading(key):
                    if (digest := hashlib.sha256(stored).digest()) != entry.digest:
                        entry.content = decode(stored)
                        entry.digest, entry.size = digest, size_of(entry.content)
                        self._evict()
                entry.is_settled = is_settled
            content: Content = entry.content
        return content

    def _evict(self) -> None:
        with self._lock:
            excess = sum(each.size for each in self._entries.values()) - MAX_BYTES
            for key in [*self._entries][:-1]:
                if excess > 0:
                    excess -= self._entries.pop(key).size
