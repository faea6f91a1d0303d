"""The places, districts and stations for which an operator wants alerts."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_PLACES = 200  # `[[alerts]]` tables
CLEAR_SHARE = 0.8
MAX_OBSERVED_AGE_HOURS = 0.5  # an estimate with younger evidence rests on its own hour's readings
EVERY = "*"  # as a district or a station, it stands for each of them


class Place(BaseModel):
    """One `[[alerts]]` table of `city.toml`. It watches a position, a district or a station."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str | None = Field(None, min_length=1, max_length=100)
    lat: float | None = None
    lon: float | None = None
    district: str | None = Field(None, min_length=1, max_length=200)
    station: str | None = Field(None, min_length=1, max_length=128)
    above: float | None = Field(None, gt=0, le=2000)
    clear_below: float | None = Field(None, gt=0)
    hours: Literal[1, 24] = 1
    chance: float | None = Field(None, gt=0, lt=1)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        has_position = (self.lat, self.lon) != (None, None)
        if has_position + bool(self.district) + bool(self.station) != 1:
            raise ValueError("an alert needs exactly one of: lat and lon, a district, or a station")
        if self.name and EVERY in (self.district, self.station):
            raise ValueError(f'with "{EVERY}", each alert has its own name, so give no name')
        if self.station:
            if extra := self.model_dump(exclude={"name", "station"}, exclude_defaults=True):
                raise ValueError(
                    f"an alert on a station watches for faults, and takes no {min(extra)}"
                )
            return self
        for field in ("name", "lat", "lon", "above") if has_position else ("above",):
            if getattr(self, field) is None:
                raise ValueError(f"{field} is missing")
        if self.chance and self.clear_below:
            raise ValueError("an alert with a chance clears by that, and takes no clear_below")
        if self.chance and (self.district or self.hours != 1):
            raise ValueError(
                "a chance is known only for the worst hour at one position, so an alert with a "
                "chance takes no district or hours"
            )
        if self.above and self.clear_below and self.clear_below > self.above:
            raise ValueError("clear_below is higher than above")
        return self

    @property
    def label(self) -> str:
        """Its name, or else that of what it watches."""
        return self.name or self.district or self.station or ""


class WatchedPlace(BaseModel):
    """A position or a district, with a PM2.5 threshold for alerts."""

    model_config = ConfigDict(frozen=True)

    name: str
    lat: float = Field(description="For a district, the latitude of a place inside it.")
    lon: float
    above: float = Field(description="PM2.5 above this raises an alert, in µg/m³.")
    clear_below: float | None = Field(
        None, description=f"PM2.5 below this clears it. Default: {CLEAR_SHARE} × `above`."
    )
    chance: float | None = Field(
        None,
        description="If set, the alert watches the forecast and not the map. It is raised when the "
        "probability of passing `above` in the next 24 hours is at least this.",
    )
    hours: Literal[1, 24] = Field(1, description="The alert watches the mean of this many hours.")
    district: str | None = Field(None, description="The district whose mean is watched, if any.")

    @property
    def clears_at(self) -> float:
        """The concentration in µg/m³ below which the place's alert may clear."""
        return self.clear_below or CLEAR_SHARE * self.above
