"""A stateful service's instance for one region, with its checkpoint."""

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
from hazegrid.runtime.checkpoint import Checkpoint, CheckpointHeader, checkpoint_key
from hazegrid.runtime.service import StatefulService, decoded
from hazegrid.storage.damage import reading
from hazegrid.storage.store import Store

logger = logging.getLogger(__name__)


class RegionInstance:
    """Runs a stateful service for one region, and keeps its state in step with its input.

    Creating an instance loads the region's checkpoint, and takes ownership of it from any other
    process. The instance drops repeated messages, and can undo a message that failed.
    """

    def __init__(self, kind: type[StatefulService[Any]], store: Store, region: str) -> None:
        self._kind, self._store, self._region = kind, store, region
        self._unsaved: list[bytes] = []  # the messages handled since the last checkpoint
        self._changed = False  # the state or the position has changed in a way that must be saved
        self._last_idle: bytes | None = None  # an idle input that is newer than all of `_unsaved`
        # The position up to which offsets may be committed, if that is ahead of the stored one.
        self._committed: CheckpointHeader | None = None
        self._has_read = False  # any message has come since the last report
        self._gauges: set[tuple[Gauge, tuple[str, ...]]] = set()
        self._checkpoint = Checkpoint(store, kind.name, region)
        self._load()
        self._checkpoint.claim()  # after loading, so that an unreadable state stays untouched
        self._previous = self._checkpoint.position.model_copy()  # what `postpone` goes back to
        self._report()

    @property
    def is_empty(self) -> bool:
        """Whether the instance has no state: no checkpoint, and no message handled yet."""
        return not (self._checkpoint.state or self._unsaved)

    def can_start_from(self, delivery: Delivery) -> bool:
        try:
            return self._service.can_start_from(decoded(self._service, delivery.envelope.value))
        except ValueError:
            return False

    def advance_to(self, delivery: Delivery) -> bool:
        """Moves the input position past a delivery. Returns False if it was already passed."""
        position = self._checkpoint.position
        self._previous = position.model_copy()
        if is_new := not (reached := _position_of(delivery)).repeats(position.read):
            position.read, self._has_read = reached.after(position.read), True
        return is_new

    def handle(self, delivery: Delivery) -> Iterator[Message]:
        """Passes a message to the service, and yields the outputs.

        Each `Sequenced` output is stamped with the input's position, so that its receiver can
        detect a repeat. An input that the upstream service has repeated is dropped, and yields
        nothing.
        """
        message = decoded(self._service, delivery.envelope.value)
        if not (is_idle := self._service.is_idle_input(message)):
            self._begin_change()
        position = self._checkpoint.position
        if isinstance(message, Sequenced) and message.origin:
            if message.origin.repeats(position.received):
                metrics.REPEATS.labels(self._kind.name).inc()
                return
            position.received = message.origin.after(position.received)
        for part, output in enumerate(self._service.handle(message)):
            if isinstance(output, Sequenced):
                output.origin = _position_of(delivery, part)
            yield output
        if is_idle:
            self._last_idle = delivery.envelope.value
        else:
            self._unsaved += filter(None, (self._last_idle, delivery.envelope.value))
            self._last_idle = None

    def _begin_change(self) -> None:
        """Makes the next checkpoint necessary, after saving the effect of committed idle inputs.

        Those are not delivered again after a crash, so the current message would otherwise meet a
        different state the second time.
        """
        if self._committed:
            self._write(self._committed)
        self._changed = True

    def _write(self, position: CheckpointHeader | None = None) -> None:
        self._checkpoint.write(self._service.save(), position)
        self._unsaved, self._changed, self._last_idle, self._committed = [], False, None, None

    def roll_back(self) -> None:
        """Undoes a half-handled message: reloads the checkpoint, and replays the messages since."""
        self._changed = True  # the position has moved past the message
        try:
            self._load()
            for raw in filter(None, (*self._unsaved, self._last_idle)):
                for _ in self._service.handle(self._service.decode(raw)):
                    pass
        except Unreadable as error:  # the state is now behind its position, and must not be saved
            raise OSError(f"what it had read has since been damaged: {error}") from error

    def _load(self) -> None:
        self._service = self._kind(self._store)
        if self._checkpoint.state:
            with reading(checkpoint_key(self._kind.name, self._region)), decoding("state"):
                self._service.load(self._checkpoint.state)

    def postpone(self) -> None:
        """Undoes the current delivery, so that it is not taken for a repeat when it comes again."""
        self._checkpoint.position = self._previous
        self.roll_back()

    def checkpoint(self) -> None:
        """Writes the checkpoint if it has changed, then lets the service clean up and report."""
        if self._changed:
            self._write()
            with self._logging_errors("tidy"):
                self._service.clean_up()
        elif self._last_idle:
            self._committed = self._checkpoint.position.model_copy()
        if self._has_read:
            self._report()
            self._has_read = False

    def remove_gauges(self) -> None:
        """Stops exporting the region's gauges, as its next owner will export them."""
        for gauge, labels in self._gauges:
            gauge.remove(self._region, *labels)

    def _report(self) -> None:
        with self._logging_errors("report on"):
            for gauge, labels, value in self._service.report():
                gauge.labels(self._region, *labels).set(value)
                self._gauges.add((gauge, labels))

    @contextmanager
    def _logging_errors(self, verb: str) -> Iterator[None]:
        """Logs and swallows an error in the block, because the next checkpoint repeats the step.

        `OSError`, `MemoryError` and `FromNewerRelease` pass through.
        """
        try:
            yield
        except (OSError, MemoryError, FromNewerRelease):
            raise
        except Exception:
            logger.exception("%s could not %s %s", self._kind.name, verb, self._region)


def _position_of(delivery: Delivery, part: int = 0) -> InputPosition:
    return InputPosition(log=delivery.log, offset=delivery.offset, part=part, since=delivery.since)
