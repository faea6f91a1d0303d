"""The messages that `crowd` reads."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Packed
from hazegrid.domain.columns import PHOTO_FEATURES, align_columns
from hazegrid.domain.records import ReportType
from hazegrid.domain.region import Region
from hazegrid.formats import Renamed
from hazegrid.messages.base import Arrival, Sequenced, decoder
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import name_photo_features, rename_field

DeviceAction = Literal["show", "block", "erase"]


class ToCrowd(Message):
    """A message on `crowd`'s topic."""

    topic = Topic.CROWD


class PhotoFeatures(ToCrowd, Arrival):
    """What was measured in a photo. This is all that is kept of it: the file is deleted."""

    upgrades = {
        2: [
            name_photo_features,
            Renamed("sighting", "photo-features"),
            rename_field("likeness", "thumbnail"),
        ]
    }

    type: Literal["photo-features"] = "photo-features"
    photo: str  # its key in the store, from `photo_key`
    id: str  # as its sender knows it
    device: str  # the device's code, which is a hash of its id
    time: datetime
    lat: float  # coarsened, to hide where the contributor stood
    lon: float
    cell: int
    sun_degrees: float  # the sun's elevation
    feature_names: tuple[str, ...] = PHOTO_FEATURES
    features: Packed  # one value for each of `feature_names`
    fingerprint: str  # a hash of the pixels, which finds exact copies
    thumbnail: Packed  # a 16 × 16 grey thumbnail, which finds resized copies
    view: Packed  # a descriptor of the edges, which finds other photos of the same view
    learned: Packed | None = None  # a network's features, if `features` had a network
    extractor: str | None = None  # that network's version

    @model_validator(mode="after")
    def _align_features(self) -> Self:
        """Reorders the features to `PHOTO_FEATURES`, as other releases may measure others."""
        if self.feature_names != PHOTO_FEATURES:
            self.features = align_columns(self.features, self.feature_names, PHOTO_FEATURES)
            self.feature_names = PHOTO_FEATURES
        return self


class CameraFrame(ToCrowd, Arrival):
    """A fixed camera's frame, as a coarse grid of tiles. The file is deleted."""

    type: Literal["camera-frame"] = "camera-frame"
    photo: str  # these two are as in `PhotoFeatures`
    id: str
    camera: str  # its name
    time: datetime
    lat: float
    lon: float
    cell: int
    tiles: Packed | None = None  # as `photo.camera.tiling` makes them; None for a damaged file


class CrowdReport(BaseModel):
    """One person's report of smoke, haze or the like."""

    ref: str | None
    device: str  # the device's code, which is a hash of its id
    time: datetime
    cell: int
    type: ReportType
    position: tuple[float, float] | None = None  # blurred latitude and longitude; none in 0.1.0


class CrowdReports(ToCrowd, Arrival):
    """The valid reports of a batch, with the batch's receipt so far."""

    upgrades = {2: [Renamed("claims", "crowd-reports"), rename_field("claims", "reports")]}

    type: Literal["crowd-reports"] = "crowd-reports"
    reports: list[CrowdReport] = []
    receipt: Receipt
    last_part: bool = True  # a large batch travels in several parts


class DeviceRequest(ToCrowd):
    """Asks `crowd` to show, block or erase a device. It answers with a `DeviceReply`."""

    type: Literal["device-request"] = "device-request"
    id: str
    time: datetime
    action: DeviceAction
    # The hash of the device's id. "show" also takes that hash's keyed hash, as stored for an erased
    # device. None shows the least trusted devices.
    device: str | None = None


class StationHour(ToCrowd, Sequenced):
    """A closed hour's trusted readings, to label photos with. They replace any sent before."""

    upgrades = {2: []}

    type: Literal["station-hour"] = "station-hour"
    settings: Region
    hour: int
    km: Packed  # [station, 2]: positions in km
    pm25: Packed  # [station], in µg/m³
    noise: Packed  # [station]: the measurement noise that the kriging assumes
    norm: float  # the region's usual log concentration
    humidity: float | None = None


class HourOpened(ToCrowd, Sequenced):
    """Tells `crowd` that the region's clock has moved to this hour."""

    upgrades = {2: []}

    type: Literal["hour-opened"] = "hour-opened"
    settings: Region
    hour: int


CrowdInput = PhotoFeatures | CameraFrame | CrowdReports | DeviceRequest | StationHour | HourOpened
decode_crowd_input: Callable[[bytes], CrowdInput] = decoder(CrowdInput)
