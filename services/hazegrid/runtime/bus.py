"""How the edges (ingest and api) reach the topics, on either runner."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

from hazegrid.domain.messages import Message, Topic


class Envelope(NamedTuple):
    topic: Topic
    key: str
    value: bytes

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(message.topic, message.key, message.encode())

    @property
    def region(self) -> str:
        return self.key.partition("/")[0]


Follower = Callable[[Envelope], None]


class Bus(Protocol):
    """Safe to use from any thread."""

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        """Blocks until they are durable, or raises `OSError`. A region's messages keep order."""

    def follow(self, topic: Topic, follower: Follower) -> None:
        """Show it every message from now on. It runs on the bus's thread, and must not block."""

    def check(self) -> None:
        """Raise whatever has stopped the bus or its services."""
