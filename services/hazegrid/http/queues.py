"""Limits how much work a server does at once, by each request's estimated cost."""

import asyncio
from collections import deque
from typing import NamedTuple

from hazegrid.http.refusals import RetryLater

WAIT_SECONDS = 20  # the web pages time out after 30 s
RETRY_SECONDS = 10


class Waiter(NamedTuple):
    """A queued request. Its future becomes True if it is admitted, and False if it is refused."""

    cost: float
    admitted: asyncio.Future[bool]


class WorkQueue:
    """A weighted semaphore that serves client addresses in round-robin order.

    An address that asks for much therefore mostly delays itself. If more than `max_waiting`
    requests wait, the newest request of the address with the longest queue is refused. Use it only
    on the event loop's thread.
    """

    def __init__(self, name: str, capacity: float, max_waiting: int) -> None:
        self._name, self._capacity, self._max_waiting = name, capacity, max_waiting
        self._running: list[float] = []
        self._waiting: dict[str, deque[Waiter]] = {}  # the next to be served comes first

    async def enter(self, address: str, cost: float) -> None:
        """Waits until `cost` fits in the capacity. The caller must then call `leave(cost)`.

        Work that costs more than the whole capacity runs alone. Raises `RetryLater` if the wait is
        too long or the queue is full.
        """
        waiter = Waiter(cost, asyncio.get_running_loop().create_future())
        self._waiting.setdefault(address, deque()).append(waiter)
        self._admit()
        if sum(map(len, self._waiting.values())) > self._max_waiting:
            longest = max(reversed(self._waiting), key=lambda each: len(self._waiting[each]))
            self._refuse(longest, self._waiting[longest][-1])
        try:
            if not waiter.admitted.done():
                await asyncio.wait([waiter.admitted], timeout=WAIT_SECONDS)
        except asyncio.CancelledError:
            if waiter.admitted.done() and waiter.admitted.result():
                self.leave(cost)
            raise
        finally:
            if not waiter.admitted.done():
                self._refuse(address, waiter)
        if not waiter.admitted.result():
            raise RetryLater(self._name, f"too many {self._name} are waiting", RETRY_SECONDS)

    def leave(self, cost: float) -> None:
        self._running.remove(cost)
        self._admit()

    def _admit(self) -> None:
        while self._waiting:
            address, line = next(iter(self._waiting.items()))
            if self._running and sum(self._running) + line[0].cost > self._capacity:
                return
            waiter = line.popleft()
            self._running.append(waiter.cost)
            waiter.admitted.set_result(True)
            del self._waiting[address]
            if line:
                self._waiting[address] = line

    def _refuse(self, address: str, waiter: Waiter) -> None:
        self._waiting[address].remove(waiter)
        if not self._waiting[address]:
            del self._waiting[address]
        waiter.admitted.set_result(False)
        self._admit()
