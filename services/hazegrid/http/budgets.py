"""Limits the bytes that a server holds for its clients: arriving bodies and unread responses."""

import asyncio
import time
from collections import Counter
from typing import Protocol

STALLED_SECONDS = 3  # a client that sends or reads nothing for this long has stalled
POLL_SECONDS = 0.05
# A request waits for a time in proportion to its size before an active client is evicted for it.
WAIT_SECONDS_PER_BYTE, MAX_WAIT_SECONDS = 1e-6, 15
# Small requests may overfill the budget by this factor, so that they need not evict large ones.
SMALL_HOLDERS_SHARE = 1.25
# A request that holds more than IN_MEMORY_BYTES may have a temporary file open.
IN_MEMORY_BYTES, MAX_FILES = 1024 * 1024, 64


class Holder(Protocol):
    """A request that holds bytes of a budget."""

    address: str
    active_at: float  # when its client last sent or read something
    waits_on_client: bool

    def cut_off(self) -> None:
        """Ends the request. It must release all of the request's bytes before it returns."""


class ByteBudget:
    """A limit on the total bytes that requests may hold while they wait on their clients.

    When the budget is full, it evicts a stalled client, or else, after a short wait, a client of
    the address that holds the most. So slow clients are served while there is room, and are cut off
    when others need it. Use it only on the event loop's thread.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._bytes = max_bytes, 0
        self._held: Counter[Holder] = Counter()
        self._large: set[Holder] = set()

    async def make_room(self, holder: Holder, size: int) -> bool:
        """Waits, or cuts off other requests, until `holder` can add `size` bytes to the budget.

        Returns False if `holder` is itself the request that should be cut off.
        """
        deadline = time.monotonic() + min(size * WAIT_SECONDS_PER_BYTE, MAX_WAIT_SECONDS)
        while self._would_overflow(holder, size):
            now = time.monotonic()
            victim = self._victim(holder, size, now)
            if now < deadline and (victim is holder or now - victim.active_at < STALLED_SECONDS):
                await asyncio.sleep(POLL_SECONDS)
                holder.active_at = time.monotonic()  # so that this wait is not taken for a stall
            elif victim is holder:
                return False
            else:
                victim.cut_off()
        return True

    def add(self, holder: Holder, size: int) -> None:
        """Counts `size` more bytes against a holder. A negative size releases bytes."""
        size = max(size, -self._held[holder])
        self._bytes += size
        self._held[holder] += size
        if self._held[holder] > IN_MEMORY_BYTES:
            self._large.add(holder)
        else:
            self._large.discard(holder)
        if not self._held[holder]:
            del self._held[holder]

    def release(self, holder: Holder) -> None:
        """Releases all of a holder's bytes."""
        self.add(holder, -self._held[holder])

    def _would_overflow(self, holder: Holder, size: int) -> bool:
        if self._bytes == self._held[holder]:  # a lone holder may exceed the budget
            return False
        share = 1 if self._held[holder] + size > IN_MEMORY_BYTES else SMALL_HOLDERS_SHARE
        return self._bytes + size > share * self._max_bytes or self._lacks_a_file(holder, size)

    def _lacks_a_file(self, holder: Holder, size: int) -> bool:
        grows_large = holder not in self._large and self._held[holder] + size > IN_MEMORY_BYTES
        return grows_large and len(self._large) >= MAX_FILES

    def _victim(self, holder: Holder, size: int, now: float) -> Holder:
        """Chooses the request to cut off, among those that are waiting on their clients.

        A stalled client goes first, then one from the address that holds the most bytes, then the
        longest idle. If there is no candidate, `holder` itself is returned.
        """
        by_address = Counter({holder.address: size})
        for each, held in self._held.items():
            by_address[each.address] += held

        def eviction_rank(each: Holder) -> tuple[bool, int, float]:
            idle = now - each.active_at
            return idle >= STALLED_SECONDS, by_address[each.address], idle

        holders = self._large if self._lacks_a_file(holder, size) else self._held
        return max(
            (each for each in holders if each.waits_on_client), key=eviction_rank, default=holder
        )
