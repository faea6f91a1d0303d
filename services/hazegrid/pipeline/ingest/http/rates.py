"""Hourly limits that all replicas share.

Each request is announced on one partition. Every replica counts the announcements in that order,
so they agree on which request was the last allowed.
"""

import hmac
import secrets
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from typing import NamedTuple

from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Bus, Envelope

WINDOW_SECONDS = 3600  # from a sender's first request
PATIENCE_SECONDS = 10


class Limit(NamedTuple):
    most: int
    what: str


class Exceeded(NamedTuple):
    limit: Limit
    seconds: float  # until it lifts


class Announcement(Message):
    topic = Topic.REQUESTS

    id: str
    limits: dict[str, int]  # by the hash of each limit and sender
    refund: bool = False


class Rates:
    """Safe to share between threads."""

    def __init__(self, bus: Bus, secret: str) -> None:
        self._bus, self._secret = bus, secret.encode()
        self._lock = threading.Lock()
        self._windows: OrderedDict[str, tuple[float, int]] = OrderedDict()  # end, and count
        self._waiting: dict[str, Future[dict[str, float]]] = {}
        bus.follow(Topic.REQUESTS, self._count, back_seconds=WINDOW_SECONDS)

    def exceeded(self, senders: dict[Limit, str]) -> Exceeded | None:
        """Counts a request against all these limits, unless it is past one of them."""
        limits = self._by_key(senders)
        most = {key: limit.most for key, limit in limits.items()}
        with self._lock:
            full = self._full(most, time.time())
        for key, end in (full or self._announce(most)).items():
            return Exceeded(limits[key], end - time.time())
        return None

    def refund(self, senders: dict[Limit, str]) -> None:
        limits = dict.fromkeys(self._by_key(senders), 0)
        self._bus.publish([Envelope.of(Announcement(region="", id="", limits=limits, refund=True))])

    def _by_key(self, senders: dict[Limit, str]) -> dict[str, Limit]:
        texts = {f"{limit.what} {sender}".encode(): limit for limit, sender in senders.items()}
        return {hmac.digest(self._secret, t, "sha256").hex()[:20]: texts[t] for t in texts}

    def _announce(self, most: dict[str, int]) -> dict[str, float]:
        announcement = Announcement(region="", id=secrets.token_hex(8), limits=most)
        answer = self._waiting[announcement.id] = Future()
        try:
            self._bus.publish([Envelope.of(announcement)])
            return answer.result(PATIENCE_SECONDS)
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
        if (answer := self._waiting.get(announcement.id)) and not answer.done():
            answer.set_result(full)

    def _full(self, most: dict[str, int], now: float) -> dict[str, float]:
        """The limits that are reached, and when each lifts."""
        windows = {key: self._windows.get(key, (now, 0)) for key in most}
        return {k: end for k, (end, count) in windows.items() if count >= most[k] and end > now}
