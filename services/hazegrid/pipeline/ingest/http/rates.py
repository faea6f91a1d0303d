"""Hourly rate limits that all replicas of `ingest` share.

A rate-limited request is announced on a topic with one partition, unless its sender is already
known to be at the limit. Every replica counts the announcements in the topic's order, so all
agree on which request was the last one allowed.
"""

import hmac
import secrets
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from typing import NamedTuple

from hazegrid.http.refusals import RetryLater
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Bus, Envelope

WINDOW_SECONDS = 3600  # a sender's window starts at its first request
REPLY_TIMEOUT_SECONDS = 10  # the longest that a replica waits to read back its own announcement


class HourlyLimit(NamedTuple):
    """The number of requests of one kind that one sender may make in an hour."""

    allowed: int
    what: str  # names the requests in a refusal, such as "photos from one device"


class Announcement(Message):
    """Tells every replica to count or refund one request. Its `region` is always empty."""

    topic = Topic.REQUESTS

    id: str
    limits: dict[str, int]  # the requests allowed, by the keyed hash of each limit and sender
    refund: bool = False


class RateLimiter:
    """Counts requests in fixed one-hour windows. It is safe to share between threads.

    Senders are hashed with `secret`, so no address or device id reaches the topic.
    """

    def __init__(self, bus: Bus, secret: str) -> None:
        self._bus, self._secret = bus, secret.encode()
        self._lock = threading.Lock()
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()  # (end time, count)
        self._waiting: dict[str, Future[dict[str, float]]] = {}
        bus.follow(Topic.REQUESTS, self._count, back_seconds=WINDOW_SECONDS)

    def hit(self, senders: dict[HourlyLimit, str]) -> None:
        """Counts a request against each limit, or raises `RetryLater` if one is already reached.

        `senders` maps each limit to the device or address that is counted. An allowed request
        blocks until its announcement has been read back from the topic.
        """
        limits = self._by_key(senders)
        allowed = {key: limit.allowed for key, limit in limits.items()}
        with self._lock:
            full = self._full(allowed, time.time())
        for key, end in (full or self._announce(allowed)).items():
            detail = f"at most {allowed[key]:,} {limits[key].what} an hour"
            raise RetryLater("rate", detail, end - time.time(), status=429)

    def refund(self, senders: dict[HourlyLimit, str]) -> None:
        """Undoes `hit`, by subtracting one request from each sender's count for its limit."""
        limits = dict.fromkeys(self._by_key(senders), 0)
        self._bus.publish([Envelope.of(Announcement(region="", id="", limits=limits, refund=True))])

    def _by_key(self, senders: dict[HourlyLimit, str]) -> dict[str, HourlyLimit]:
        texts = {f"{limit.what} {sender}".encode(): limit for limit, sender in senders.items()}
        return {hmac.digest(self._secret, t, "sha256").hex()[:20]: texts[t] for t in texts}

    def _announce(self, allowed: dict[str, int]) -> dict[str, float]:
        announcement = Announcement(region="", id=secrets.token_hex(8), limits=allowed)
        future = self._waiting[announcement.id] = Future()
        try:
            self._bus.publish([Envelope.of(announcement)])
            return future.result(REPLY_TIMEOUT_SECONDS)
        finally:
            del self._waiting[announcement.id]

    def _count(self, envelope: Envelope) -> None:
        announcement, now = Announcement.model_validate_json(envelope.value), envelope.since or 0
        with self._lock:
            windows = self._windows
            while windows and next(iter(windows.values()))[0] <= now:
                windows.popitem(last=False)
            full = {} if announcement.refund else self._full(announcement.limits, now)
            for key in announcement.limits if not full else ():
                end, count = windows.get(key, (now + WINDOW_SECONDS, 0))
                windows[key] = (end, max(count - 1, 0) if announcement.refund else count + 1)
        if (future := self._waiting.get(announcement.id)) and not future.done():
            future.set_result(full)

    def _full(self, allowed: dict[str, int], now: float) -> dict[str, float]:
        """Returns the keys whose limits are reached, each with the end time of its window."""
        windows = {key: self._windows.get(key, (now, 0)) for key in allowed}
        return {k: end for k, (end, count) in windows.items() if count >= allowed[k] and end > now}
