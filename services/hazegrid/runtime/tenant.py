"""A stateful service's instance for one region."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import Gauge

from hazegrid.domain.internal.base import Mark, Sequenced
from hazegrid.domain.messages import Message
from hazegrid.runtime import metrics
from hazegrid.runtime.bus import Delivery
from hazegrid.runtime.checkpoint import Checkpoint, checkpoint_key
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.store import Store
from hazegrid.sealed import Unreadable


class Tenant:
    def __init__(self, kind: type[StatefulService[Any]], store: Store, region: str) -> None:
        self._kind, self._store, self._region = kind, store, region
        self._unsaved: list[bytes] = []
        self._changed = False
        self._gauges: set[tuple[Gauge, tuple[str, ...]]] = set()
        try:
            self._checkpoint = Checkpoint(store, kind.name, region)
            self.roll_back()
        except Unreadable as error:
            raise type(error)(f"{checkpoint_key(kind.name, region)}: {error}") from error
        self._checkpoint.claim()  # only now, so that a state which cannot be read stays untouched
        self._before = self._checkpoint.position.model_copy()  # the delivery in hand
        self._report()

    def is_new(self, delivery: Delivery) -> bool:
        """Also moves the checkpoint's position past it."""
        position = self._checkpoint.position
        self._before = position.model_copy()
        if is_new := not (mark := _mark(delivery)).repeats(position.read):
            position.read, self._changed = mark.after(position.read), True
        return is_new

    def handle(self, delivery: Delivery) -> Iterator[Message]:
        position = self._checkpoint.position
        message = self._service.decode(delivery.envelope.value)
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
        self._service = self._kind(self._store)
        if self._checkpoint.state:
            self._service.load(self._checkpoint.state)
        for raw in self._unsaved:
            for _ in self._service.handle(self._service.decode(raw)):
                pass

    def put_off(self) -> None:
        """Undo the delivery in hand, so that it is still new when it comes again."""
        self._checkpoint.position = self._before
        self.roll_back()

    def checkpoint(self) -> None:
        if self._changed:
            self._checkpoint.write(self._service.save())
            self._unsaved, self._changed = [], False
            self._service.tidy()
            self._report()

    def leave(self) -> None:
        """The next owner's gauges take the place of these."""
        for gauge, labels in self._gauges:
            gauge.remove(self._region, *labels)

    def _report(self) -> None:
        for gauge, labels, value in self._service.report():
            gauge.labels(self._region, *labels).set(value)
            self._gauges.add((gauge, labels))


def _mark(delivery: Delivery, part: int = 0) -> Mark:
    return Mark(log=delivery.log, offset=delivery.offset, part=part, since=delivery.since)
