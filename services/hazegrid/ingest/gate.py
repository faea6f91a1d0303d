"""Limits on what may be sent."""

import asyncio
import ipaddress
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import HTTPException, Request
from limits import RateLimitItem
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from pydantic import BaseModel
from starlette.types import Message

from hazegrid.domain.photos import MOST_PHOTO_BYTES

MOST_BYTES_ARRIVING = 8 * MOST_PHOTO_BYTES  # over all uploads at once
UPLOAD_SECONDS = 300
FORM_BYTES = 10_000  # beside the file


class Gate:
    """Rates and sizes, counted in this process alone."""

    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._arriving = 0

    def admit(self, limit: RateLimitItem, what: str, who: str) -> None:
        if not self._limiter.hit(limit, what, who):
            wait = self._limiter.get_window_stats(limit, what, who).reset_time - time.time()
            headers = {"Retry-After": str(max(math.ceil(wait), 1))}
            raise HTTPException(429, f"at most {limit.amount:,} {what} an hour", headers)

    @asynccontextmanager
    async def metered(self, request: Request) -> AsyncIterator[Request]:
        """The same request, cut off as soon as its body is too large or too slow."""
        size = 0

        def check(total: int) -> None:
            if total > MOST_PHOTO_BYTES + FORM_BYTES:
                raise HTTPException(413, f"the photo is over {MOST_PHOTO_BYTES // 10**6} MB")
            if self._arriving > MOST_BYTES_ARRIVING:
                raise HTTPException(503, "too many photos are arriving", {"Retry-After": "10"})

        async def receive() -> Message:
            nonlocal size
            try:
                message = await asyncio.wait_for(request.receive(), deadline - time.monotonic())
            except TimeoutError:
                raise HTTPException(408, f"the upload took over {UPLOAD_SECONDS} s") from None
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "the upload was cut short")
            size += len(message.get("body", b""))
            self._arriving += len(message.get("body", b""))
            check(size)
            return message

        deadline = time.monotonic() + UPLOAD_SECONDS
        check(int(request.headers.get("content-length", 0)))
        try:
            yield Request(request.scope, receive)
        finally:
            self._arriving -= size


async def read_body(request: Request, most: int, too_large: str) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, too_large.format(most))
    return bytes(body)


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """FastAPI cannot describe a body that the route reads for itself."""
    return {"content": {"application/json": {"schema": model.model_json_schema()}}}


def address_of(request: Request) -> str:
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    # One IPv6 subscriber holds a whole /64.
    return str(address.ipv4_mapped or ipaddress.ip_network((int(address) >> 64 << 64, 64)))
