"""What the public may ask of a server, and how often."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hazegrid.http.addresses import subscriber
from hazegrid.http.refusals import TurnedAway

STREAM, EXPORT = "/v1/stream", "/v1/export"
# Those that take the operator's token, or erase a contributor's own data, stay open.
OPEN_WHEN_READ_ONLY = ("/v1/batches", "/v1/devices/", "/v1/past/", EXPORT)
READING = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Limits:
    read_only: bool
    queries_a_minute: int  # from an address
    most_streams: int
    streams_an_address: int
    most_exports: int


class Guard:
    """Middleware, because a stream or an export holds its place until its last byte is sent."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._rate = RateLimitItemPerMinute(limits.queries_a_minute)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._open: Counter[tuple[str, str]] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        with ExitStack() as held:
            if scope["type"] == "http" and (path := scope["path"]).startswith("/v1/"):
                if scope["method"] in READING or path == EXPORT:
                    try:
                        self._admit(path, _address(scope), held)
                    except TurnedAway as refusal:
                        fault = {"detail": refusal.detail}
                        answer = JSONResponse(fault, refusal.status_code, refusal.headers)
                elif self._limits.read_only and not path.startswith(OPEN_WHEN_READ_ONLY):
                    detail = "this map is read-only: it takes no photos or reports"
                    answer = JSONResponse({"detail": detail}, 403)
            await answer(scope, receive, send)

    def _admit(self, path: str, address: str | None, held: ExitStack) -> None:
        limits = self._limits
        if address and not self._limiter.hit(self._rate, address):
            wait = self._limiter.get_window_stats(self._rate, address).reset_time - time.time()
            detail = f"an address may make {limits.queries_a_minute:,} queries a minute"
            raise TurnedAway(429, "queries", detail, wait)
        if path == STREAM:
            if address:
                held.enter_context(self._place("streams", address, limits.streams_an_address))
            held.enter_context(self._place("streams", "", limits.most_streams))
        elif path == EXPORT:
            # The route counts those being written, so that a slow client takes no one's place.
            if not limits.most_exports:
                held.enter_context(self._place("exports", "", 0))
            if address:
                held.enter_context(self._place("exports", address, 1))

    @contextmanager
    def _place(self, kind: str, address: str, most: int) -> Iterator[None]:
        if self._open[key := (kind, address)] >= most:
            status, whose = (429, "an address") if address else (503, "this server")
            raise TurnedAway(status, kind, f"too many open {kind}: {whose} may have {most:,}", 30)
        self._open[key] += 1
        try:
            yield
        finally:
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]


def _address(scope: Scope) -> str | None:
    """None for this machine's own programs. A trusted proxy has already named its client."""
    host: str = (scope.get("client") or ["unknown"])[0]
    return None if host in ("127.0.0.1", "::1", "::ffff:127.0.0.1") else subscriber(host)
