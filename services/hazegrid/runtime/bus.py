"""The interface through which `ingest`, `api` and commands reach the topics, on either runner."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

if TYPE_CHECKING:
    from hazegrid.runtime.offsets import PartitionOffsets


class Envelope(NamedTuple):
    """An encoded message, with the topic that it goes to and its key."""

    topic: Topic
    key: str
    value: bytes
    since: float | None = None  # Unix time at which the input that caused it reached Hazegrid

    @classmethod
    def of(cls, message: Message, since: float | None = None) -> Self:
        return cls(message.topic, message.key, message.encode(), since)

    @property
    def region(self) -> str:
        return self.key.partition("/")[0]


class Delivery(NamedTuple):
    """A message as a service receives it, with its position in the service's input."""

    envelope: Envelope
    log: str  # names the queue, or the cluster and partition, that the offset belongs to
    offset: int
    written: float = 0.0  # Unix time at which the broker stored it

    @property
    def since(self) -> float:
        """The Unix time at which the input that caused this message reached Hazegrid."""
        return self.envelope.since or self.written

    @property
    def from_outside(self) -> bool:
        """Whether a producer other than Hazegrid, such as a gateway, wrote the message."""
        return self.envelope.topic == Topic.INGEST and self.envelope.since is None


class Lag(NamedTuple):
    """How far behind a service is in one partition, measured by its uncommitted messages."""

    service: str
    partition: int
    messages: int
    seconds: float  # how long the oldest uncommitted message has waited
    expired: int = 0  # messages that Kafka deleted before they were read


Follower = Callable[[Envelope], None]


class Bus(Protocol):
    """Publishes and subscribes to the topics, and reports how far their consumers have read.

    Any thread may call any method, except from inside a callback that was given to `follow`. A
    method that reaches the broker or the disk blocks, and raises `OSError` if that fails.
    """

    retention_hours: int  # the longest that a message may remain after a `purge`

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        """Writes messages, and blocks until all of them are durable.

        A region's messages on a topic keep their order. After an `OSError`, any of them may or may
        not have been written, so they must be safe to send again. The embedded runner does not
        store the progress and requests topics, and only passes their messages to followers.
        """

    def follow(self, topic: Topic, follower: Follower, back_seconds: float = 0) -> None:
        """Calls `follower` with each message that is published on a topic from now on.

        On Kafka it first gets the messages of the last `back_seconds`, so that a new replica
        catches up. A region's messages come in order. Nothing is committed, and a message may come
        twice. The follower must not block. It runs on the bus's thread on Kafka, and on the
        publisher's thread in the embedded runner.
        """

    def lags(self) -> list[Lag]:
        """Returns each service's lag in each partition.

        A message's wait is timed from the first call that saw it, so call this method regularly.
        """

    def spans(self, service: str) -> list["PartitionOffsets"]:
        """Returns the first, committed and end offsets of each partition that a service reads.

        The embedded runner returns an empty list if no message is waiting.
        """

    def purge(self, topics: Sequence[Topic], unwanted: Callable[[Envelope], bool]) -> None:
        """Deletes the `unwanted` messages of these topics, and wipes committed ones from the disk.

        It may block for a long time. Kafka cannot delete single messages, so on Kafka this method
        does nothing, and the messages expire within `retention_hours`.
        """

    def partition_of(self, topic: Topic, region: str) -> int:
        """Returns the partition that holds a region's messages, without blocking.

        All processes and releases must agree on it, or a region's messages would lose their order.
        """

    def check(self) -> None:
        """Raises the error that has stopped the bus or its services, if any. It does not block."""

    def check_progress(self) -> None:
        """Raises what `check` would raise, or `Stalled` if a service in this process is stuck."""
