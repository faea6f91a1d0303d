"""The base classes of the private messages, their decoder, and the note on a parked message."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from hazegrid.formats.envelope import FromNewerRelease
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

MAX_QUOTED_TAG = 64  # characters


def decoder(messages: Any) -> Callable[[bytes], Any]:
    """Returns a function that reads any of a union of messages, by its present or former tag.

    That function raises `FromNewerRelease` for a versioned message with a tag that it does not
    know, and `ValidationError` for a malformed one.
    """
    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[messages, Field(discriminator="type")])
    renamed = {each.old: kind for kind in get_args(messages) for each in kind.versions().renames}

    def decode(raw: bytes) -> Any:
        try:
            return adapter.validate_json(raw, extra="forbid")
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] != "union_tag_invalid" or "version" not in first["input"]:
                raise
        if (tag := first["ctx"]["tag"][:MAX_QUOTED_TAG]) in renamed:
            return renamed[tag].model_validate_json(raw, extra="forbid")
        raise FromNewerRelease(f"a {tag!r} message awaits a newer release")

    return decode


class InputPosition(BaseModel, frozen=True):
    """A position in a service's input. Comparing two shows whether a message is a redelivery."""

    log: str = ""  # offsets mean nothing in another queue, cluster or partition
    offset: int = -1
    part: int = 0  # which of the outputs of that input
    since: float = 0.0  # Unix time; a topic that is created again reuses offsets, but later

    def repeats(self, last: Self) -> bool:
        """Says whether this position was already passed when `last` was reached."""
        behind = (self.offset, self.part) <= (last.offset, last.part)
        return behind and self.log == last.log and self.since <= last.since

    def after(self, last: Self) -> Self:
        """Returns this position, with a time that is no earlier than `last`'s."""
        return self.model_copy(update={"since": max(self.since, last.since)})


class Sequenced(Message):
    """A message that must take effect only once, though its sender repeats it after a restart.

    The sender's host sets `origin` to the input that caused it. The receiver's host drops repeats
    by that position.
    """

    origin: InputPosition | None = None


class Arrival(Message):
    """A message that `features` makes from something on the ingest topic.

    A gateway may write there while no ticks move the region's clock, so the message can carry its
    time of arrival.
    """

    arrived: datetime | None = None  # by the broker's clock; set only for an outside producer


class Parked(Message):
    """A note that a service failed on a message, which was set aside so that the rest can flow."""

    topic = Topic.PARKED

    type: Literal["parked"] = "parked"
    id: str
    service: str
    time: datetime  # when the input behind it arrived
    error: str
    personal: bool  # the message holds what a contributor sent

    @property
    def stored_at(self) -> str:
        """The store key of the message that failed."""
        return f"parked/{self.id}"
