"""What an operator is told of a region's past."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hazegrid.domain.records import MOST_STATIONS, Id
from hazegrid.domain.region import Region
from hazegrid.domain.status import Flag, StationStatus

END_OF_TIME = 2**31


class Period(BaseModel):
    model_config = ConfigDict(extra="forbid")

    station: list[Id] = Field([], max_length=MOST_STATIONS, description="By default, all.")
    start: str | None = Field(None, description="ISO 8601; in the region's zone, with no offset.")
    end: str | None = Field(None, description="Its hour is not included.")

    def hours(self, region: Region) -> tuple[int, int]:
        """Raises `ValueError`."""
        start, stop = hour_named(region, "start", self.start), hour_named(region, "end", self.end)
        start, stop = start or 0, END_OF_TIME if stop is None else stop
        if start >= stop:
            raise ValueError("end should be in a later hour than start")
        return start, stop


class ReadingsQuery(Period):
    flagged: bool = Field(False, description="Only those that are left out of the map.")


def hour_named(region: Region, name: str, written: str | None) -> int | None:
    try:
        return None if written is None else region.hour_written(written)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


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
    corrected: float | None = Field(None, description="The PM2.5 that the map used.")
    humidity: float | None = Field(None, description="The sensor's own, in %.")
    temperature: float | None = Field(None, description="The sensor's own, in °C.")
    pm25_a: float | None = None
    pm25_b: float | None = None


class Stretch(BaseModel):
    """A long period is gone through a stretch at a time."""

    next: datetime | None = Field(None, description="If set, ask again with this as `start`.")


class Listing(Stretch):
    readings: list[HeldReading] = []


class StationPage(BaseModel):
    stations: list[StationStatus] = Field(description="In order of id.")
    next: str | None = Field(None, description="If set, ask again with this as `after`.")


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
    failure: str | None = Field(
        None, description="Why it has stopped. It is tried again each hour, and on a POST."
    )
    waiting: int = Field(0, description="Changed hours that are left for a later round.")

    @property
    def done(self) -> bool:
        return not (self.to_sample or self.retraining or self.to_issue or self.failure)
