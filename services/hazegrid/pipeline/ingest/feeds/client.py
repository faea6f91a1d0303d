"""The HTTP client through which the feeds call public services.

It retries transient failures with exponential back-off. When a service asks for a pause, the client
records that in the stored quota, so that every replica obeys it. Calls to a Hazegrid server use
`hazegrid.http.client` instead.
"""

import logging
import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from typing import Literal, TypeVar
from urllib.parse import unquote_plus

import httpx
from pydantic import ValidationError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from hazegrid.pipeline.ingest.feeds.quota import Banned, Quota

BACK_OFF_SECONDS = 1.0  # before the first retry; doubled for each further one
PAUSE_SECONDS = 60  # used when a service asks for a pause but does not say how long
MAX_PAUSE_SECONDS = 24 * 3600
MAX_DETAIL_READ, MAX_DETAIL_SHOWN = 2000, 300  # characters of a service's error message
URL_DELIMITER, MIN_SECRET = re.compile(r"[/?&=:@;]"), 6  # shorter parts are words such as `https`

# These libraries log each URL, and Open-Meteo's URL holds the API key.
for library in ("httpx", "httpcore"):
    logging.getLogger(library).setLevel(logging.WARNING)

Reason = Literal[
    "key", "banned", "rate", "network", "server", "refused", "missing", "reply", "too-large",
    "slow", "empty", "table", "old",
]  # fmt: skip
Result = TypeVar("Result")


