"""GeoJSON's polygons."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, FailFast, Field, FiniteFloat


def _degrees(position: list[float]) -> list[float]:
    if abs(position[0]) > 180 or abs(position[1]) > 90:
        raise ValueError("a position must be longitude and then latitude, in WGS84 degrees")
    return position[:2]


# Each list stops at its first fault, or a small file of faults would take gigabytes to refuse.
Position = Annotated[list[FiniteFloat], Field(min_length=2), FailFast(), AfterValidator(_degrees)]
Ring = Annotated[list[Position], Field(min_length=4), FailFast()]
Rings = Annotated[list[Ring], Field(min_length=1), FailFast()]


class Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: Rings


class MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[Rings] = Field(min_length=1, fail_fast=True)
