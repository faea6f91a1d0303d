"""The messages that tell a waiting sender what became of a batch, a request or a tick."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from hazegrid.domain.devices import Standing
from hazegrid.domain.errors import Refused
from hazegrid.domain.past import Listing, Remaining, StationPage, StatusSet, Withdrawn
from hazegrid.formats import Renamed
from hazegrid.messages.base import decoder
from hazegrid.messages.photos import Verdict
from hazegrid.messages.public import Message, Refusal, Rejected
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import rename_field

MAX_REFUSALS_QUOTED = 100


class Outcome(BaseModel):
    """How many of a batch's records were used, were duplicates, or were refused."""

    batch: str
    used: int = 0
    duplicate: int = 0
    refused: int = 0
    refusals: list[Refusal] = Field([], description="The first 100 refusals and dropped values.")

    def include(self, other: "Outcome") -> None:
        """Adds another outcome's counts and refusals to this one."""
        self.used += other.used
        self.duplicate += other.duplicate
        self.refused += other.refused
        self.refusals = [*self.refusals, *other.refusals][:MAX_REFUSALS_QUOTED]


class ToProgress(Message):
    """A message on the progress topic."""

    topic = Topic.PROGRESS


class Receipt(ToProgress, Outcome):
    """The outcome of a batch. It travels with the records, and each service adds to it."""

    upgrades = {2: []}

    type: Literal["receipt"] = "receipt"
    # Reports go by way of `crowd`, so a batch that mixes them with other records gets two
    # receipts, one for each half.
    half: Literal["records", "reports"] | None = None

    def refuse(self, record: str | None, refused: Refused) -> Rejected:
        """Counts a refused record, and returns the message that announces its refusal."""
        refusal = Refusal(record=record, code=refused.code, reason=refused.reason)
        self.include(Outcome(batch=self.batch, refused=1, refusals=[refusal]))
        return Rejected(region=self.region, batch=self.batch, **dict(refusal))


class DeviceReply(ToProgress):
    """`crowd`'s reply to a `DeviceRequest`, with what it knows of the devices asked about."""

    upgrades = {2: [Renamed("standings", "device-reply"), rename_field("standings", "devices")]}

    type: Literal["device-reply"] = "device-reply"
    request: str  # the id of the request
    devices: list[Standing] = []


class CaughtUp(ToProgress):
    """Says that the learner has handled everything up to a tick. It is resent after a rebuild."""

    type: Literal["caught-up"] = "caught-up"
    tick: str
    hour: int
    rebuilding: bool  # a new forest has been asked for, and has not come yet
    estimated: bool  # the learner has made an estimate for this region at some time


class MapRevision(BaseModel):
    """Names one revision of the map of the hour that starts at `time`."""

    time: datetime
    revision: int


class OperatorReply(ToProgress):
    """The reply to an `OperatorRequest`: a refusal, or else what was asked for."""

    upgrades = {2: [Renamed("answer", "operator-reply")]}

    type: Literal["operator-reply"] = "operator-reply"
    request: str  # the id of the request
    refusal: str | None = None
    listing: Listing | None = None
    stations: StationPage | None = None
    withdrawn: Withdrawn | None = None
    status_set: StatusSet | None = None
    remaining: Remaining | None = None
    retrained: int | None = None  # how many changes to the past the forest has been retrained on
    issued: MapRevision | None = None  # a map that is on its way to the history


class Stored(ToProgress, MapRevision):
    """Says that `api` has written this revision of a map to the history."""

    type: Literal["stored"] = "stored"


class RepairDue(ToProgress):
    """Says that a region's past readings have changed, so its maps and model need a repair.

    `grid` does each step of the repair only when it gets a `RepairRequest`.
    """

    type: Literal["repair-due"] = "repair-due"


class Subscribed(ToProgress):
    """Tells `notify` that `ingest` has stored a subscription. It names no device."""

    type: Literal["subscribed"] = "subscribed"
    shard: str


class RegionStopped(ToProgress):
    """Says that a service is holding a region's messages, because a stored object is damaged."""

    type: Literal["region-stopped"] = "region-stopped"
    service: str
    cause: str


Progress = (
    Receipt
    | Verdict
    | DeviceReply
    | CaughtUp
    | OperatorReply
    | Stored
    | RepairDue
    | RegionStopped
    | Subscribed
)
decode_progress: Callable[[bytes], Progress] = decoder(Progress)
