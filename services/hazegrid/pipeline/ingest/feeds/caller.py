"""Calls one service: within its limits, again after a failure, and without showing the key."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from typing import Literal, TypeVar

import httpx
from pydantic import ValidationError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from hazegrid.pipeline.ingest.feeds.allowance import Allowance, Banned

BACK_OFF_SECONDS = 1.0  # doubled each time
PAUSE_SECONDS = 60  # after a refusal that names no time
MOST_PAUSE_SECONDS = 24 * 3600

# They log each address, and Open-Meteo's holds the key.
for library in ("httpx", "httpcore"):
    logging.getLogger(library).setLevel(logging.WARNING)

Reason = Literal[
    "key", "banned", "rate", "network", "server", "refused", "missing", "reply", "too-large",
    "slow", "empty",
]  # fmt: skip
Result = TypeVar("Result")


class FeedFailed(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Caller:
    def __init__(self, allowance: Allowance, key: str, over: threading.Event) -> None:
        self._allowance, self._key, self._over = allowance, key, over
        self._policy = allowance.policy
        self.deadline = math.inf  # on the monotonic clock; no call or wait goes past it

    def get(
        self,
        url: str,
        read: Callable[[bytes], Result],
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        calls: int = 1,  # as the service counts it
        seconds: float = 30,
    ) -> Result:
        """`read` raises `ValueError` for a reply that is not what was asked for."""

        def attempt() -> Result:
            self._take(calls)
            body = bytearray()
            try:
                with _client().stream(
                    "GET", url, params=params, headers=headers, timeout=min(seconds, self._left())
                ) as reply:
                    self._heed(reply)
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
                self._allowance.settle(len(body))
            raise failure  # out here, so that no traceback shows the original

        return Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._policy.attempts),
            wait=wait_exponential(BACK_OFF_SECONDS),
            sleep=self._wait,
            reraise=True,
        )(attempt)

    def _take(self, calls: int) -> None:
        try:
            while wait := self._allowance.take(calls, time.time()):
                self._wait(wait)
        except Banned as ban:
            raise FeedFailed("banned", str(ban)) from None

    def _heed(self, reply: httpx.Response) -> None:
        """Stop every city and replica from calling, if the reply asks for that."""
        status, headers = reply.status_code, reply.headers
        if status in self._policy.bans_on:
            self._allowance.ban(time.time())
        elif (
            status in self._policy.pauses_on
            or (status == 503 and "retry-after" in headers)
            or headers.get("x-ratelimit-remaining") == "0"
        ):
            self._allowance.pause(_pause_asked(headers), time.time())

    def _receive(self, reply: httpx.Response, body: bytearray) -> None:
        for part in reply.iter_bytes():
            body += part
            self._left()
            if len(body) > (most := self._policy.bytes_a_reply):
                raise FeedFailed("too-large", f"a reply of over {most:,} bytes")

    def _check(self, reply: httpx.Response, body: bytearray) -> None:
        status = reply.status_code
        if reply.is_redirect:  # never followed: the key would go along
            raise self.failure("refused", f"{status}: moved to {reply.headers.get('location')}")
        if status != 200:
            reasons: dict[int, Reason] = {404: "missing", 408: "server"}
            reasons |= dict.fromkeys((401, 403) if self._key else (), "key")
            reasons |= dict.fromkeys(self._policy.pauses_on, "rate")
            reasons |= dict.fromkeys(self._policy.bans_on, "banned")
            reason = reasons.get(status, "server" if status >= 500 else "refused")
            raise self.failure(reason, f"{status}: {body.decode(errors='replace')}")

    def failure(self, reason: Reason, detail: str) -> FeedFailed:
        """Safe to show, whatever the service said."""
        detail = detail.replace(self._key, "***") if self._key else detail
        words = "".join(c if c.isprintable() else " " for c in detail[:2000]).split()
        return FeedFailed(reason, " ".join(words)[:300])

    def _left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0 or self._over.is_set():
            raise FeedFailed("slow", "it ran out of time")
        return left

    def _wait(self, seconds: float) -> None:
        if seconds > self._left():
            raise FeedFailed("slow", f"the next call would have to wait {seconds:.0f} s")
        self._over.wait(seconds)
        self._left()


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, FeedFailed) and error.reason in ("rate", "network", "server", "reply")


def _pause_asked(headers: httpx.Headers) -> float:
    """OpenAQ's docs call its header a timestamp, and their example shows seconds."""
    asked, now = headers.get("retry-after") or headers.get("x-ratelimit-reset", ""), time.time()
    seconds: float = PAUSE_SECONDS
    with suppress(ValueError):  # a time is by the service's clock, which may not be ours
        now = parsedate_to_datetime(headers.get("date", "")).timestamp()
    with suppress(ValueError):
        seconds = int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp()
    return min(seconds - now if seconds > now / 2 else seconds, MOST_PAUSE_SECONDS)


@cache
def _client() -> httpx.Client:
    """The services ask to be told who is calling."""
    headers = {"User-Agent": f"hazegrid/{version('hazegrid')}"}
    return httpx.Client(headers=headers)
