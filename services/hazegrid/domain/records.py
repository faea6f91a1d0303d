"""The records of a batch, such as stations, readings, weather and reports.

Validate them with `context=region`. The region gives the time zone for times without an offset, and
the bounding box that positions are checked against.
"""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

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

MAX_KM_OUTSIDE = 150  # stations and weather sites may lie this far outside the box
MAX_STATIONS = 20_000  # in one region, not counting retired stations
MAX_STATIONS_EVER = 60_000  # counting retired ones, which keep their 16-bit station numbers
# References may exceed both limits by this many, so that low-cost sensors cannot crowd them out.
RESERVED_FOR_REFERENCES = 2000
MAX_DAYS_AHEAD = 40  # of a weather forecast; ensemble models reach 35 days
NO_DATA_CODES = (-99, -99.9, -999, -999.9, -9999)
POLLUTANTS = ("pm25", "pm10", "no2", "so2", "o3", "co")
SENSOR_FIELDS = ("humidity", "temperature", "pm25_a", "pm25_b")
READING_COLUMNS = (*POLLUTANTS, *SENSOR_FIELDS)  # in the order in which `grid` stores them
CHANNELS = ("pm25_a", "pm25_b")
CONCENTRATIONS = (*POLLUTANTS, *CHANNELS)
Condition = Literal["sunny", "cloudy", "foggy", "rainy", "snowy"]
CONDITIONS: tuple[str, ...] = get_args(Condition)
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
    """Turns a no-data code, such as -999, into None, and raises `ValueError` for a boolean.

    Other values are left for pydantic to check.
    """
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


AnyCase = BeforeValidator(_any_case)
Time = Annotated[datetime, BeforeValidator(_parse_time), AfterValidator(_to_utc)]
TimeWithHour = Annotated[Time, BeforeValidator(_has_an_hour)]  # a date alone is refused
Measure = Annotated[float | None, BeforeValidator(_number_or_none)]
_ReportName = Literal["smoke", "dust", "haze", "clear", "jam"]
ReportType = Annotated[_ReportName, BeforeValidator(_report_type)]
Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=128)]
Category = Annotated[str, StringConstraints(min_length=1, max_length=64), AnyCase]
Status = Literal["active", "muted", "retired"]
Pace = Literal["hourly", "daily"]


class BatchRecord(BaseModel):
    """The base class of everything that a batch can hold. Unknown fields are errors."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    # An invalid value in one of these fields is dropped, and the rest of the record is kept.
    measures: ClassVar[tuple[str, ...]] = ()  # if any are listed, a record must have at least one
    extras: ClassVar[tuple[str, ...]] = ()  # always optional

    ref: str | None = Field(
        None,
        max_length=200,
        description="A name to quote if the record is refused. The default is its index.",
    )

    @model_validator(mode="after")
    def _measures_something(self) -> Self:
        if self.measures and all(getattr(self, name) is None for name in self.measures):
            raise ValueError("it holds no measurement")
        return self


class NearbyRecord(BatchRecord):
    """A record whose position is inside the region's box, or near enough to inform the map."""

    lat: float = Field(allow_inf_nan=False, description="WGS84 degrees")
    lon: float = Field(allow_inf_nan=False, description="WGS84 degrees")

    @model_validator(mode="after")
    def _near_the_region(self, info: ValidationInfo) -> Self:
        if not isinstance(region := info.context, Region):
            return self
        if max(abs(self.lat), abs(self.lon)) > 180:
            raise ValueError("lat and lon should be WGS84 degrees")
        if region.cells.km_outside(self.lat, self.lon) > MAX_KM_OUTSIDE:
            swapped = region.cells.km_outside(self.lon, self.lat) <= MAX_KM_OUTSIDE
            raise ValueError(
                f"lat {self.lat}, lon {self.lon} is over {MAX_KM_OUTSIDE} km outside {region.name}"
                + ("; they look swapped" if swapped else "")
            )
        return self


class Station(NearbyRecord):
    """A monitoring station or sensor. Send it before its first reading, and whenever it moves."""

    extras = ("status",)

    station_id: Id
    name: str = Field("", max_length=200)
    kind: Annotated[Literal["reference", "low-cost"] | None, AnyCase] = Field(
        None, description="If omitted, the kind is unchanged, or `reference` for a new station."
    )
    since: Time | None = Field(
        None, description="When it moved here. By default, now; a new station was always here."
    )
    status: Annotated[Literal[Status, ""] | None, AnyCase] = Field(
        None,
        description="The status from `since`, or from now. If omitted, the status is unchanged. "
        "An empty string undoes the status that was sent with the same `since`.",
    )
    pace: Annotated[Pace | None, AnyCase] = Field(
        None,
        description="Whether the station's first reading is an hourly or a daily mean. For later "
        "readings, this is inferred from the gaps between them.",
    )
    listing: str | None = Field(
        None,
        max_length=64,
        description="A version name for the station's list of positions. A new name discards the "
        "positions sent earlier, which lets you correct a mistyped one.",
    )


