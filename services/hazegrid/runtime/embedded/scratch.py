"""Runs the services for a replay whose data are not kept, with no queue and in a fixed order.

The services up to `grid` run on the publisher's own thread. The later ones send them nothing, so
they can follow in a second process without changing any result.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import Any, Self

from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.runtime.bus import Delivery, Envelope, Follower, Lag
from hazegrid.runtime.host import Host
from hazegrid.runtime.memory import free_lazily
from hazegrid.runtime.offsets import PartitionOffsets
from hazegrid.runtime.service import Service
from hazegrid.storage.store import Store

EARLY_SERVICES = ("features", "crowd", "grid")
LATER_SERVICES = tuple(name for name in READ_BY if name not in EARLY_SERVICES)
LATER_TOPICS = {READ_BY[name] for name in LATER_SERVICES}
MAX_CALLS_AHEAD = 48  # of the second process, which is enough to ride out a rebuild of the forest

ServiceNamed = Callable[[str], type[Service[Any]]]


class InlineHosts:
    """Some services, which pass their messages straight to each other."""

    def __init__(self, store: Store, services: Iterator[type[Service[Any]]]) -> None:
        self._hosts = {each.topic: Host(each, store, holds=False) for each in services}
        self._offsets = count()

    def deliver(self, envelopes: Sequence[Envelope]) -> Iterator[Envelope]:
        """Handles messages and all that result from them. Yields those that it has no host for."""
        waiting = deque(envelopes)
        while waiting:
            if not (host := self._hosts.get((envelope := waiting.popleft()).topic)):
                yield envelope
                continue
            for outputs in host.deliver(Delivery(envelope, "scratch", next(self._offsets))):
                waiting += outputs
            if host.checkpoint_due:  # until then, it keeps every message in order to roll back
                host.checkpoint()


class ScratchRunner:
    """A `Bus` for the main thread and one `with` block, on which nothing is durable.

    Only the topics that no service reads can be followed. Followers hear from the second process at
    the start of a later `publish`, or in `check`. `service_named` must be picklable.
    """

    retention_hours = 0

    def __init__(self, store: Store, service_named: ServiceNamed) -> None:
        self._store, self._service_named = store, service_named
        self._followers: dict[Topic, list[Follower]] = defaultdict(list)
        self._calls: deque[Future[list[Envelope]]] = deque()
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def __enter__(self) -> Self:
        # The second process inherits this, so that Ctrl-C is left to the first one from the start.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._calls.append(self._process.submit(_start, self._store, self._service_named))
        finally:
            signal.signal(signal.SIGINT, handler)
        return self

    @cached_property
    def _hosts(self) -> InlineHosts:
        return InlineHosts(self._store, map(self._service_named, EARLY_SERVICES))

    def __exit__(self, *_: object) -> None:
        self._process.shutdown(cancel_futures=True)

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        self._collect(MAX_CALLS_AHEAD)
        now = time.time()
        outputs = [*self._hosts.deliver([e._replace(since=e.since or now) for e in envelopes])]
        if later := [each for each in outputs if each.topic in LATER_TOPICS]:
            with _death_as_error():
                self._calls.append(self._process.submit(_deliver, later))
        self._announce(outputs)

    def follow(self, topic: Topic, follower: Follower, back_seconds: float = 0) -> None:
        self._followers[topic].append(follower)

    def lags(self) -> list[Lag]:
        return []

    def spans(self, service: str) -> list[PartitionOffsets]:
        return []

    def purge(self, topics: Sequence[Topic], unwanted: Callable[[Envelope], bool]) -> None:
        """Does nothing, as no message is kept."""

    def partition_of(self, topic: Topic, region: str) -> int:
        return 0

    def check(self) -> None:
        """Unlike other buses, this one waits here until every message has been handled."""
        self._collect(0)

    check_progress = check

    def _collect(self, max_unfinished: int) -> None:
        while self._calls and (len(self._calls) > max_unfinished or self._calls[0].done()):
            with _death_as_error():
                self._announce(self._calls.popleft().result())

    def _announce(self, envelopes: Sequence[Envelope]) -> None:
        for envelope in envelopes:
            for follower in self._followers[envelope.topic]:
                follower(envelope)


@contextmanager
def _death_as_error() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool:
        raise OSError(
            "the replay's second process was killed, perhaps for lack of memory"
        ) from None


_later_hosts: list[InlineHosts] = []  # in the second process


def _start(store: Store, service_named: ServiceNamed) -> list[Envelope]:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    free_lazily()
    _later_hosts.append(InlineHosts(store, map(service_named, LATER_SERVICES)))
    return []


def _deliver(envelopes: Sequence[Envelope]) -> list[Envelope]:
    return [*_later_hosts[0].deliver(envelopes)]


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
