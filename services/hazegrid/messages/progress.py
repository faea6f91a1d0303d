"""News for whoever is waiting: what became of a batch, a request or a tick."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from hazegrid.domain.devices import Standing
from hazegrid.domain.errors import Refused
from hazegrid.domain.past import Listing, Remaining, StationPage, StatusSet, Withdrawn
from hazegrid.messages.base import decoder
from hazegrid.messages.photos import Verdict
from hazegrid.messages.public import Message, Refusal, Rejected
from hazegrid.messages.topics import Topic

MOST_REFUSALS_QUOTED = 100


class Outcome(BaseModel):
    """What became of a batch's records."""

    batch: str
    used: int = 0
    duplicate: int = 0
    refused: int = 0
    refusals: list[Refusal] = Field([], description="The first 100, with any dropped values.")

    def include(self, other: "Outcome") -> None:
        self.used += other.used
        self.duplicate += other.duplicate
        self.refused += other.refused
        self.refusals = [*self.refusals, *other.refusals][:MOST_REFUSALS_QUOTED]


class Receipt(Message, Outcome):
    topic = Topic.PROGRESS
    upgrades = {2: []}

    type: Literal["receipt"] = "receipt"
    # Reports go by way of `crowd`, so a batch that mixes them with other records gets two.
    half: Literal["records", "reports"] | None = None

    def refuse(self, record: str | None, refused: Refused) -> Rejected:
        refusal = Refusal(record=record, code=refused.code, reason=refused.reason)
        self.include(Outcome(batch=self.batch, refused=1, refusals=[refusal]))
        return Rejected(region=self.region, batch=self.batch, **dict(refusal))


class DeviceReply(Message):
    topic = Topic.PROGRESS

    type: Literal["standings"] = "standings"
    request: str
    standings: list[Standing] = []


class CaughtUp(Message):
    """The learner has estimated everything up to a tick. Sent again when a rebuild answers."""

    topic = Topic.PROGRESS

    type: Literal["caught-up"] = "caught-up"
    tick: str
    hour: int
    rebuilding: bool
    estimated: bool  # anything at all, ever


class Issued(BaseModel):
    time: datetime
    revision: int


class OperatorReply(Message):
    """To an `Inquiry`: a refusal, or what it asked for."""

    topic = Topic.PROGRESS
    upgrades = {2: []}

    type: Literal["answer"] = "answer"
    request: str
    refusal: str | None = None
    listing: Listing | None = None
    stations: StationPage | None = None
    withdrawn: Withdrawn | None = None
    status_set: StatusSet | None = None
    remaining: Remaining | None = None
    retrained: int | None = None  # the forest has taken in so many changes to the past
    issued: Issued | None = None  # a map that is on its way to the history


class Stored(Message, Issued):
    """A map is in the history."""

    topic = Topic.PROGRESS

    type: Literal["stored"] = "stored"


class RepairDue(Message):
    """Changes to a region's past have left `grid` with work, which it does when asked for steps."""

    topic = Topic.PROGRESS

    type: Literal["mending-due"] = "mending-due"


class RegionStopped(Message):
    """A service holds a message, as it cannot read a stored object that the region needs."""

    topic = Topic.PROGRESS

    type: Literal["region-stopped"] = "region-stopped"
    service: str
    cause: str


Progress = (
    Receipt | Verdict | DeviceReply | CaughtUp | OperatorReply | Stored | RepairDue | RegionStopped
)
decode_progress: Callable[[bytes], Progress] = decoder(Progress)
