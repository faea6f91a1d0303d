"""A fixed camera's settings, and the record that is kept of it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl

from hazegrid.domain.region import slug

MAX_CAMERAS = 50  # in a region
FEED_PREFIX = "camera-"
FOG_HUMIDITY = 95  # in per cent; above it, droplets hide the skyline whatever the PM2.5
CAMERA_NAME = r"^[a-z0-9][a-z0-9_-]{0,39}$"

CameraName = Annotated[str, Field(pattern=CAMERA_NAME), BeforeValidator(slug)]
Stage = Literal["new", "no-skyline", "learning", "in-use", "validated"]
CameraFault = Literal["moved", "frozen", "wet", "dirty", "fog", "unreadable"]


class CameraSettings(BaseModel):
    """One `[[cameras]]` entry of city.toml."""

    model_config = ConfigDict(extra="forbid")

    name: CameraName
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    url: HttpUrl | None = None  # of a still picture
    every_minutes: int = Field(10, ge=1, le=60)


class CameraReading(BaseModel):
    """A camera's own estimate of PM2.5 in one hour, with its 90% interval, in µg/m³."""

    time: datetime
    pm25: float
    low: float
    high: float


class CameraRecord(BaseModel):
    """What a camera has learned, how well it reads the air, and what is wrong with it."""

    name: str
    lat: float
    lon: float
    stage: Stage = Field(
        description="A `new` camera is finding its skyline, and a `learning` one has yet to follow "
        "the air. One that is `in-use` moves the map. A `validated` one also keeps it current."
    )
    fault: CameraFault | None = Field(description="Why its latest frames were left out, if so.")
    fault_since: datetime | None
    last_frame: datetime
    frames: int = Field(description="How many it has sent since it found its present view.")
    left_out: dict[str, int] = Field(description="How many of those were not used, by cause.")
    masked_share: float | None = Field(description="The part of its picture that banners cover.")
    compared_with: Literal["station", "map"] | None
    hours: int = Field(description="In which it was compared.")
    days: int
    correlation: float | None = Field(description="Of its skyline's haze with PM2.5.")
    error_factor: float | None = Field(
        description="One standard error on days that it did not learn from, as a factor on "
        "pm25 + 10. Null until it is in use."
    )
    skill: float | None = Field(
        description="The share of the squared error of a guess from nearby days that it removes."
    )
    reading: CameraReading | None = Field(description="Its latest.")

    @property
    def needs_a_visit(self) -> bool:
        """Whether it has a fault that will not pass by itself, as fog and rain do."""
        return (
            self.fault in ("moved", "frozen", "dirty", "unreadable") or self.stage == "no-skyline"
        )
