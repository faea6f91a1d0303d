"""The interface of a service: state and a message go in, and messages come out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Generic, TypeVar

from prometheus_client import Gauge

from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.public import Message
from hazegrid.messages.topics import READ_BY, Topic
from hazegrid.storage.store import Store

Input = TypeVar("Input")
GaugeValue = tuple[Gauge, tuple[str, ...], float]  # a gauge, its labels after the region, a value


class Service(ABC, Generic[Input]):
    """One step of the pipeline, written as plain synchronous code that either runner can host.

    A service reads no clock and opens no connection to a broker. Unless it is a `StatefulService`,
    a new instance is made for each message.
    """

    name: ClassVar[str]  # names its consumer group and checkpoints, so it must never change
    topic: ClassVar[Topic]  # its input topic, which is looked up in `READ_BY` by its name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if vars(cls).get("name") in READ_BY:
            cls.topic = READ_BY[cls.name]

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def decode(self, raw: bytes) -> Input:
        """Parses one message of the input topic, without blocking or changing any state.

        It must read what every earlier release wrote. Raise `FromNewerRelease` to leave the message
        waiting for an upgrade, or `ValueError` to have it parked in the dead-letter store.
        """

    @abstractmethod
    def handle(self, message: Input) -> Iterable[Message]:
        """Handles one message, and returns or yields the messages that follow from it.

        After a crash the message is handled again, so the same state and message must give the same
        outputs in the same order. The method may block on the store.

        Do not catch `OSError`, `Damaged` or `FromNewerRelease`. After an `OSError`, the runner
        retries from the last checkpoint. After the other two, the message waits for a restore or an
        upgrade, except as `Damaged` describes. After any other error except `MemoryError`, the
        state is rolled back, the outputs are dropped and the message is parked in the dead-letter
        store.
        """


class StatefulService(Service[Input]):
    """A service with one instance for each region, whose state is saved in checkpoints.

    An instance gets its region's messages one at a time, in order, and with repeats removed. Its
    methods are never called at the same time, so it needs no locks.
    """

    @abstractmethod
    def save(self) -> bytes:
        """Returns the whole state for a checkpoint. It is called only between messages.

        Any stored object that the state refers to must be durable before this method returns.
        Write the state through a `Format`, because later releases must be able to load it.
        """

    @abstractmethod
    def load(self, saved: bytes) -> None:
        """Restores, on a new instance, a state that this or any earlier release saved.

        It may block on the store. `OSError` is retried and `FromNewerRelease` waits for an upgrade.
        Any other error marks the checkpoint as damaged, which stops the region.
        """

    def can_start_from(self, message: Input) -> bool:
        """Says whether an instance with no state could handle this message. It changes nothing.

        While a region's checkpoint is damaged, its messages are held in the store. If an operator
        removes that checkpoint, the first held message for which this method returns True is
        handled ahead of the others.
        """
        return True

    def is_idle_input(self, message: Input) -> bool:
        """Says whether a message can go without a checkpoint. The method changes nothing.

        That holds if the message leaves the state as it is, as a request for a prediction does. It
        also holds if the next such message would make up for a lost change, as with a tick that
        only moves the clock on. After a crash, its outputs may be repeated.
        """
        return False

    def clean_up(self) -> None:
        """Deletes the stored objects that the state no longer refers to.

        It is called each time a checkpoint of the region has been written, which is the first
        moment at which deleting is safe. It may block, and must be safe to repeat. After an
        `OSError`, the runner retries from the last checkpoint. `MemoryError` and `FromNewerRelease`
        also reach the runner, and any other exception is only logged.
        """

    def report(self) -> Iterable[GaugeValue]:
        """Stores the service's status documents, and yields the values of its gauges.

        It is called after loading, and at each checkpoint that follows a message of the region. It
        may block, and must not change the state. After an `OSError`, the runner retries from the
        last checkpoint. `MemoryError` and `FromNewerRelease` also reach the runner, and any other
        exception is only logged.
        """
        return ()


def decoded(service: Service[Input], raw: bytes) -> Input:
    """Decodes a message for a service, and turns an error for damaged data into `ValueError`.

    That error has the message parked in the dead-letter store. Waiting would not help: unlike a
    stored object, a message cannot be restored from a backup. `FromNewerRelease` passes through.
    """
    try:
        return service.decode(raw)
    except FromNewerRelease:
        raise
    except Unreadable as error:
        raise ValueError(str(error)) from error
