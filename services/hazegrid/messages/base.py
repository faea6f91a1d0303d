"""What the private topics share."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from hazegrid.formats.envelope import FromNewerRelease
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic


def decoder(messages: Any) -> Callable[[bytes], Any]:
    """Reads any of a union of messages. One of an unknown type is from a newer release."""
    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[messages, Field(discriminator="type")])

    def decode(raw: bytes) -> Any:
        try:
            return adapter.validate_json(raw, extra="forbid")
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "union_tag_invalid" and "version" in fault["input"]:
                kind = fault["ctx"]["tag"][:64]
                raise FromNewerRelease(f"a {kind!r} message awaits a newer release") from None
            raise

    return decode


class InputPosition(BaseModel, frozen=True):
    """A place in a service's input."""

    log: str = ""  # offsets mean nothing in another queue, cluster or partition
    offset: int = -1
    part: int = 0  # among the outputs of that input
    since: float = 0.0  # a topic that is made anew uses its offsets again, but at a later time

    def repeats(self, last: Self) -> bool:
        behind = (self.offset, self.part) <= (last.offset, last.part)
        return behind and self.log == last.log and self.since <= last.since

    def after(self, last: Self) -> Self:
        return self.model_copy(update={"since": max(self.since, last.since)})


class Sequenced(Message):
    """Sent again after its sender restarts; `origin` lets the receiver's host drop repeats."""

    origin: InputPosition | None = None


class Arrival(Message):
    """What a gateway wrote to the ingest topic, perhaps while no one was ticking."""

    arrived: datetime | None = None


class Parked(Message):
    """A message that its service failed on, set aside so that the rest can flow."""

    topic = Topic.PARKED

    type: Literal["parked"] = "parked"
    id: str
    service: str
    time: datetime  # at which its input arrived
    error: str
    personal: bool  # it holds what a contributor sent

    @property
    def stored_at(self) -> str:
        return f"parked/{self.id}"
