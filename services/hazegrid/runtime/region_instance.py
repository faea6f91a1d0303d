"""A stateful service's instance for one region."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import Gauge

from hazegrid import metrics
from hazegrid.formats.envelope import FromNewerRelease, Unreadable, decoding
from hazegrid.messages.base import InputPosition, Sequenced
from hazegrid.messages.public import Message
from hazegrid.runtime.bus import Delivery
from hazegrid.runtime.checkpoint import Checkpoint, checkpoint_key
from hazegrid.runtime.service import StatefulService, decoded
from hazegrid.storage.damage import reading
from hazegrid.storage.store import Store

logger = logging.getLogger(__name__)


class RegionInstance:
    def __init__(self, kind: type[StatefulService[Any]], store: Store, region: str) -> None:
        self._kind, self._store, self._region = kind, store, region
        self._unsaved: list[bytes] = []
        self._changed = False
        self._gauges: set[tuple[Gauge, tuple[str, ...]]] = set()
        self._checkpoint = Checkpoint(store, kind.name, region)
        self._load()
        self._checkpoint.claim()  # only now, so that a state which cannot be read stays untouched
        self._before = self._checkpoint.position.model_copy()  # the delivery in hand
        self._report()

    @property
    def is_blank(self) -> bool:
        return not (self._checkpoint.state or self._unsaved)

    def can_start_from(self, delivery: Delivery) -> bool:
        try:
            return self._service.can_start_from(decoded(self._service, delivery.envelope.value))
        except ValueError:
            return False

    def is_new(self, delivery: Delivery) -> bool:
        """Also moves the checkpoint's position past it."""
        position = self._checkpoint.position
        self._before = position.model_copy()
        if is_new := not (mark := _mark(delivery)).repeats(position.read):
            position.read, self._changed = mark.after(position.read), True
        return is_new

    def handle(self, delivery: Delivery) -> Iterator[Message]:
        position = self._checkpoint.position
        message = decoded(self._service, delivery.envelope.value)
        if isinstance(message, Sequenced) and message.origin:
            if message.origin.repeats(position.received):
                metrics.REPEATS.labels(self._kind.name).inc()
                return
            position.received = message.origin.after(position.received)
        for part, output in enumerate(self._service.handle(message)):
            if isinstance(output, Sequenced):
                output.origin = _mark(delivery, part)
            yield output
        self._unsaved.append(delivery.envelope.value)

    def roll_back(self) -> None:
        """To the end of the last message that was handled whole."""
        try:
            self._load()
            for raw in self._unsaved:
                for _ in self._service.handle(self._service.decode(raw)):
                    pass
        except Unreadable as error:  # the state is now behind its position, and must not be saved
            raise OSError(f"what it had read has since been damaged: {error}") from error

    def _load(self) -> None:
        self._service = self._kind(self._store)
        if self._checkpoint.state:
            with reading(checkpoint_key(self._kind.name, self._region)), decoding("state"):
                self._service.load(self._checkpoint.state)

    def put_off(self) -> None:
        """Undo the delivery in hand, so that it is still new when it comes again."""
        self._checkpoint.position = self._before
        self.roll_back()

    def checkpoint(self) -> None:
        if self._changed:
            self._checkpoint.write(self._service.save())
            self._unsaved, self._changed = [], False
            with self._as_a_chore("tidy"):
                self._service.tidy()
            self._report()

    def leave(self) -> None:
        """The next owner's gauges take the place of these."""
        for gauge, labels in self._gauges:
            gauge.remove(self._region, *labels)

    def _report(self) -> None:
        with self._as_a_chore("report on"):
            for gauge, labels, value in self._service.report():
                gauge.labels(self._region, *labels).set(value)
                self._gauges.add((gauge, labels))

    @contextmanager
    def _as_a_chore(self, verb: str) -> Iterator[None]:
        """The next checkpoint does it again, so a fault in it need not stop any region."""
        try:
            yield
        except (OSError, MemoryError, FromNewerRelease):
            raise
        except Exception:
            logger.exception("%s could not %s %s", self._kind.name, verb, self._region)


def _mark(delivery: Delivery, part: int = 0) -> InputPosition:
    return InputPosition(log=delivery.log, offset=delivery.offset, part=part, since=delivery.since)
