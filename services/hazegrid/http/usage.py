"""What one request is using. All of it is given back when the request ends, however it does."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from hazegrid import metrics
from hazegrid.http.budgets import Budget
from hazegrid.http.connections import Connection
from hazegrid.http.queues import WorkQueue


class Usage:
    """A request never has a turn at work while it waits on its client."""

    def __init__(self, address: str, unread: Budget, connection: Connection | None = None) -> None:
        self.address, self.unread = address, unread
        self.active_at, self.waits_on_client = time.monotonic(), False
        self.closing = ExitStack()  # for files that its answer is read from
        self.is_cut_off = False
        # While a body arrives, its reader ends the request, as the client can still be told why.
        self.interrupt: Callable[[], None] | None = None
        self._connection = connection
        self._turn: tuple[WorkQueue, float] | None = None
        self._budgets: set[Budget] = set()

    @property
    def abandoned(self) -> bool:
        """No one will read the answer. Any thread may ask."""
        return bool(self._connection and self._connection.closed)

    def check_not_abandoned(self) -> None:
        if self.abandoned:
            raise HTTPException(400, "the client has gone")

    async def take_turn(self, queue: WorkQueue, cost: float = 1) -> None:
        """In place of any other. It lasts until `end_turn`, or until the answer starts."""
        self.end_turn()
        await queue.enter(self.address, cost)
        self._turn = queue, cost
        self.check_not_abandoned()

    def end_turn(self) -> None:
        if self._turn:
            (queue, cost), self._turn = self._turn, None
            queue.leave(cost)

    async def hold(self, budget: Budget, size: int) -> None:
        """Counts bytes that wait on the client. If no room can be made, it is cut off."""
        self.active_at, self.waits_on_client = time.monotonic(), True
        if not await budget.make_room(self, size):
            self.cut_off()
        if not self.is_cut_off:
            budget.add(self, size)
            self._budgets.add(budget)

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """Of a part of an answer, which was made in the turn that this ends."""
        await self.hold(self.unread, size)
        self.end_turn()
        try:
            yield
        finally:
            self.unread.add(self, -size)

    def cut_off(self) -> None:
        self.is_cut_off = True
        self._release_bytes()
        if self.interrupt:
            self.interrupt()
        elif self._connection and not self._connection.closed:
            metrics.TURNED_AWAY.labels("slow-reader").inc()
            self._connection.abort()

    def release(self) -> None:
        self.end_turn()
        self._release_bytes()
        self.closing.close()

    def _release_bytes(self) -> None:
        while self._budgets:
            self._budgets.pop().release(self)


async def usage_of(request: Request) -> Usage:
    usage: Usage = request.scope["usage"]
    return usage


RequestUsage = Annotated[Usage, Depends(usage_of)]
