"""Tracks the resources that one request holds, and releases them however the request ends."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from hazegrid import metrics
from hazegrid.http.budgets import ByteBudget
from hazegrid.http.connections import Connection
from hazegrid.http.queues import WorkQueue


class Usage:
    """The resources of one request: a slot in a work queue, bytes in budgets, and open files.

    A request must not hold a slot while it waits on its client, or slow clients could block all
    work. `unread` is the server's budget for responses that clients have yet to read.
    """

    def __init__(
        self, address: str, unread: ByteBudget, connection: Connection | None = None
    ) -> None:
        self.address, self.unread = address, unread
        self.active_at, self.waits_on_client = time.monotonic(), False
        self.closing = ExitStack()  # closes the files that the response is read from
        self.is_cut_off = False
        # Set while a body arrives. `cut_off` then calls it, so that the client gets a 503.
        self.interrupt: Callable[[], None] | None = None
        self._connection = connection
        self._slot: tuple[WorkQueue, float] | None = None
        self._budgets: set[ByteBudget] = set()

    @property
    def abandoned(self) -> bool:
        """Whether the client's connection has closed. Any thread may read this."""
        return bool(self._connection and self._connection.closed)

    def check_not_abandoned(self) -> None:
        if self.abandoned:
            raise HTTPException(400, "the client has gone")

    async def acquire_slot(self, queue: WorkQueue, cost: float = 1) -> None:
        """Waits for a slot in a work queue, after releasing any slot that the request has.

        The slot is held until `release_slot` is called or the response starts.
        """
        self.release_slot()
        await queue.enter(self.address, cost)
        self._slot = queue, cost
        self.check_not_abandoned()

    def release_slot(self) -> None:
        if self._slot:
            (queue, cost), self._slot = self._slot, None
            queue.leave(cost)

    async def hold(self, budget: ByteBudget, size: int) -> None:
        """Counts `size` more bytes of this request against a byte budget, waiting for room.

        If no room can be made, the request is cut off.
        """
        self.active_at, self.waits_on_client = time.monotonic(), True
        if not await budget.make_room(self, size):
            self.cut_off()
        if not self.is_cut_off:
            budget.add(self, size)
            self._budgets.add(budget)

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """Counts `size` bytes of a streamed response as unread while the block sends them.

        Before the block runs, it releases the request's work slot, so that a slow client has none.
        """
        await self.hold(self.unread, size)
        self.release_slot()
        try:
            yield
        finally:
            self.unread.add(self, -size)

    def cut_off(self) -> None:
        """Ends the request to make room for others, and releases its bytes at once."""
        self.is_cut_off = True
        self._release_bytes()
        if self.interrupt:
            self.interrupt()
        elif self._connection and not self._connection.closed:
            metrics.TURNED_AWAY.labels("slow-reader").inc()
            self._connection.abort()

    def release(self) -> None:
        """Releases the request's slot, bytes and files. The middleware calls it at the end."""
        self.release_slot()
        self._release_bytes()
        self.closing.close()

    def _release_bytes(self) -> None:
        while self._budgets:
            self._budgets.pop().release(self)


async def usage_of(request: Request) -> Usage:
    usage: Usage = request.scope["usage"]
    return usage


RequestUsage = Annotated[Usage, Depends(usage_of)]
