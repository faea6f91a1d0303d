"""Follows what the services say of their work, and hands each piece to whoever awaits it."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from hazegrid.messages.base import Parked
from hazegrid.messages.photos import Verdict
from hazegrid.messages.progress import (
    CaughtUp,
    DeviceReply,
    Issued,
    OperatorReply,
    Progress,
    Receipt,
    RegionStopped,
    RepairDue,
    Stored,
    decode_progress,
)
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Bus, Envelope

STORED_REMEMBERED = 1000

Awaited = tuple[str, str, str]  # what kind of news, of which region and id


class ServiceFailed(Exception):
    """What was sent is durable, but its answer may not come."""


class Stopped(ServiceFailed):
    """The region waits for a damaged object to be restored or removed."""


class ReplyListener:
    """Safe to share between threads."""

    def __init__(self, bus: Bus) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], Awaited] = {}
        self._halves: dict[Future[Any], dict[str, Receipt]] = {}
        self._stored_lately: deque[Awaited] = deque(maxlen=STORED_REMEMBERED)
        self.on_mending_due: Callable[[str], None] = lambda region: None  # it must not block
        bus.follow(Topic.PROGRESS, self._on_progress)
        bus.follow(Topic.PARKED, self._on_parked)

    @contextmanager
    def awaiting(self, awaited: Awaited) -> Iterator[Future[Any]]:
        answer: Future[Any] = Future()
        with self._lock:
            self._waiting[answer] = awaited
        try:
            yield answer
        finally:
            with self._lock:
                self._waiting.pop(answer, None)
                self._halves.pop(answer, None)

    def wait_until_stored(self, region: str, issued: Issued, seconds: float) -> None:
        """Raises `TimeoutError`."""
        with self.awaiting(key := ("stored", region, _name(issued))) as stored:
            with self._lock:
                overtaken = key in self._stored_lately
            if not overtaken:
                stored.result(seconds)

    def _on_progress(self, envelope: Envelope) -> None:
        message = decode_progress(envelope.value)
        kinds: list[str] = [message.type]
        match message:
            case RepairDue():
                self.on_mending_due(message.region)
                return
            case RegionStopped():
                cause = f"{message.service} has stopped {message.region}: {message.cause}"
                self._fail(message.region, lambda: Stopped(cause))
                return
            case Receipt():
                about = message.batch
            case Verdict():
                about = message.photo
            case DeviceReply() | OperatorReply():
                about = message.request
            case Stored():
                about = _name(message)
            case CaughtUp():
                about = message.tick
                kinds += [] if message.rebuilding else ["rebuilt"]
        with self._lock:
            if isinstance(message, Stored):
                self._stored_lately.append(("stored", message.region, about))
            for answer, (kind, region, awaited) in list(self._waiting.items()):
                # A photo may be refused before its region is known.
                if kind in kinds and awaited == about and message.region in (region, ""):
                    self._settle(answer, message)

    def _settle(self, answer: Future[Any], message: Progress) -> None:
        if isinstance(message, Receipt) and message.half:
            halves = self._halves.setdefault(answer, {})
            halves[message.half] = message
            if len(halves) < 2:
                return
            message = halves["records"].model_copy()
            message.include(halves["reports"])
        del self._waiting[answer]
        answer.set_result(message)

    def _on_parked(self, envelope: Envelope) -> None:
        parked = Parked.model_validate_json(envelope.value)
        cause = f"{parked.service} failed on a message, now parked as {parked.id}: {parked.error}"
        self._fail(parked.region, lambda: ServiceFailed(cause))

    def _fail(self, key: str, failure: Callable[[], ServiceFailed]) -> None:
        with self._lock:
            for answer, (_, region, about) in list(self._waiting.items()):
                if key in (region, about):  # on the ingest topic, a photo has its own key
                    del self._waiting[answer]
                    answer.set_exception(failure())


def _name(issued: Issued) -> str:
    return f"{issued.time.timestamp()}/{issued.revision}"
