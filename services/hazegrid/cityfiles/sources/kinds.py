"""The kinds of table that a city has."""

from dataclasses import dataclass

from pydantic import BaseModel

from hazegrid.domain.records import (
    POLLUTANTS,
    SENSOR_FIELDS,
    Poi,
    Reading,
    Report,
    Station,
    Traffic,
    Weather,
)
from hazegrid.messages.photos import Photo

TIME_PARTS = ("time", "date", "year", "month", "day", "hour", "minute")
INSTANTS = ("time", "issued_at", "since")
WORDS = (
    "station_id", "name", "kind", "condition", "status", "category", "device_id", "type", "file",
)  # fmt: skip


@dataclass(frozen=True)
class Kind:
    name: str
    record: type[BaseModel]  # it gives each column's range
    columns: tuple[str, ...]  # as they are written
    required: tuple[str, ...]
    key: tuple[str, ...]  # what two rows share if one corrects the other
    measures: tuple[str, ...] = ()  # a row with none of them is a gap, not a fault
    helpers: tuple[str, ...] = ()  # other columns that are read
    extras: tuple[str, ...] = ()  # a fault in one costs only itself
    rare: tuple[str, ...] = ()  # an import writes these columns only if they hold something

    @property
    def wanted(self) -> tuple[str, ...]:
        parts = TIME_PARTS if "time" in self.columns else ()
        return tuple(dict.fromkeys((*self.columns, *parts, *self.helpers)))


PLACE = ("lat", "lon")
MOMENT = ("time", *PLACE)
STATIONS = Kind(
    "stations",
    Station,
    columns=("station_id", "name", *PLACE, "kind", "since", "status"),
    required=("station_id", *PLACE),
    key=("station_id", "since"),
    extras=Station.extras,
    rare=("status",),
)
READINGS = Kind(
    "readings",
    Reading,
    columns=("station_id", "time", *POLLUTANTS, "issued_at", *SENSOR_FIELDS),
    required=("station_id", "time"),
    key=("time", "station_id"),
    measures=Reading.measures,
    helpers=("parameter", "value", "unit", "name", "kind", *PLACE),
    extras=Reading.extras,
    rare=SENSOR_FIELDS,
)
WEATHER = Kind(
    "weather",
    Weather,
    columns=(*MOMENT, *Weather.measures),
    required=MOMENT,
    key=MOMENT,
    measures=Weather.measures,
    helpers=("dew_point",),
)
TRAFFIC = Kind("traffic", Traffic, (*MOMENT, "status"), (*MOMENT, "status"), MOMENT, ("status",))
POIS = Kind("pois", Poi, (*PLACE, "category", "count"), (*PLACE, "category"), (*PLACE, "category"))
REPORT = (*MOMENT, "device_id", "type")
REPORTS = Kind("reports", Report, REPORT, REPORT, REPORT)
PHOTOS = Kind("photos", Photo, ("file", *MOMENT, "device_id"), ("file", "time"), ("time", "file"))

KINDS = {k.name: k for k in (STATIONS, READINGS, WEATHER, TRAFFIC, POIS, REPORTS, PHOTOS)}
