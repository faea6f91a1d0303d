"""The public photo message, the verdict on a photo, and the photo model's report."""

import hashlib
import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hazegrid.domain.cameras import CAMERA_NAME
from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import RefusalCode
from hazegrid.domain.records import TimeWithHour
from hazegrid.domain.region import RegionName
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

INBOX = "photos/inbox"
INBOX_KEY = rf"^{INBOX}/[A-Za-z0-9_-][A-Za-z0-9._-]{{0,127}}$"


class Photo(BaseModel):
    """A photo for the ingest topic. A small file may be sent inline, and any file by its key."""

    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", ser_json_bytes="base64")

    version: Literal[1] = Field(1, description="The version of the message's format.")
    type: Literal["photo"]
    device_id: str = Field(
        min_length=1, max_length=128, description="The services store only a hash of it."
    )
    camera: bool = Field(
        False,
        description="It is a frame of the operator's fixed camera that `device_id` names. "
        "Cameras are trusted, so never let a member of the public set this.",
        exclude_if=lambda camera: not camera,  # or the release before would refuse every photo
    )
    id: str | None = Field(
        None,
        max_length=128,
        description="The sender's id for the photo, which counts once. Needed with `stored_at`.",
    )
    region: RegionName | None = Field(None, description="By default, found by position.")
    time: TimeWithHour | None = Field(None, description="When it was taken; by default, from EXIF.")
    lat: float | None = Field(None, ge=-180, le=180, description="WGS84; by default, from EXIF.")
    lon: float | None = Field(None, ge=-180, le=180)
    data: bytes | None = Field(None, description="The file, in base64.")
    stored_at: str | None = Field(
        None,
        pattern=INBOX_KEY,
        description="The file's key in the object store. It is deleted once examined.",
    )

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if (self.data is None) == (self.stored_at is None):
            raise ValueError("give either data or stored_at")
        if (self.lat is None) != (self.lon is None):
            raise ValueError("give both lat and lon, or neither")
        if self.stored_at and not self.id:
            raise ValueError("give an id with stored_at, as a key may be used again")
        if self.camera and not (re.fullmatch(CAMERA_NAME, self.device_id) and self.position):
            raise ValueError(f"a camera's frame needs lat, lon and a device_id like {CAMERA_NAME}")
        return self

    @property
    def position(self) -> tuple[float, float] | None:
        """The latitude and longitude, or None. A phone with no fix sends (0, 0), which is None."""
        if self.lat is None or self.lon is None or self.lat == self.lon == 0:
            return None
        return self.lat, self.lon


def photo_key(device_id: str, photo_id: str) -> str:
    """Returns a photo's name in the store.

    The name starts with the hash of the device's id, so that an erasure can find all its photos.
    """
    return device_code(device_id) + hashlib.sha256(photo_id.encode()).hexdigest()[:24]


class PhotoUse(BaseModel):
    """What an accepted photo does, apart from any effect on the map."""

    kept: Literal["training", "baseline", "no"] = Field(
        description="Why its measurements are kept: to train the model, as a station is nearby, or "
        "only to compare later photos of its view with. `no` after enough of one view in an hour."
    )
    model_ready: bool = Field(description="The region has a model for at least one kind of photo.")
    can_earn_points: bool = Field(
        description="False if it came late, has neither an estimate nor a station nearby, or if "
        "the device's points are paused."
    )


class Verdict(Message):
    """What became of a photo: why it was refused, or else the cell and hour that it was used in."""

    topic = Topic.PROGRESS
    upgrades = {2: []}

    type: Literal["verdict"] = "verdict"
    photo: str  # its key in the store, from `photo_key`
    code: RefusalCode | None = None
    reason: str | None = None
    cell: int | None = None
    hour: int | None = None
    revision: int = 1  # the first revision of that hour's map to include the photo
    use: PhotoUse | None = None  # set if `crowd` accepted it


class HeldOutRecord(BaseModel):
    """The photo model's accuracy for one kind of photo, on days that it was not trained on."""

    photos: int
    days: int
    correlation: float | None = Field(description="With stations' PM2.5, net of sun and humidity.")
    error_factor: float | None = Field(
        description="One standard error, as a factor on pm25 + 10. Null until it is validated."
    )


class PhotoModelReport(BaseModel):
    """How well a region's photo model estimates PM2.5, for each kind of photo."""

    labelled_photos: int = 0
    ready: bool = Field(False, description="The model is validated, so photos can move the map.")
    labelled_view: HeldOutRecord | None = Field(
        None, description="The accuracy for a view that was photographed before, near a station."
    )
    repeated_view: HeldOutRecord | None = Field(
        None, description="The accuracy for a view that was photographed before, far from stations."
    )
    first_view: HeldOutRecord | None = Field(None, description="The accuracy for a new view.")
