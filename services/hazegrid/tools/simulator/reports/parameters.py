"""The parameters of PS-Sim's Table II that describe a crowd, rather than one run."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from hazegrid.domain.arrays import Array

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Three hours each. The paper counts from 03:00, so its last bin is a date's first.
TIME_BINS = (
    *("Night", "EarlyMorning", "Morning", "Day"),
    *("MidDay", "Evening", "LateEvening", "MidNight"),
)
MOST_PLACES = 2000
MOST_TYPES = 200


def _not_all_zero(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("at least one weight must be above 0")
    return weights


Name = Annotated[str, Field(min_length=1, max_length=200)]
Weights = Annotated[
    dict[Name, Annotated[float, Field(ge=0, le=1e12)]], AfterValidator(_not_all_zero)
]


class Hotspot(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    rate: float = Field(ge=0, le=1000, description="λe: events in an average time bin.")
    km: tuple[FiniteFloat, FiniteFloat] = Field((0, 0), description="East and north.")
    event_types: Weights | None = Field(None, description="By default, the crowd's.")


def _made_up_places() -> list[Hotspot]:
    random = np.random.default_rng(0)
    return [
        Hotspot(
            name=f"Place {n}", rate=random.lognormal(-3, 0.7), km=tuple(random.uniform(0, 20, 2))
        )
        for n in range(1, 101)
    ]


class Crowd(BaseModel):
    """The defaults are made up, except for the paper's mean of three reports a week."""

    model_config = ConfigDict(extra="forbid")

    mlog: float = Field(0.8, ge=-10, le=8, description="Mean of the log of reports a week.")
    sdlog: float = Field(0.77, ge=0, le=3, description="Its standard deviation.")
    days: Weights = dict(zip(DAYS, (15, 15, 15, 16, 17, 12, 10), strict=True))
    time_bins: Weights = dict(zip(TIME_BINS, (2, 4, 16, 15, 20, 18, 17, 8), strict=True))
    event_types: Weights = {"jam": 40, "haze": 25, "clear": 20, "dust": 10, "smoke": 5}
    places: list[Hotspot] = Field(
        default_factory=_made_up_places, min_length=1, max_length=MOST_PLACES
    )
    event_radius_km: float = Field(0.5, ge=0)
    sensing_radius_km: float = Field(2.0, ge=0)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for given, known in ((self.days, DAYS), (self.time_bins, TIME_BINS)):
            if unknown := sorted(set(given) - set(known)):
                raise ValueError(f"{unknown[0]} is not one of {', '.join(known)}")
        if len(self.types) > MOST_TYPES:
            raise ValueError(f"there are over {MOST_TYPES} event types")
        return self

    @property
    def types(self) -> list[str]:
        local = (name for place in self.places for name in place.event_types or ())
        return sorted({*self.event_types, *local})


def shares(weights: Mapping[str, float], names: Sequence[str]) -> Array:
    values = np.array([weights.get(name, 0) for name in names], float)
    return np.asarray(values / values.sum())
