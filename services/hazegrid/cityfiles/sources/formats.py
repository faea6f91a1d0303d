"""Public formats of readings: how to know each by its header, and what its publisher declares."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hazegrid.cityfiles.sources.beijing import EMBASSY, MUNICIPAL
from hazegrid.cityfiles.sources.declared import Declared
from hazegrid.cityfiles.tables.headings import folded
from hazegrid.domain.records import Station

CHINA = "+08:00"


@dataclass(frozen=True)
class Format:
    name: str = ""
    marks: str = ""  # folded headings, all of which it has
    declared: Declared = field(default_factory=Declared)
    prefix: str = ""  # of its stations' ids, which are the live feed's too
    sites: Sequence[Station] = ()  # for files with no positions
    has_weather: bool = False


# Its stamps end their period. Only a location marked as a monitor is taken for a reference.
OPENAQ = Declared(hour_ending=True, columns={"isMonitor": "kind"})
FORMATS = (
    Format("OpenAQ", "locationid parameter value datetimeutc", OPENAQ, "openaq-"),
    Format("OpenAQ", "locationid sensorsid parameter value datetime", OPENAQ, "openaq-"),
    Format(
        "Sensor.Community",
        "sensorid sensortype timestamp p1 p2",
        Declared(
            utc_offset="UTC",
            decimal=".",
            columns={"P1": "pm10", "P2": "pm25", "location": "ignore"},
        ),
        "sensor-community-",
    ),
    Format(
        "StateAir",
        "site parameter datelst value qcname",
        Declared(columns={"QC Name": "quality", "Date (LST)": "ignore"}),
        sites=[EMBASSY],
    ),
    Format(
        "Beijing's daily file",
        "date hour type 东四 天坛",
        Declared(utc_offset=CHINA, units={"co": "mg/m3"}, columns={"type": "parameter"}),
        sites=MUNICIPAL,
    ),
    Format(
        "UCI Beijing",
        "year month day hour pm25 dewp wspm station",
        Declared(utc_offset=CHINA),
        sites=MUNICIPAL,
        has_weather=True,
    ),
)


def format_of(header: list[str]) -> Format:
    headings = {*map(folded, header)}
    return next((each for each in FORMATS if {*each.marks.split()} <= headings), Format())
