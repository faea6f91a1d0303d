"""Tracks each request's resources, and sends its response at the pace that the client reads."""

import asyncio
import time

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hazegrid.http.addresses import client_key
from hazegrid.http.budgets import ByteBudget
from hazegrid.http.connections import CHUNK_BYTES, MAX_HEADERS
from hazegrid.http.usage import Usage

MAX_UNREAD_BYTES = 70_000_000
# Up to this many small chunks are sent in a row, before other requests get to run.
SMALL_CHUNKS, SMALL_CHUNK_BYTES = 16, 4096
MAX_HEAD_BYTES, MAX_PARAMETERS = 24_000, 100
# These routes allow longer queries, because an operator may name every station of a region.
PAST, MAX_PAST_HEAD_BYTES, MAX_PAST_PARAMETERS = "/v1/past/", 80_000, 1000


class UsageMiddleware:
    """ASGI middleware that tracks each request's resources, and releases them when it ends.

    The tracker is a `Usage`, in `scope["usage"]`. The middleware also refuses a request whose query
    or headers are too large.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._unread = app, ByteBudget(MAX_UNREAD_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        address = client_key((scope.get("client") or [""])[0])
        connection = scope.get("state", {}).get("connection")
        usage = scope["usage"] = Usage(address, self._unread, connection)
        response = PacedResponse(usage, send)
        try:
            await (_refusal_of_head(scope) or self._app)(scope, receive, response.send)
            await response.finish()
        finally:
            usage.release()


class PacedResponse:
    """Wraps ASGI's `send`, to write a response in chunks and count the bytes that are unread."""

    def __init__(self, usage: Usage, send: Send) -> None:
        self._usage, self._send = usage, send
        self._start: Message | None = None
        self._whole: bytes | None = None
        self._in_a_row = 0  # chunks sent since the event loop last ran other tasks

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start = message
        elif self._start and not message.get("more_body"):
            self._whole = message.get("body", b"")
        else:
            await self._write(message.get("body", b""), message.get("more_body", False))

    async def finish(self) -> None:
        """Sends a response that was not streamed, which `send` has kept back until now.

        Call it after the route has returned, so that the route's data is freed while the client
        reads.
        """
        if self._whole is not None:
            if len(self._whole) > CHUNK_BYTES:
                await self._usage.hold(self._usage.unread, len(self._whole))
            await self._write(self._whole, False)

    async def _write(self, body: bytes, more: bool) -> None:
        if self._start:
            self._usage.release_slot()
            start, self._start = self._start, None
            await self._send(start)
        for first in range(0, len(body) or 1, CHUNK_BYTES):
            if self._usage.abandoned:
                await asyncio.sleep(0)  # lets uvicorn notice the closed connection
                return
            follows = more or first + CHUNK_BYTES < len(body)
            chunk = memoryview(body)[first : first + CHUNK_BYTES]  # a view, to avoid a copy
            await self._send({"type": "http.response.body", "body": chunk, "more_body": follows})
            self._usage.active_at = time.monotonic()
            self._in_a_row += 1
            if follows and (len(chunk) > SMALL_CHUNK_BYTES or self._in_a_row >= SMALL_CHUNKS):
                self._in_a_row = 0
                await asyncio.sleep(0)  # otherwise a fast reader would starve the others


def _refusal_of_head(scope: Scope) -> ASGIApp | None:
    """Returns a 431 response if the request's path, query and headers are over their limits."""
    query, headers = scope["query_string"], scope["headers"]
    max_bytes, max_parameters = MAX_HEAD_BYTES, MAX_PARAMETERS
    if scope["path"].startswith(PAST):
        max_bytes, max_parameters = MAX_PAST_HEAD_BYTES, MAX_PAST_PARAMETERS
    size = len(scope["path"]) + len(query) + sum(len(name) + len(value) for name, value in headers)
    if size <= max_bytes and len(headers) <= MAX_HEADERS and query.count(b"&") < max_parameters:
        return None
    detail = (
        f"a request may have {max_parameters:,} parameters and {MAX_HEADERS} headers, "
        f"of {max_bytes:,} bytes in all"
    )
    return JSONResponse({"detail": detail}, 431, {"Connection": "close"})
