"""Photos, and what becomes of them."""

import hashlib
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import RefusalCode
from hazegrid.domain.records import Moment
from hazegrid.domain.region import RegionName
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic

INBOX = "photos/inbox"
INBOX_KEY = rf"^{INBOX}/[A-Za-z0-9_-][A-Za-z0-9._-]{{0,127}}$"


class Photo(BaseModel):
    """A photo for the ingest topic: a small one inline, or any one by reference."""

    model_config = ConfigDict(extra="forbid", val_json_bytes="base64", ser_json_bytes="base64")

    version: Literal[1] = Field(1, description="Of the message's format.")
    type: Literal["photo"]
    device_id: str = Field(min_length=1, max_length=128, description="Only its hash is kept.")
    id: str | None = Field(
        None,
        max_length=128,
        description="A device's id counts once, and refusals quote it. Needed with `stored_at`.",
    )
    region: RegionName | None = Field(None, description="By default, the one that holds it.")
    time: Moment | None = Field(None, description="When it was taken; by default, from EXIF.")
    lat: float | None = Field(None, ge=-180, le=180, description="WGS84; by default, from EXIF.")
    lon: float | None = Field(None, ge=-180, le=180)
    data: bytes | None = Field(None, description="The file, in base64.")
    stored_at: str | None = Field(
        None,
        pattern=INBOX_KEY,
        description="The file's key in the object store. It is deleted once examined.",
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.data is None) == (self.stored_at is None):
            raise ValueError("give either data or stored_at")
        if (self.lat is None) != (self.lon is None):
            raise ValueError("give both lat and lon, or neither")
        if self.stored_at and not self.id:
            raise ValueError("give an id with stored_at, as a key may be used again")
        return self

    @property
    def position(self) -> tuple[float, float] | None:
        """(0, 0) is what a phone with no fix reports."""
        if self.lat is None or self.lon is None or self.lat == self.lon == 0:
            return None
        return self.lat, self.lon


def photo_key(device_id: str, photo_id: str) -> str:
    """Names a photo in the store. It starts with its device's code, so erasure can find it."""
    return device_code(device_id) + hashlib.sha256(photo_id.encode()).hexdigest()[:24]


class Verdict(Message):
    """Why a photo was not used; or else where and when it was."""

    topic = Topic.PROGRESS
    upgrades = {2: []}

    type: Literal["verdict"] = "verdict"
    photo: str  # its key
    code: RefusalCode | None = None
    reason: str | None = None
    cell: int | None = None
    hour: int | None = None
    revision: int = 1  # the first of that hour to include it


class HeldOutRecord(BaseModel):
    """How one way of reading photos has done on days that it was not fitted to."""

    photos: int
    days: int
    correlation: float | None = Field(description="With the stations, beyond sun and humidity.")
    error_factor: float | None = Field(
        description="One standard error, as a factor on pm25 + 10. Null until it has earned a say."
    )


class PhotoModelReport(BaseModel):
    labelled_photos: int = 0
    ready: bool = Field(False, description="Some photos can move the map.")
    labelled_view: HeldOutRecord | None = Field(
        None, description="For a view seen before by a station."
    )
    repeated_view: HeldOutRecord | None = Field(
        None, description="For a view seen before elsewhere."
    )
    first_view: HeldOutRecord | None = Field(None, description="For any other photo.")
