"""Gives each request its `Usage`, and sends its answer at the pace that the client reads."""

import asyncio
import time

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hazegrid.http.addresses import subscriber
from hazegrid.http.budgets import Budget
from hazegrid.http.connections import MOST_HEADERS, PIECE_BYTES
from hazegrid.http.usage import Usage

MOST_UNREAD_BYTES = 70_000_000
SMALL_PIECES, SMALL_PIECE_BYTES = 16, 4096  # so many are sent in a row
MOST_HEAD_BYTES, MOST_PARAMETERS = 24_000, 100
# An operator may name each of a region's stations.
PAST, MOST_PAST_HEAD_BYTES, MOST_PAST_PARAMETERS = "/v1/past/", 80_000, 1000


class Accounting:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._unread = app, Budget(MOST_UNREAD_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        address = subscriber((scope.get("client") or [""])[0])
        connection = scope.get("state", {}).get("connection")
        usage = scope["usage"] = Usage(address, self._unread, connection)
        answer = Answer(usage, send)
        try:
            await (_refusal_of_head(scope) or self._app)(scope, receive, answer.send)
            await answer.finish()
        finally:
            usage.release()


class Answer:
    def __init__(self, usage: Usage, send: Send) -> None:
        self._usage, self._send = usage, send
        self._start: Message | None = None
        self._whole: bytes | None = None
        self._in_a_row = 0  # pieces sent since it last gave way

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
        elif self._start and not message.get("more_body"):
            self._whole = message.get("body", b"")
        else:
            await self._write(message.get("body", b""), message.get("more_body", False))

    async def finish(self) -> None:
        """A whole answer is sent last, when all that it was made from has been freed."""
        if self._whole is not None:
            if len(self._whole) > PIECE_BYTES:
                await self._usage.hold(self._usage.unread, len(self._whole))
            await self._write(self._whole, False)

    async def _write(self, body: bytes, more: bool) -> None:
        if self._start:
            self._usage.end_turn()
            start, self._start = self._start, None
            await self._send(start)
        for first in range(0, len(body) or 1, PIECE_BYTES):
            if self._usage.abandoned:
                await asyncio.sleep(0)  # for uvicorn to learn of it
                return
            follows = more or first + PIECE_BYTES < len(body)
            piece = memoryview(body)[first : first + PIECE_BYTES]  # no copy waits on a slow reader
            await self._send({"type": "http.response.body", "body": piece, "more_body": follows})
            self._usage.active_at = time.monotonic()
            self._in_a_row += 1
            if follows and (len(piece) > SMALL_PIECE_BYTES or self._in_a_row >= SMALL_PIECES):
                self._in_a_row = 0
                await asyncio.sleep(0)  # or a quick reader would keep all others waiting


def _refusal_of_head(scope: Scope) -> ASGIApp | None:
    query, headers = scope["query_string"], scope["headers"]
    most_bytes, most_parameters = MOST_HEAD_BYTES, MOST_PARAMETERS
    if scope["path"].startswith(PAST):
        most_bytes, most_parameters = MOST_PAST_HEAD_BYTES, MOST_PAST_PARAMETERS
    size = len(scope["path"]) + len(query) + sum(len(name) + len(value) for name, value in headers)
    if size <= most_bytes and len(headers) <= MOST_HEADERS and query.count(b"&") < most_parameters:
        return None
    detail = (
        f"a request may have {most_parameters:,} parameters and {MOST_HEADERS} headers, "
        f"of {most_bytes:,} bytes in all"
    )
    return JSONResponse({"detail": detail}, 431, {"Connection": "close"})
