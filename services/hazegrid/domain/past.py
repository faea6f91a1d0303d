"""What an operator is told of a region's past."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from hazegrid.domain.status import Flag


class HeldReading(BaseModel):
    """A station's means for one hour, in µg/m³."""

    station_id: str
    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float
    pm10: float | None = None
    no2: float | None = None
    so2: float | None = None
    o3: float | None = None
    co: float | None = None
    flag: Flag | Literal["incomplete", "withdrawn"] | None = Field(
        None, description="Why it is left out of the map and the labels."
    )


class Stretch(BaseModel):
    """A long period is gone through a stretch at a time."""

    next: datetime | None = Field(None, description="If set, ask again with this as `start`.")


class Listing(Stretch):
    readings: list[HeldReading] = []


class Withdrawn(Stretch):
    withdrawn: int = Field(0, description="Hourly means that were in use until now.")


class StatusSet(BaseModel):
    since: datetime = Field(description="The start of the first hour that it holds for, in UTC.")
    changed: list[str] = Field(description="The stations that did not have this status already.")


class Remaining(BaseModel):
    """What changes to the past still call for, in the order in which it is done."""

    to_sample: int = Field(description="Hours whose training rows are to be made again.")
    retraining: bool = False
    to_issue: int = Field(description="Hours to be estimated again.")
    failure: str | None = Field(None, description="Why retraining failed. Ask again to retry it.")

    @property
    def done(self) -> bool:
        return not (self.to_sample or self.retraining or self.to_issue or self.failure)
