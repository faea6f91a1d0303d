"""Runs each service on a thread of its own, so that nothing waits for a rebuild."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from hazegrid.domain.faults import UserError
from hazegrid.domain.messages import Topic
from hazegrid.runtime.bus import Envelope, Follower
from hazegrid.runtime.embedded.queue import Queue
from hazegrid.runtime.host import Host
from hazegrid.runtime.service import Service
from hazegrid.runtime.store import FolderStore

UNREAD_KEPT = 10_000  # of each topic that no service reads


class EmbeddedRunner:
    """A `Bus`, with the services behind it. They run for the length of a `with` block."""

    def __init__(self, folder: Path, services: Sequence[type[Service[Any]]]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._claim = FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            self._claim.acquire()
        except Timeout:
            raise UserError(f"another Hazegrid is using {folder}; choose another --data") from None
        self.store = FolderStore(folder)
        self._queue = Queue(folder / "queue.sqlite")
        self._followers: dict[Topic, list[Follower]] = defaultdict(list)
        self._arrived = {service.topic: threading.Event() for service in services}
        self._stopping = False
        self._failure: BaseException | None = None
        self._threads = [
            threading.Thread(target=self._run, args=[service], name=service.name, daemon=True)
            for service in services
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        for arrived in self._arrived.values():
            arrived.set()
        for thread in self._threads:
            thread.join()
        self._queue.close()
        self._claim.release()

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        self._append(envelopes, durable=True)

    def follow(self, topic: Topic, follower: Follower) -> None:
        self._followers[topic].append(follower)

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _append(self, envelopes: Sequence[Envelope], durable: bool) -> None:
        # Progress matters only to whoever is waiting for it now.
        kept = [envelope for envelope in envelopes if envelope.topic != Topic.PROGRESS]
        if kept:
            self._queue.append(kept, durable)
        for topic in {envelope.topic for envelope in kept}:
            if topic in self._arrived:
                self._arrived[topic].set()
            else:
                self._queue.keep_last(topic, UNREAD_KEPT)
        for envelope in envelopes:
            for follower in self._followers[envelope.topic]:
                follower(envelope)

    def _run(self, service: type[Service[Any]]) -> None:
        try:
            self._consume(Host(service, self.store), self._arrived[service.topic])
        except BaseException as error:
            self._failure = error

    def _consume(self, host: Host, arrived: threading.Event) -> None:
        offset = 0
        while not self._stopping:
            arrived.clear()
            if delivery := self._queue.next(host.kind.topic, offset):
                for envelopes in host.deliver(delivery):
                    self._append(envelopes, durable=False)
                offset = delivery.offset
            elif not self._stopping:
                arrived.wait(1)
            if host.checkpoint_due:
                self._commit(host, offset)
        self._commit(host, offset)

    def _commit(self, host: Host, offset: int) -> None:
        if host.stateful:
            self._queue.sync()  # a checkpoint must never be ahead of the queue
        host.checkpoint()
        self._queue.commit(host.kind.topic, offset)
