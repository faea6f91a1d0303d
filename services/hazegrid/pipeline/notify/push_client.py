"""Encrypts pushes and posts them to the browsers' push services (RFC 8030, 8291 and 8292).

pywebpush only encrypts. Its own sending follows redirects, and quotes endpoints in its errors.
"""

import asyncio
import logging
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple, Self
from urllib.parse import urlsplit

import aiohttp
from py_vapid import Vapid
from pywebpush import WebPusher

from hazegrid import metrics
from hazegrid.domain.push_hosts import allowed_host
from hazegrid.domain.subscriptions import PushAddress

REQUESTS_PER_HOST = 100  # at once
TIMEOUT = aiohttp.ClientTimeout(total=10)
# A push that waits longer for its turn is handed back, in case it was since erased or replaced.
MAX_QUEUED_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 3600
SIGNATURE_SECONDS = 6 * 3600  # a signature is used for this long, and is valid for twice as long
DEFAULT_CONTACT = "mailto:postmaster@localhost"
GONE = (404, 410)
LOG_SECONDS = 60  # between warnings about one push service

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    """What became of one attempt. `gone` means that the browser has ended its subscription."""

    kind: Literal["sent", "gone", "failed", "postponed"]
    retry_after: float = 0


class Request(NamedTuple):
    """One push to post."""

    address: PushAddress
    payload: bytes
    expires: float  # Unix time, until which the service keeps it for a phone that is offline
    urgent: bool


class PushClient:
    """Posts pushes on an event loop of its own, for the length of a `with` block.

    Each push service has its own limit on requests, so one that hangs delays no other.
    """

    def __init__(self, key: Vapid, public_url: str | None, hosts: Sequence[str]) -> None:
        self._key, self._hosts = key, hosts
        site = urlsplit(public_url or "")
        is_public = site.scheme == "https" and "." in (site.hostname or "")
        self._contact = f"https://{site.hostname}" if is_public else DEFAULT_CONTACT
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="push", daemon=True)
        self._slots = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(REQUESTS_PER_HOST)
        )
        self._signatures: dict[str, tuple[float, str]] = {}  # by origin, with the time to renew
        self._quiet_until: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def post(self, request: Request, done: Callable[[Outcome], None]) -> None:
        """Starts to post a push, and returns. `done` is called on another thread."""
        asyncio.run_coroutine_threadsafe(self._post(request, done), self._loop)

    async def _open(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=TIMEOUT,
        )

    async def _close(self) -> None:
        for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._session.close()

    async def _post(self, request: Request, done: Callable[[Outcome], None]) -> None:
        queued = time.monotonic()
        # Checked again here, as the operator may have removed a host since the phone subscribed.
        if not (host := allowed_host(request.address.endpoint, self._hosts)):
            done(self._failed("unlisted", "HAZEGRID_PUSH_HOSTS does not allow it"))
            return
        async with self._slots[host]:
            if time.monotonic() > queued + MAX_QUEUED_SECONDS:
                done(Outcome("postponed"))
                return
            try:
                outcome = await self._attempt(host, request)
            except Exception as error:  # its message may quote the endpoint
                outcome = self._failed(host, type(error).__name__)
        done(outcome)

    async def _attempt(self, host: str, request: Request) -> Outcome:
        address, url = request.address, urlsplit(request.address.endpoint)
        origin = f"{url.scheme}://{url.netloc}"
        headers = {
            "Authorization": self._authorization(origin),
            "Content-Encoding": "aes128gcm",
            "TTL": str(max(round(request.expires - time.time()), 1)),
            "Urgency": "high" if request.urgent else "normal",
        }
        async with self._session.post(
            address.endpoint,
            data=WebPusher(address.model_dump()).encode(request.payload)["body"],
            headers=headers,
            allow_redirects=False,
            proxy=_https_proxy(host) if url.scheme == "https" else None,
        ) as response:
            status, wait = response.status, response.headers.get("Retry-After", "")
        if 200 <= status < 300 or status in GONE:
            outcome = Outcome("gone" if status in GONE else "sent")
            metrics.PUSHES.labels(host, outcome.kind).inc()
            return outcome
        seconds = min(int(wait), MAX_RETRY_AFTER_SECONDS) if wait.isdecimal() else 0
        return self._failed(host, f"the status {status}")._replace(retry_after=seconds)

    def _authorization(self, origin: str) -> str:
        renew_at, header = self._signatures.get(origin, (0, ""))
        if (now := time.time()) >= renew_at:
            claims = {"aud": origin, "sub": self._contact, "exp": int(now) + 2 * SIGNATURE_SECONDS}
            header = self._key.sign(claims)["Authorization"]
            kept = {name: each for name, each in self._signatures.items() if each[0] > now}
            self._signatures = kept | {origin: (now + SIGNATURE_SECONDS, header)}
        return header

    def _failed(self, host: str, cause: str) -> Outcome:
        metrics.PUSHES.labels(host, "failed").inc()
        metrics.PUSHES.labels(host, "sent")  # so that the two can be compared if none is ever sent
        if (now := time.monotonic()) >= self._quiet_until.get(host, now):
            self._quiet_until[host] = now + LOG_SECONDS
            logger.warning("a push to %s failed, and will be tried again: %s", host, cause)
        return Outcome("failed")


@cache
def _https_proxy(host: str) -> str | None:
    """Reads the usual proxy variables once. aiohttp would read them for every request."""
    return None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get("https")
