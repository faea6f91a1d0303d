"""Bounds the bytes that wait on clients: bodies that are arriving, and answers not yet read."""

import asyncio
import time
from collections import Counter
from typing import Protocol

STALLED_SECONDS = 3
LOOK_SECONDS = 0.05
# Before a client that is still moving is cut off, room is awaited for a time that suits its size.
WAIT_SECONDS_A_BYTE, MOST_WAIT_SECONDS = 1e-6, 15
SMALL_HOLDERS_SHARE = 1.25  # of the budget, so that they need not push large ones out
# Each holder of more than this may have a temporary file open.
IN_MEMORY_BYTES, MOST_FILES = 1024 * 1024, 64


class Holder(Protocol):
    address: str
    active_at: float  # when its client last sent or read something
    waits_on_client: bool

    def cut_off(self) -> None:
        """Ends its request, and gives back all that it holds at once."""


class Budget:
    """When it is full, room is made at the cost of a stalled client, or else of the greediest.

    So slow clients are served while there is room, and can never shut others out.
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._held: Counter[Holder] = Counter()
        self._large: set[Holder] = set()

    async def make_room(self, holder: Holder, size: int) -> bool:
        """False if the holder should be cut off itself."""
        deadline = time.monotonic() + min(size * WAIT_SECONDS_A_BYTE, MOST_WAIT_SECONDS)
        while self._would_overflow(holder, size):
            now = time.monotonic()
            victim = self._victim(holder, size, now)
            if now < deadline and (victim is holder or now - victim.active_at < STALLED_SECONDS):
                await asyncio.sleep(LOOK_SECONDS)
                holder.active_at = time.monotonic()  # the wait is not its client's doing
            elif victim is holder:
                return False
            else:
                victim.cut_off()
        return True

    def add(self, holder: Holder, size: int) -> None:
        """A negative size gives bytes back."""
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
        self.add(holder, -self._held[holder])

    def _would_overflow(self, holder: Holder, size: int) -> bool:
        if self._bytes == self._held[holder]:  # alone, it may take more than the budget
            return False
        share = 1 if self._held[holder] + size > IN_MEMORY_BYTES else SMALL_HOLDERS_SHARE
        return self._bytes + size > share * self._most_bytes or self._lacks_a_file(holder, size)

    def _lacks_a_file(self, holder: Holder, size: int) -> bool:
        grows_large = holder not in self._large and self._held[holder] + size > IN_MEMORY_BYTES
        return grows_large and len(self._large) >= MOST_FILES

    def _victim(self, holder: Holder, size: int, now: float) -> Holder:
        by_address = Counter({holder.address: size})
        for each, held in self._held.items():
            by_address[each.address] += held

        def blame(each: Holder) -> tuple[bool, int, float]:
            silent = now - each.active_at
            return silent >= STALLED_SECONDS, by_address[each.address], silent

        holders = self._large if self._lacks_a_file(holder, size) else self._held
        return max((each for each in holders if each.waits_on_client), key=blame, default=holder)
