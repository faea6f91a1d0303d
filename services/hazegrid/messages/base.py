"""The base classes and the decoder of private messages, and the notice of a failed message."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from hazegrid.formats.attachments import attach_arrays, has_attachments, restore_arrays
from hazegrid.formats.envelope import FromNewerRelease
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

MAX_QUOTED_TAG = 64  # characters


def decoder(messages: Any) -> Callable[[bytes], Any]:
    """Returns a function that parses JSON as any of a union of message classes.

    The class is chosen by the message's `type` tag, which may be one that an earlier release used.
    The function raises `FromNewerRelease` for a versioned message with an unknown tag, and
    `ValueError` for a malformed one.
    """
    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[messages, Field(discriminator="type")])
    renamed = {each.old: kind for kind in get_args(messages) for each in kind.versions().renames}

    def decode(raw: bytes) -> Any:
        try:
            if has_attachments(raw):
                return adapter.validate_python(restore_arrays(raw), extra="forbid")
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

    log: str = ""  # names the queue, or the cluster and partition, that the offset belongs to
    offset: int = -1
    part: int = 0  # which of the outputs of that input
    since: float = 0.0  # Unix time; a topic that is created again reuses offsets, but later

    def repeats(self, last: Self) -> bool:
        """Returns whether this position is at or before `last`, and so marks a redelivery."""
        behind = (self.offset, self.part) <= (last.offset, last.part)
        return behind and self.log == last.log and self.since <= last.since

    def after(self, last: Self) -> Self:
        """Returns a copy of this position whose `since` time is no earlier than that of `last`."""
        return self.model_copy(update={"since": max(self.since, last.since)})


class Sequenced(Message):
    """A message that must take effect only once, though its sender repeats it after a restart.

    The runtime sets `origin` to the position of the input that caused the message. On the receiving
    side, it drops any message whose origin it has already passed.
    """

    origin: InputPosition | None = None


class BinaryArrays(Message):
    """A message that is mostly large arrays, which follow its JSON as raw bytes."""

    def encode(self) -> bytes:
        return attach_arrays(self.model_dump(exclude_none=True))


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
