"""The records of a batch: stations, readings, weather, traffic, points of interest and reports.

Validate with `context=region`, which supplies the zone of bare times and the box.
"""

import re
from datetime import datetime
from statistics import fmean
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from hazegrid.domain.region import YEARS, Region

REACH_KM = 150  # a station or weather site this far outside the box still informs it
MOST_STATIONS = 500  # in a region, without the retired ones
MOST_STATIONS_EVER = 2000  # with them, as each keeps its number; numbers are stored in 16 bits
NO_DATA_CODES = (-99, -99.9, -999, -999.9, -9999)
POLLUTANTS = ("pm25", "pm10", "no2", "so2", "o3", "co")
SENSOR_FIELDS = ("humidity", "temperature", "pm25_a", "pm25_b")
READING_COLUMNS = (*POLLUTANTS, *SENSOR_FIELDS)  # as `grid` keeps them
CHANNELS = ("pm25_a", "pm25_b")
CONCENTRATIONS = (*POLLUTANTS, *CHANNELS)
CONDITIONS = ("sunny", "cloudy", "foggy", "rainy", "snowy")
MICROGRAMS_PER = {"ug/m3": 1, "mg/m3": 1000}


def _parse_time(value: Any) -> datetime:
    # pydantic would read a bare number, such as 2015030108, as seconds since 1970.
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
    except (AttributeError, ValueError):
        raise ValueError("write it in ISO 8601, such as 2025-03-01T08:00:00+08:00") from None


