"""The requests and responses with which an operator inspects and corrects past readings."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hazegrid.domain.records import Id
from hazegrid.domain.region import Region
from hazegrid.domain.status import Flag, StationStatus

END_OF_TIME = 2**31  # an hour number later than any real hour
MAX_NAMED_STATIONS = 500  # in one request, so that it and its reply each fit in a message


class PeriodQuery(BaseModel):
    """Selects stations and a period. A time without an offset is in the region's time zone."""

    model_config = ConfigDict(extra="forbid")

    station: list[Id] = Field([], max_length=MAX_NAMED_STATIONS, description="The default is all.")
    start: str | None = Field(None, description="The first hour to include, in ISO 8601.")
    end: str | None = Field(None, description="The first hour to exclude, in ISO 8601.")

    def hours(self, region: Region) -> tuple[int, int]:
        """Returns the numbers of the period's first hour and of the hour after its last.

        Raises `ValueError` if a time is invalid, or if the period is empty.
        """
        start, stop = (
            parse_optional_hour(region, "start", self.start),
            parse_optional_hour(region, "end", self.end),
        )
        start, stop = start or 0, END_OF_TIME if stop is None else stop
        if start >= stop:
            raise ValueError("end should be in a later hour than start")
        return start, stop


class ReadingsQuery(PeriodQuery):
    flagged: bool = Field(False, description="List only readings that the map leaves out.")


def parse_optional_hour(region: Region, name: str, text: str | None) -> int | None:
    """Returns the hour number of an optional parameter. A `ValueError` names the parameter."""
    try:
        return None if text is None else region.parse_hour(text)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


class HeldReading(BaseModel):
    """A station's stored means for one hour. Concentrations are in µg/m³."""

    station_id: str
    time: datetime = Field(description="The start of the hour, in UTC.")
    pm25: float
    pm10: float | None = None
    no2: float | None = None
    so2: float | None = None
    o3: float | None = None
    co: float | None = None
    flag: Flag | Literal["incomplete", "withdrawn"] | None = Field(
        None, description="Why the reading is left out of the map and of training."
    )
    corrected: float | None = Field(None, description="The PM2.5 that the map used.")
    humidity: float | None = Field(None, description="As the sensor measured it, in %.")
    temperature: float | None = Field(None, description="As the sensor measured it, in °C.")
    pm25_a: float | None = None
    pm25_b: float | None = None


class PartialResult(BaseModel):
    """A response that may cover only the first part of a long period."""

    next: datetime | None = Field(None, description="If set, send it as `start` to continue.")


class Listing(PartialResult):
    """The stored hourly readings of a period, or of its first part."""

    readings: list[HeldReading] = []


class StationPage(BaseModel):
    """One page of a region's stations."""

    stations: list[StationStatus] = Field(description="The stations, sorted by id.")
    next: str | None = Field(None, description="If set, send it as `after` for the next page.")


class Withdrawn(PartialResult):
    """The result of withdrawing the readings of a period, or of its first part."""

    withdrawn: int = Field(0, description="How many hourly means were taken out of use.")


class StatusSet(BaseModel):
    """The result of changing the status of some stations."""

    since: datetime = Field(description="The first hour that has the new status, in UTC.")
    changed: list[str] = Field(description="The stations that did not have this status already.")


class Remaining(BaseModel):
    """The work that is left after past readings were changed.

    Training rows are rebuilt first. Then the model is retrained, and then the maps are recomputed.
    Work that has failed is tried again every hour, and on a POST.
    """

    to_sample: int = Field(description="Hours whose training rows must still be rebuilt.")
    retraining: bool = False
    to_issue: int = Field(description="Hours whose maps must still be recomputed.")
    failure: str | None = Field(None, description="Why the work has stopped, if it has.")
    waiting: int = Field(0, description="Changed hours that are left for a later round.")

    @property
    def done(self) -> bool:
        return not (self.to_sample or self.retraining or self.to_issue or self.failure)