class Reading(BatchRecord):
    """The concentrations that a station measured.

    Slightly negative values are instrument noise, and are kept. If a reading is sent more than
    once, the one with the latest `issued_at` is used.
    """

    measures = CONCENTRATIONS
    extras = ("humidity", "temperature")

    station_id: Id
    time: Time = Field(description="The start of the averaging period.")
    issued_at: Time | None = Field(None, description="The default is the time of arrival.")
    unit: str = Field("ug/m3", description="The concentrations' unit: ug/m3 or mg/m3.")
    pm25: Measure = _measured(-50, 5000, "PM2.5; by default, the mean of the channels")
    pm10: Measure = _measured(-50, 20_000, "PM10")
    no2: Measure = _measured(-50, 5000, "Nitrogen dioxide")
    so2: Measure = _measured(-50, 20_000, "Sulphur dioxide")
    o3: Measure = _measured(-50, 5000, "Ozone")
    co: Measure = _measured(-1000, 200_000, "Carbon monoxide")
    humidity: Measure = _measured(0, 105, "%, as the sensor itself measures it")
    temperature: Measure = _measured(-90, 85, "°C, as the sensor itself measures it")
    pm25_a: Measure = _measured(-50, 5000, "PM2.5 from channel A of a two-channel sensor")
    pm25_b: Measure = _measured(-50, 5000, "PM2.5 from channel B of a two-channel sensor")

    @model_validator(mode="after")
    def _pm25_from_channels(self) -> Self:
        if self.pm25 is None:
            self.pm25 = mean_of_channels(self.pm25_a, self.pm25_b)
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
        return data | scaled | {n: _scaled(data[n], factor) for n in CONCENTRATIONS if n in data}


def mean_of_channels(a: float | None, b: float | None) -> float | None:
    """Returns a sensor's PM2.5 from whichever of its two channels it has reported."""
    given = [each for each in (a, b) if each is not None]
    return round(sum(given) / len(given), 6) if given else None


def _scaled(value: Any, factor: int) -> Any:
    try:
        number = _number_or_none(value)
        return number if number is None else round(float(number) * factor, 6)
    except (TypeError, ValueError, OverflowError):
        return value  # the field's own validation will report it


class Weather(NearbyRecord):
    """The weather that was observed at one place and time."""

    measures: ClassVar[tuple[str, ...]] = (
        *("temperature", "humidity", "pressure", "wind_speed", "wind_direction", "condition"),
    )

    time: Time
    temperature: Measure = _measured(-90, 60, "°C")
    humidity: Measure = _measured(0, 105, "%")
    pressure: Measure = _measured(300, 1100, "hPa")
    wind_speed: Measure = _measured(0, 120, "m/s")
    wind_direction: Measure = _measured(0, 360, "Where it blows from, in degrees from north")
    condition: Annotated[Condition | None, AnyCase] = None


class WeatherForecast(Weather):
    """The weather that was expected at one place in one hour, or a model's forecast of PM2.5.

    Each value stands until a later issue replaces it.
    """

    measures = (*Weather.measures, "boundary_layer_height", "precipitation", "pm25")

    time: TimeWithHour = Field(description="The hour that the forecast is for.")
    issued_at: TimeWithHour = Field(description="When the forecast became available.")
    boundary_layer_height: Measure = _measured(0, 10_000, "m")
    precipitation: Measure = _measured(0, 500, "mm in the hour")
    pm25: Measure = _measured(0, 5000, "µg/m³, from a chemical transport model such as CAMS")

    @model_validator(mode="after")
    def _within_reach(self) -> Self:
        if self.time > self.issued_at + timedelta(days=MAX_DAYS_AHEAD):
            raise ValueError(f"time is over {MAX_DAYS_AHEAD} days after issued_at")
        return self


class InBoxRecord(BatchRecord):
    """A record whose position must be on the region's grid."""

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


class Traffic(InBoxRecord):
    """The congestion on one stretch of road, from green (flowing) to red (jammed)."""

    time: TimeWithHour
    status: Annotated[Literal["green", "yellow", "red"], AnyCase]


class Poi(InBoxRecord):
    """A count of points of interest. It replaces any earlier one of that place and category."""

    category: Category = Field(description="Any word, such as factory or park.")
    count: int = Field(1, ge=0, le=100_000, description="Send 0 to remove them.")


class Report(InBoxRecord):
    """One person's report of smoke, dust, haze, clear air or a traffic jam."""

    time: TimeWithHour
    device_id: Id = Field(description="After validation, only a hash of this id is kept.")
    type: ReportType
