"""Reads request bodies, within limits on their size and on the time that they take to arrive."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.types import Message

from hazegrid.domain.errors import explain
from hazegrid.http.budgets import ByteBudget
from hazegrid.http.connections import BODY_SECONDS
from hazegrid.http.queues import RETRY_SECONDS
from hazegrid.http.refusals import RetryLater
from hazegrid.http.usage import Usage

SILENT_SECONDS = 60  # the longest pause allowed in the middle of a body


class LimitedBody:
    """An ASGI `receive` callable that refuses a request as soon as its body breaks a limit.

    The refusal is 413 for a body that is too large, 408 for one that is too slow, and 503 if the
    upload was cut off to make room for others in the byte budget.
    """

    def __init__(
        self, request: Request, max_bytes: int, too_large: str, budget: ByteBudget | None
    ) -> None:
        self._request, self._max_bytes, self._budget = request, max_bytes, budget
        self._too_large = too_large.format(max_bytes)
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
        if size > self._max_bytes:
            raise HTTPException(413, self._too_large)

    def _check_not_cut_off(self) -> None:
        if self._usage.is_cut_off:
            raise RetryLater("busy", "too many uploads are arriving", RETRY_SECONDS)


def limit_body(
    request: Request, max_bytes: int, too_large: str, budget: ByteBudget | None = None
) -> Request:
    """Returns a copy of a request, whose body is limited in size and in its time to arrive.

    `too_large` is the message of the 413, and may have a `{}` field for `max_bytes`. The body's
    bytes count against `budget` until the request ends. Omit the budget only for a body of a few
    kilobytes.
    """
    return Request(request.scope, LimitedBody(request, max_bytes, too_large, budget))


async def read_body(
    request: Request, max_bytes: int, too_large: str, budget: ByteBudget | None = None
) -> bytes:
    """Reads a request's whole body. The limits and parameters are those of `limit_body`."""
    body = bytearray()  # a list of chunks would be far larger, if they came a byte at a time
    async for chunk in limit_body(request, max_bytes, too_large, budget).stream():
        body += chunk
    return bytes(body)


@contextmanager
def invalid_as_422(quote: bool = True) -> Iterator[None]:
    """Turns a validation error into a 422 response, which shows the invalid value if `quote`."""
    try:
        yield
    except ValidationError as error:
        raise HTTPException(422, explain(error, quote=quote)) from None


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """Returns `openapi_extra` for a route that reads its own JSON body, unseen by FastAPI."""
    schema = model.model_json_schema()
    content = {"application/json": {"schema": _inlined(schema, schema.pop("$defs", {}))}}
    return {"requestBody": {"content": content}}


def _inlined(schema: Any, models: dict[str, Any]) -> Any:
    """Replaces references to nested models, which would point nowhere in the OpenAPI document."""
    if isinstance(schema, list):
        return [_inlined(each, models) for each in schema]
    if not isinstance(schema, dict):
        return schema
    whole = models.get(schema.get("$ref", "").rpartition("/")[2], {}) | schema
    return {key: _inlined(each, models) for key, each in whole.items() if key != "$ref"}
