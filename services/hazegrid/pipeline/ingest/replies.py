"""Reads the services' replies from the progress topic, and hands each to the thread awaiting it."""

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
    MapRevision,
    OperatorReply,
    Progress,
    Receipt,
    RegionStopped,
    RepairDue,
    Stored,
    Subscribed,
    decode_progress,
)
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Bus, Envelope

STORED_REMEMBERED = 1000

Awaited = tuple[type, str, str]  # the class of a reply, its region, and the id that it answers


class CaughtUpAndRebuilt:
    """A marker to await in place of `CaughtUp`, in order to wait for the forest's rebuild too.

    It matches only a `CaughtUp` message that was sent while no rebuild was running.
    """


class ServiceFailed(Exception):
    """A service failed on a message. What was sent is durable, but its reply may never come."""


class RegionStoppedError(ServiceFailed):
    """A service has stopped the region, until a damaged file is restored or removed."""


class ReplyListener:
    """Matches the services' replies to the futures that wait for them.

    It also follows the parked topic, so that a wait fails when its reply may never come. The
    listener is safe to share between threads.
    """

    def __init__(self, bus: Bus) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Future[Any], Awaited] = {}
        self._halves: dict[Future[Any], dict[str, Receipt]] = {}
        self._stored_lately: deque[Awaited] = deque(maxlen=STORED_REMEMBERED)
        # Called with a region's name when it has hours to repair. It must not block the bus.
        self.on_repair_due: Callable[[str], None] = lambda region: None
        bus.follow(Topic.PROGRESS, self._on_progress)
        bus.follow(Topic.PARKED, self._on_parked)

    @contextmanager
    def awaiting(self, awaited: Awaited) -> Iterator[Future[Any]]:
        """Yields a future for one reply. Publish inside the block, or the reply may be missed."""
        future: Future[Any] = Future()
        with self._lock:
            self._waiting[future] = awaited
        try:
            yield future
        finally:
            with self._lock:
                self._waiting.pop(future, None)
                self._halves.pop(future, None)

    def wait_until_stored(self, region: str, issued: MapRevision, seconds: float) -> None:
        """Waits until an issued map is in the history. Raises `TimeoutError` after `seconds`."""
        with self.awaiting(key := (Stored, region, _issue_id(issued))) as stored:
            with self._lock:
                already_stored = key in self._stored_lately
            if not already_stored:
                stored.result(seconds)

    def _on_progress(self, envelope: Envelope) -> None:
        message = decode_progress(envelope.value)
        kinds: list[type] = [type(message)]
        match message:
            case Subscribed():
                return
            case RepairDue():
                self.on_repair_due(message.region)
                return
            case RegionStopped():
                cause = f"{message.service} has stopped {message.region}: {message.cause}"
                self._fail(message.region, lambda: RegionStoppedError(cause))
                return
            case Receipt():
                about = message.batch
            case Verdict():
                about = message.photo
            case DeviceReply() | OperatorReply():
                about = message.request
            case Stored():
                about = _issue_id(message)
            case CaughtUp():
                about = message.tick
                kinds += [] if message.rebuilding else [CaughtUpAndRebuilt]
        with self._lock:
            if isinstance(message, Stored):
                self._stored_lately.append((Stored, message.region, about))
            for future, (kind, region, awaited) in list(self._waiting.items()):
                # A photo may be refused before its region is known.
                if kind in kinds and awaited == about and message.region in (region, ""):
                    self._settle(future, message)

    def _settle(self, future: Future[Any], message: Progress) -> None:
        """Completes a future with its reply.

        A batch with both reports and other records gets two receipts, one for each kind. Its future
        is completed only when both have arrived, with the two merged.
        """
        if isinstance(message, Receipt) and message.half:
            halves = self._halves.setdefault(future, {})
            halves[message.half] = message
            if len(halves) < 2:
                return
            message = halves["records"].model_copy()
            message.include(halves["reports"])
        del self._waiting[future]
        future.set_result(message)

    def _on_parked(self, envelope: Envelope) -> None:
        parked = Parked.model_validate_json(envelope.value)
        cause = f"{parked.service} failed on a message, now parked as {parked.id}: {parked.error}"
        self._fail(parked.region, lambda: ServiceFailed(cause))

    def _fail(self, key: str, failure: Callable[[], ServiceFailed]) -> None:
        """Fails every wait for the region or photo that `key` names."""
        with self._lock:
            for future, (_, region, about) in list(self._waiting.items()):
                if key in (region, about):  # on the ingest topic, a photo has its own key
                    del self._waiting[future]
                    future.set_exception(failure())


def _issue_id(issued: MapRevision) -> str:
    return f"{issued.time.timestamp()}/{issued.revision}"
