"""How the edges (ingest and api) reach the topics, on either runner."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

if TYPE_CHECKING:
    from hazegrid.runtime.offsets import Span


class Envelope(NamedTuple):
    topic: Topic
    key: str
    value: bytes
    since: float | None = None  # the Unix time of the input behind it; the bus fills it in

    @classmethod
    def of(cls, message: Message, since: float | None = None) -> Self:
        return cls(message.topic, message.key, message.encode(), since)

    @property
    def region(self) -> str:
        return self.key.partition("/")[0]


class Delivery(NamedTuple):
    envelope: Envelope
    log: str
    offset: int
    written: float = 0.0  # by the broker's record; all that is known of an outsider's message

    @property
    def since(self) -> float:
        return self.envelope.since or self.written

    @property
    def from_outside(self) -> bool:
        return self.envelope.topic == Topic.INGEST and self.envelope.since is None


class Lag(NamedTuple):
    """What a service has yet to commit, in one partition."""

    service: str
    partition: int
    messages: int
    seconds: float
    expired: int = 0


Follower = Callable[[Envelope], None]


class Bus(Protocol):
    """Safe to use from any thread."""

    retention_hours: int  # for which a message may outlast a `purge`

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        """Blocks until they are durable, or raises `OSError`. A region's messages keep order."""

    def follow(self, topic: Topic, follower: Follower, back_seconds: float = 0) -> None:
        """Show it every message from now on, after any that other processes sent lately.

        It runs on the bus's thread, and must not block.
        """

    def lags(self) -> list[Lag]: ...

    def spans(self, service: str) -> list["Span"]:
        """Of each partition of its topic. There may be none if nothing waits there."""

    def purge(self, topics: Sequence[Topic], unwanted: Callable[[Envelope], bool]) -> None:
        """Delete those of these topics, and what is left of all committed messages."""

    def partition_of(self, topic: Topic, region: str) -> int: ...

    def check(self) -> None:
        """Raise whatever has stopped the bus or its services."""

    def check_progress(self) -> None:
        """As `check`; and raise if a service in this process has work, and does none."""
