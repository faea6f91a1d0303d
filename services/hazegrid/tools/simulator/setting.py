"""What a crowd needs of the city that it lives in, be that simulated or real."""

from datetime import datetime
from typing import Any, NamedTuple, Protocol

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.domain.sun import sun_degrees

Rows = list[dict[str, Any]]

DAYLIGHT_DEGREES = 10
CROWD = "phone"
# People judge the air by what they are used to: these are quantiles of their city's.
CLEAR_BELOW, THICK_ABOVE = 0.35, 0.9


class Visit(NamedTuple):
    """Someone looks at the air, and this is what is really there."""

    person: int
    time: datetime
    lat: float
    lon: float
    pm25: float
    humidity: float
    view: str | None  # what they would take a photo of
    reports: bool
    jammed: bool = False

    @property
    def by_daylight(self) -> bool:
        return sun_degrees(self.time, self.lat, self.lon) > DAYLIGHT_DEGREES


class Setting(Protocol):
    @property
    def region(self) -> Region: ...

    @property
    def participants(self) -> int: ...

    @property
    def crowd(self) -> str:
        """The start of its devices' ids."""

    def usual_air(self) -> Array:
        """A fair sample of the PM2.5 that its people meet."""

    def visits(self, hour: int) -> list[Visit]:
        """At most one for each person."""

    def stations(self) -> Rows: ...

    def pois(self) -> Rows: ...

    def readings(self, hour: int) -> Rows: ...

    def weather(self, hour: int) -> Rows: ...

    def traffic(self, hour: int) -> Rows: ...

    def points(self) -> Rows:
        """Places with a crowd but no station, at which to score a map."""

    def truth_at_points(self, hour: int) -> Rows: ...
