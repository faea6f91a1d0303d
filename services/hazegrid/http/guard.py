"""Applies the operator's limits on public requests: query rates, streams, exports, read-only."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hazegrid.http.addresses import client_key
from hazegrid.http.file_limits import socket_limits
from hazegrid.http.refusals import RetryLater
from hazegrid.http.settings import WebsiteSettings

STREAM, EXPORT = "/v1/stream", "/v1/export"
# These routes need an operator's token, erase a device's own data, set a cookie, or only read.
OPEN_WHEN_READ_ONLY = ("/v1/batches", "/v1/devices/", "/v1/past/", EXPORT)
UNSUBSCRIBE = ("DELETE", "/v1/subscription")  # which is open too
READ_METHODS = ("GET", "HEAD", "OPTIONS")
SLOT_RETRY_SECONDS = 30
# One view of a map takes dozens of tiles, so they have a higher rate, which is counted apart.
TILES, TILES_A_QUERY = "/v1/tiles/", 5


class Guard:
    """ASGI middleware that refuses the `/v1/` requests that are over the operator's limits.

    It is middleware, and not a route's dependency, because a stream or an export holds its slot
    until its last byte is sent.
    """

    def __init__(self, app: ASGIApp, limits: WebsiteSettings) -> None:
        self._app, self._limits = app, limits
        self._max_streams = socket_limits(limits.most_streams).streams
        self._rates = {
            "queries": RateLimitItemPerMinute(limits.queries_a_minute),
            "requests for tiles": RateLimitItemPerMinute(limits.queries_a_minute * TILES_A_QUERY),
        }
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._open: Counter[tuple[str, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app
        with ExitStack() as held:
            if scope["type"] == "http" and (path := scope["path"]).startswith("/v1/"):
                if scope["method"] in READ_METHODS or path == EXPORT:
                    try:
                        self._admit(path, _address(scope), held)
                    except RetryLater as refusal:
                        body = {"detail": refusal.detail}
                        respond = JSONResponse(body, refusal.status_code, refusal.headers)
                elif self._limits.read_only and not _is_always_open(scope["method"], path):
                    detail = "this map is read-only: it takes no photos, reports or subscriptions"
                    respond = JSONResponse({"detail": detail}, 403)
            await respond(scope, receive, send)

    def _admit(self, path: str, address: str | None, held: ExitStack) -> None:
        limits = self._limits
        rate = self._rates[kind := "requests for tiles" if path.startswith(TILES) else "queries"]
        if address and not self._limiter.hit(rate, address):
            wait = self._limiter.get_window_stats(rate, address).reset_time - time.time()
            detail = f"an address may make {rate.amount:,} {kind} a minute"
            raise RetryLater("queries", detail, wait, status=429)
        if path == STREAM:
            if address:
                held.enter_context(self._slot("streams", address, limits.streams_an_address))
            held.enter_context(self._slot("streams", "", self._max_streams))
        elif path == EXPORT:
            # The route limits how many exports are being written, so that a slow download takes
            # none of the server's slots. A limit of 0 here refuses exports that are turned off.
            if not limits.most_exports:
                held.enter_context(self._slot("exports", "", 0))
            if address:
                held.enter_context(self._slot("exports", address, 1))

    @contextmanager
    def _slot(self, kind: str, address: str, limit: int) -> Iterator[None]:
        """Counts one open stream or export against `limit` until the block ends.

        The limit is for one address, or for the whole server if `address` is empty. Raises
        `RetryLater` if the limit has been reached.
        """
        if self._open[key := (kind, address)] >= limit:
            status, whose = (429, "an address") if address else (503, "this server")
            detail = f"too many open {kind}: {whose} may have {limit:,}"
            raise RetryLater(kind, detail, SLOT_RETRY_SECONDS, status)
        self._open[key] += 1
        try:
            yield
        finally:
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]


def _is_always_open(method: str, path: str) -> bool:
    return path.startswith(OPEN_WHEN_READ_ONLY) or (method, path) == UNSUBSCRIBE


def _address(scope: Scope) -> str | None:
    """Returns a client's rate-limit key, or None for localhost, which has no per-address limits.

    If the request came through a trusted proxy, uvicorn has already put the real client in `scope`.
    """
    host: str = (scope.get("client") or ["unknown"])[0]
    return None if host in ("127.0.0.1", "::1", "::ffff:127.0.0.1") else client_key(host)
