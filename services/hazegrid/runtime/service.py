"""What a service is: state and a message in, messages out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Generic, TypeVar

from prometheus_client import Gauge

from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.storage.store import Store

Input = TypeVar("Input")
Measured = tuple[Gauge, tuple[str, ...], float]  # with its labels after the region


class Service(ABC, Generic[Input]):
    """Plain synchronous code. It reads no clock, and opens no connection to a broker.

    The same inputs must give the same outputs, because after a crash it is handed them again.
    It may block on the store, and should let an `OSError` through: the message is then retried.
    """

    name: ClassVar[str]
    topic: ClassVar[Topic]  # the one that it reads

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def decode(self, raw: bytes) -> Input: ...

    @abstractmethod
    def handle(self, message: Input) -> Iterable[Message]: ...


class StatefulService(Service[Input]):
    """One instance serves one region, and gets that region's messages one at a time, in order."""

    @abstractmethod
    def save(self) -> bytes: ...

    @abstractmethod
    def load(self, saved: bytes) -> None: ...

    def can_start_from(self, message: Input) -> bool:
        """Whether it may be the first message that a region's instance ever gets."""
        return True

    def tidy(self) -> None:
        """Called once the state is checkpointed: delete stored objects that it has outgrown."""

    def report(self) -> Iterable[Measured]:
        """Called once the state is loaded or checkpointed: store summaries, and yield gauges."""
        return ()


def decoded(service: Service[Input], raw: bytes) -> Input:
    """A damaged message raises `ValueError`: unlike a stored object, no one can restore it."""
    try:
        return service.decode(raw)
    except FromNewerRelease:
        raise
    except Unreadable as error:
        raise ValueError(str(error)) from error