class FeedFailed(Exception):
    """A call or a poll failed. `reason` is shown in the feed's status and in its metrics."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class FeedClient:
    """Calls one public service within its quota, with retries, and keeps its key out of errors.

    Setting the `stopping` event ends any wait.
    """

    def __init__(self, quota: Quota, key: str, stopping: threading.Event) -> None:
        self._quota, self._key, self._stopping = quota, key, stopping
        self._policy = quota.policy
        self.deadline = math.inf  # on the monotonic clock; no call or wait goes past it

    def get(
        self,
        url: str,
        read: Callable[[bytes], Result],
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        calls: int = 1,
        seconds: float = 30,
    ) -> Result:
        """Sends a GET request, and returns the reply's body as parsed by `read`.

        `read` must raise `ValueError` if the body is not what was asked for. `calls` is how many
        calls the service charges for the request, and `seconds` is the network timeout. This waits
        while the quota is used up. It raises `FeedFailed` if a failure is not transient, or if the
        attempts or the time run out.
        """

        def attempt() -> Result:
            self._take(calls)
            body = bytearray()
            try:
                timeout = min(seconds, self._seconds_left())
                request = _client().build_request(
                    "GET", url, params=params, headers=headers, timeout=timeout
                )
                with closing(self._send(request)) as reply:
                    self._obey_limits(reply)
                    self._receive(reply, body)
                    self._check(reply, body)
                    return read(bytes(body))
            except httpx.HTTPError as error:
                failure = self.failure("network", f"{type(error).__name__}: {error}")
            except ValidationError as error:  # its own text quotes the reply
                failure = self.failure("reply", f"a faulty reply: {error.errors()[0]['msg']}")
            except ValueError as error:
                failure = self.failure("reply", f"a faulty reply: {error}")
            finally:
                self._quota.settle(len(body))
            raise failure  # outside `except`, so that no traceback shows the key

        return Retrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(self._policy.attempts),
            wait=wait_exponential(BACK_OFF_SECONDS),
            sleep=self._wait,
            reraise=True,
        )(attempt)

    def calls_left(self, seconds: int) -> float:
        """Returns the calls that all cities together may still make in a window of `seconds`."""
        return self._quota.calls_left(seconds, time.time())

    def _send(self, request: httpx.Request) -> httpx.Response:
        """Follows the redirects that the policy allows. httpx would read their bodies unbounded."""
        reply = _client().send(request, stream=True)
        for _ in range(self._policy.redirects):
            if moved := reply.next_request:
                reply.close()
                reply = _client().send(moved, stream=True)
        return reply

    def _take(self, calls: int) -> None:
        """Waits until the quota has room for the calls, and reserves them."""
        try:
            while wait := self._quota.take(calls, time.time()):
                self._wait(wait)
        except Banned as ban:
            raise FeedFailed("banned", str(ban)) from None

    def _obey_limits(self, reply: httpx.Response) -> None:
        """Pauses the calls of every city and replica, if the reply asks for a pause or is a ban."""
        status, headers = reply.status_code, reply.headers
        if status in self._policy.bans_on:
            self._quota.ban(time.time())
        elif (
            status in self._policy.pauses_on
            or (status == 503 and "retry-after" in headers)
            or headers.get("x-ratelimit-remaining") == "0"
        ):
            self._quota.pause(_pause_asked(headers), time.time())

    def _receive(self, reply: httpx.Response, body: bytearray) -> None:
        for part in reply.iter_bytes():
            body += part
            self._seconds_left()
            if len(body) > (limit := self._policy.bytes_per_reply):
                raise FeedFailed("too-large", f"a reply of over {limit:,} bytes")

    def _check(self, reply: httpx.Response, body: bytearray) -> None:
        status, quotes = reply.status_code, self._policy.quotes_errors
        if reply.is_redirect:
            detail = f": moved to {reply.headers.get('location')}" * quotes
            raise self.failure("refused", f"{status}{detail}")
        if status != 200:
            reasons: dict[int, Reason] = {404: "missing", 408: "server"}
            reasons |= dict.fromkeys((401, 403) if self._key else (), "key")
            reasons |= dict.fromkeys(self._policy.pauses_on, "rate")
            reasons |= dict.fromkeys(self._policy.bans_on, "banned")
            reason = reasons.get(status, "server" if status >= 500 else "refused")
            raise self.failure(reason, str(status) + f": {body.decode(errors='replace')}" * quotes)
        if (age := _age_seconds(reply.headers)) > self._policy.max_age_seconds:
            raise self.failure("old", f"it was last changed {age / 3600:,.1f} hours ago")

    def failure(self, reason: Reason, detail: str, length: int = MAX_DETAIL_SHOWN) -> FeedFailed:
        """Builds a failure whose message is safe to show: one short line, without the key."""
        # The key may be a whole address, of which a service can quote any part.
        parts = {*URL_DELIMITER.split(f"{self._key}/{unquote_plus(self._key)}")}
        secrets = [self._key, *(part for part in parts if len(part) >= MIN_SECRET)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            detail = detail.replace(secret, "***")
        words = "".join(c if c.isprintable() else " " for c in detail[:MAX_DETAIL_READ]).split()
        return FeedFailed(reason, " ".join(words)[:length])

    def _seconds_left(self) -> float:
        """Returns the seconds until the deadline.

        Raises `FeedFailed` if the deadline has passed, or if the `stopping` event is set.
        """
        if (left := self.deadline - time.monotonic()) <= 0 or self._stopping.is_set():
            raise FeedFailed("slow", "it ran out of time")
        return left

    def _wait(self, seconds: float) -> None:
        if seconds > self._seconds_left():
            raise FeedFailed("slow", f"the next call would have to wait {seconds:.0f} s")
        self._stopping.wait(seconds)
        self._seconds_left()


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, FeedFailed) and error.reason in ("rate", "network", "server", "reply")


def _age_seconds(headers: httpx.Headers) -> float:
    """Returns how long before the reply its content changed, by the server's clock, or else 0."""
    try:
        now, changed = (parsedate_to_datetime(headers[name]) for name in ("date", "last-modified"))
        return (now - changed).total_seconds()
    except (KeyError, TypeError, ValueError):
        return 0


def _pause_asked(headers: httpx.Headers) -> float:
    """Returns the seconds for which a reply's headers ask the client to pause.

    A header may hold seconds, a Unix time or an HTTP date. OpenAQ's docs call its header a
    timestamp while their example shows seconds, so the two are told apart by size.
    """
    asked, now = headers.get("retry-after") or headers.get("x-ratelimit-reset", ""), time.time()
    seconds: float = PAUSE_SECONDS
    with suppress(ValueError):  # a time is by the service's clock, which may not be ours
        now = parsedate_to_datetime(headers.get("date", "")).timestamp()
    with suppress(ValueError):
        seconds = int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp()
    return min(seconds - now if seconds > now / 2 else seconds, MAX_PAUSE_SECONDS)


@cache
def _client() -> httpx.Client:
    """Returns the shared httpx client, with the User-Agent that the services ask for."""
    headers = {"User-Agent": f"hazegrid/{version('hazegrid')}"}
    return httpx.Client(headers=headers)
