"""What `crowd` reads."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Packed
from hazegrid.domain.columns import PHOTO_FEATURES, aligned
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import Region
from hazegrid.messages.base import Arrival, Sequenced, decoder
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import name_photo_features

DeviceAction = Literal["show", "block", "erase"]


class PhotoFeatures(Arrival):
    """All that is kept of a photo."""

    topic = Topic.CROWD
    upgrades = {2: [name_photo_features]}

    type: Literal["sighting"] = "sighting"
    photo: str  # its key
    id: str  # as its sender knows it
    device: str  # its code
    time: datetime
    lat: float  # blurred
    lon: float
    cell: int
    sun_degrees: float
    feature_names: tuple[str, ...] = PHOTO_FEATURES
    features: Packed
    fingerprint: str
    likeness: Packed
    view: Packed

    @model_validator(mode="after")
    def _with_todays_features(self) -> Self:
        if self.feature_names != PHOTO_FEATURES:
            self.features = aligned(self.features, self.feature_names, PHOTO_FEATURES)
            self.feature_names = PHOTO_FEATURES
        return self


class CrowdReport(BaseModel):
    """All that is kept of a report."""

    ref: str | None
    device: str  # its code
    time: datetime
    cell: int
    type: ReportType


class CrowdReports(Arrival):
    topic = Topic.CROWD

    type: Literal["claims"] = "claims"
    claims: list[CrowdReport] = []
    receipt: Receipt
    last_part: bool = True


class DeviceRequest(Message):
    """From an operator or from the device itself. `Standings` answers it."""

    topic = Topic.CROWD

    type: Literal["device-request"] = "device-request"
    id: str
    time: datetime
    action: DeviceAction
    device: str | None = None  # with none, show the least trusted; one to show may be a keyed hash


class StationHour(Sequenced):
    """A closed hour's trusted readings, which label photos. They replace any sent before."""

    topic = Topic.CROWD
    upgrades = {2: []}

    type: Literal["station-hour"] = "station-hour"
    settings: Region
    hour: int
    km: Packed
    pm25: Packed
    noise: Packed  # as the prior has it
    norm: float  # the region's usual log concentration
    humidity: float | None = None


class HourOpened(Sequenced):
    topic = Topic.CROWD
    upgrades = {2: []}

    type: Literal["hour-opened"] = "hour-opened"
    settings: Region
    hour: int


CrowdInput = PhotoFeatures | CrowdReports | DeviceRequest | StationHour | HourOpened
decode_crowd_input: Callable[[bytes], CrowdInput] = decoder(CrowdInput)
