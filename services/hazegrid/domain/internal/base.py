"""What the private topics share."""

from typing import Literal

from pydantic import Field

from hazegrid.domain.messages import Message, Topic

BY_TYPE = Field(discriminator="type")


class Sequenced(Message):
    """Sent again after its sender restarts; the number lets the receiver's host drop repeats."""

    sequence: int = 0


class Parked(Message):
    """A message that its service failed on, set aside so that the rest can flow."""

    topic = Topic.PARKED

    type: Literal["parked"] = "parked"
    service: str
    offset: int
    error: str
    stored_at: str  # the store key of its bytes
