"""Reads request bodies, within limits of size and time."""

import asyncio
import time

from fastapi import HTTPException, Request
from starlette.types import Message

from hazegrid.http.budgets import Budget
from hazegrid.http.connections import BODY_SECONDS
from hazegrid.http.queues import RETRY_SECONDS
from hazegrid.http.refusals import TurnedAway
from hazegrid.http.usage import Usage

SILENT_SECONDS = 60


class LimitedBody:
    """An ASGI `receive`, which raises the refusal as soon as the body is too large or too slow."""

    def __init__(self, request: Request, most: int, too_large: str, budget: Budget | None) -> None:
        self._request, self._most, self._budget = request, most, budget
        self._too_large = too_large.format(most)
        self._size, self._deadline = 0, time.monotonic() + BODY_SECONDS
        self._timeout: asyncio.Timeout | None = None
        self._usage: Usage = request.scope["usage"]
        self._check_size(int(request.headers.get("content-length", 0)))

    async def __call__(self) -> Message:
        usage = self._usage
        usage.interrupt = self._interrupt
        message = await self._next()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the upload was cut short")
        self._size += (size := len(message.get("body", b"")))
        self._check_size(self._size)
        if self._budget:
            await usage.hold(self._budget, size)
        self._check_not_cut_off()
        if not message.get("more_body"):
            usage.interrupt, usage.waits_on_client = None, False
        return message

    async def _next(self) -> Message:
        self._check_not_cut_off()
        seconds = min(SILENT_SECONDS, self._deadline - time.monotonic())
        try:
            async with asyncio.timeout(seconds) as self._timeout:
                return await self._request.receive()
        except TimeoutError:
            self._check_not_cut_off()
            detail = f"the upload took over {BODY_SECONDS} s, or paused for {SILENT_SECONDS} s"
            raise HTTPException(408, detail) from None
        finally:
            self._timeout = None

    def _interrupt(self) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)

    def _check_size(self, size: int) -> None:
        if size > self._most:
            raise HTTPException(413, self._too_large)

    def _check_not_cut_off(self) -> None:
        if self._usage.is_cut_off:
            raise TurnedAway(503, "busy", "too many uploads are arriving", RETRY_SECONDS)


def limited(request: Request, most: int, too_large: str, budget: Budget | None = None) -> Request:
    """`too_large` may have a field for `most`. Only a body of a few kilobytes needs no budget."""
    return Request(request.scope, LimitedBody(request, most, too_large, budget))


async def read_body(
    request: Request, most: int, too_large: str, budget: Budget | None = None
) -> bytes:
    body = bytearray()  # a list of pieces would be far larger, if they came a byte at a time
    async for piece in limited(request, most, too_large, budget).stream():
        body += piece
    return bytes(body)