def _has_an_hour(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\s*\d{4}-?\d\d-?\d\d\s*", value):
        raise ValueError("give the time of day too")
    return value


def _to_utc(time: datetime, info: ValidationInfo) -> datetime:
    if time.year not in YEARS:
        raise ValueError("the year is out of range")
    return info.context.instant(time) if isinstance(info.context, Region) else time


def _number_or_none(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    try:
        return None if float(value) in NO_DATA_CODES else value
    except (TypeError, ValueError, OverflowError):
        return value


def _any_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _report_type(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    words = " ".join(re.split(r"[\s_-]+", value.strip().lower()))
    return {"clear air": "clear", "traffic jam": "jam"}.get(words, words)


def _measured(low: float, high: float, unit: str) -> Any:
    return Field(None, ge=low, le=high, allow_inf_nan=False, description=unit)


Time = Annotated[datetime, BeforeValidator(_parse_time), AfterValidator(_to_utc)]
Moment = Annotated[Time, BeforeValidator(_has_an_hour)]
Measure = Annotated[float | None, BeforeValidator(_number_or_none)]
ReportType = Annotated[
    Literal["smoke", "dust", "haze", "clear", "jam"], BeforeValidator(_report_type)
]
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]
Status = Literal["active", "muted", "retired"]
Pace = Literal["hourly", "daily"]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    # Fields that can be left out one by one when they are at fault.
    measures: ClassVar[tuple[str, ...]] = ()  # a record needs one of these, if there are any
    extras: ClassVar[tuple[str, ...]] = ()

    ref: str | None = Field(
        None, max_length=200, description="Quoted in a refusal; by default, the record's place."
    )

    @model_validator(mode="after")
    def _measures_something(self) -> Self:
        if self.measures and all(getattr(self, name) is None for name in self.measures):
            raise ValueError("it holds no measurement")
        return self


class Placed(Record):
    lat: float = Field(allow_inf_nan=False, description="WGS84 degrees")
    lon: float = Field(allow_inf_nan=False, description="WGS84 degrees")

    @model_validator(mode="after")
    def _near_the_region(self, info: ValidationInfo) -> Self:
        if not isinstance(region := info.context, Region):
            return self
        if max(abs(self.lat), abs(self.lon)) > 180:
            raise ValueError("lat and lon should be WGS84 degrees")
        if region.cells.km_outside(self.lat, self.lon) > REACH_KM:
            swapped = region.cells.km_outside(self.lon, self.lat) <= REACH_KM
            raise ValueError(
                f"lat {self.lat}, lon {self.lon} is over {REACH_KM} km outside {region.name}"
                + ("; they look swapped" if swapped else "")
            )
        return self


class Station(Placed):
    """Send a station before its first reading, and again when it moves."""

    extras = ("status",)

    station_id: Id
    name: str = Field("", max_length=200)
    kind: Annotated[Literal["reference", "low-cost"] | None, BeforeValidator(_any_case)] = Field(
        None, description="By default, what it was; a new station is a reference."
    )
    since: Time | None = Field(None, description="When it moved here; by default, on arrival.")
    status: Annotated[Literal[Status, ""] | None, BeforeValidator(_any_case)] = Field(
        None,
        description="From `since`, or at once. By default, what it was. A repeat changes nothing, "
        "and an empty one takes back the status that was sent with the same `since`.",
    )
    pace: Annotated[Pace | None, BeforeValidator(_any_case)] = Field(
        None,
        description="Whether its first reading is an hour's mean or a day's. Later readings are "
        "told apart by the gaps between them.",
    )
    listing: str | None = Field(
        None,
        max_length=64,
        description="Names this version of the station's list of places. When the name changes, "
        "the places sent before are dropped, which corrects a mistyped one.",
    )


class Reading(Record):
    """Concentrations at a station. Slightly negative ones are instrument noise, and are kept."""

    measures = CONCENTRATIONS
    extras = ("humidity", "temperature")

    station_id: Id
    time: Time = Field(description="The start of the period that it averages.")
    issued_at: Time | None = Field(None, description="The latest wins; by default, its arrival.")
    unit: str = Field("ug/m3", description="Of every concentration: ug/m3 or mg/m3.")
    pm25: Measure = _measured(-50, 5000, "PM2.5; by default, the mean of the channels")
    pm10: Measure = _measured(-50, 20_000, "PM10")
    no2: Measure = _measured(-50, 5000, "Nitrogen dioxide")
    so2: Measure = _measured(-50, 20_000, "Sulphur dioxide")
    o3: Measure = _measured(-50, 5000, "Ozone")
    co: Measure = _measured(-1000, 200_000, "Carbon monoxide")
    humidity: Measure = _measured(0, 105, "%, as the sensor itself measures it")
    temperature: Measure = _measured(-90, 85, "°C, as the sensor itself measures it")
    pm25_a: Measure = _measured(-50, 5000, "PM2.5 by the first of twin channels")
    pm25_b: Measure = _measured(-50, 5000, "PM2.5 by the second of twin channels")

    @model_validator(mode="after")
    def _pm25_from_channels(self) -> Self:
        given = [each for each in (self.pm25_a, self.pm25_b) if each is not None]
        if self.pm25 is None and given:
            self.pm25 = round(fmean(given), 6)
        return self

    @model_validator(mode="before")
    @classmethod
    def _in_micrograms(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "unit" not in data:
            return data
        # Both the micro sign and the Greek letter are in use.
        unit = str(data["unit"]).strip().lower().translate(str.maketrans("µμ³", "uu3"))
        if unit not in MICROGRAMS_PER:
            raise ValueError(f"unit is {unit[:40]!r}: send concentrations in µg/m³ or mg/m³")
        factor, scaled = MICROGRAMS_PER[unit], {"unit": "ug/m3"}
        return data | scaled | {n: _times(data[n], factor) for n in CONCENTRATIONS if n in data}


def _times(value: Any, factor: int) -> Any:
    try:
        number = _number_or_none(value)
        return number if number is None else round(float(number) * factor, 6)
    except (TypeError, ValueError, OverflowError):
        return value  # its own field names the fault


class Weather(Placed):
    measures = ("temperature", "humidity", "pressure", "wind_speed", "wind_direction", "condition")

    time: Time
    temperature: Measure = _measured(-90, 60, "°C")
    humidity: Measure = _measured(0, 105, "%")
    pressure: Measure = _measured(300, 1100, "hPa")
    wind_speed: Measure = _measured(0, 120, "m/s")
    wind_direction: Measure = _measured(0, 360, "Degrees clockwise from north, whence it blows")
    condition: Annotated[
        Literal["sunny", "cloudy", "foggy", "rainy", "snowy"] | None, BeforeValidator(_any_case)
    ] = None


class Spot(Record):
    """Something inside the region's box."""

    lat: float = Field(ge=-180, le=180, description="WGS84 degrees")
    lon: float = Field(ge=-180, le=180, description="WGS84 degrees")

    @model_validator(mode="after")
    def _in_the_box(self, info: ValidationInfo) -> Self:
        region = info.context
        if isinstance(region, Region) and region.cells.at(self.lat, self.lon) is None:
            swapped = region.cells.at(self.lon, self.lat) is not None
            raise ValueError(
                f"it lies outside the box of {region.name}"
                + ("; lat and lon look swapped" if swapped else "")
            )
        return self


class Traffic(Spot):
    """The state of one stretch of road."""

    time: Moment
    status: Annotated[Literal["green", "yellow", "red"], BeforeValidator(_any_case)]


class Poi(Spot):
    """Points of interest. The latest count for a position and category stands."""

    category: Annotated[
        str, StringConstraints(min_length=1, max_length=64), BeforeValidator(_any_case)
    ] = Field(description="Any word, such as factory or park.")
    count: int = Field(1, ge=0, le=100_000, description="0 removes them.")


class Report(Spot):
    """What one person saw."""

    time: Moment
    device_id: Id = Field(description="Only its hash is kept.")
    type: ReportType
