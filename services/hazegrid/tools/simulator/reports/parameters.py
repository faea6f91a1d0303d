"""Defines the parameters that describe a crowd, from Table II of the PS-Sim paper."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from hazegrid.domain.arrays import Array

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
BIN_HOURS = 3
# The bins start at midnight here. The paper starts at 03:00, so its last bin comes first.
TIME_BINS = (
    *("Night", "EarlyMorning", "Morning", "Day"),
    *("MidDay", "Evening", "LateEvening", "MidNight"),
)
MAX_PLACES = 2000
MAX_TYPES = 200


def _not_all_zero(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("at least one weight must be above 0")
    return weights


Name = Annotated[str, Field(min_length=1, max_length=200)]
Weights = Annotated[
    dict[Name, Annotated[float, Field(ge=0, le=1e12)]], AfterValidator(_not_all_zero)
]


class Hotspot(BaseModel):
    """A place where events happen."""

    model_config = ConfigDict(extra="forbid")

    name: Name
    rate: float = Field(ge=0, le=1000, description="Mean events in a time bin (the paper's λe).")
    km: tuple[FiniteFloat, FiniteFloat] = Field((0, 0), description="Km east and north.")
    event_types: Weights | None = Field(None, description="Replaces the crowd's weights here.")


def _made_up_places() -> list[Hotspot]:
    random = np.random.default_rng(0)
    return [
        Hotspot(
            name=f"Place {n}", rate=random.lognormal(-3, 0.7), km=tuple(random.uniform(0, 20, 2))
        )
        for n in range(1, 101)
    ]


class CrowdParameters(BaseModel):
    """A crowd's parameters. The defaults are made up, except for PS-Sim's three reports a week."""

    model_config = ConfigDict(extra="forbid", title="Crowd")

    mlog: float = Field(0.8, ge=-10, le=8, description="Mean of the log of reports a week.")
    sdlog: float = Field(0.77, ge=0, le=3, description="Standard deviation of that log.")
    days: Weights = dict(zip(DAYS, (15, 15, 15, 16, 17, 12, 10), strict=True))
    time_bins: Weights = dict(zip(TIME_BINS, (2, 4, 16, 15, 20, 18, 17, 8), strict=True))
    event_types: Weights = {"jam": 40, "haze": 25, "clear": 20, "dust": 10, "smoke": 5}
    places: list[Hotspot] = Field(
        default_factory=_made_up_places, min_length=1, max_length=MAX_PLACES
    )
    event_radius_km: float = Field(0.5, ge=0)
    sensing_radius_km: float = Field(2.0, ge=0)

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for given, known in ((self.days, DAYS), (self.time_bins, TIME_BINS)):
            if unknown := sorted(set(given) - set(known)):
                raise ValueError(f"{unknown[0]} is not one of {', '.join(known)}")
        if len(self.types) > MAX_TYPES:
            raise ValueError(f"there are over {MAX_TYPES} event types")
        return self

    @property
    def types(self) -> list[str]:
        """The names of all event types, in alphabetical order."""
        local = (name for place in self.places for name in place.event_types or ())
        return sorted({*self.event_types, *local})


def shares(weights: Mapping[str, float], names: Sequence[str]) -> Array:
    """Returns the weights in the order of `names`, scaled to add up to 1."""
    values = np.array([weights.get(name, 0) for name in names], float)
    return np.asarray(values / values.sum())
