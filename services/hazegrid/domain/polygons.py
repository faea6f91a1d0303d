"""Models that validate GeoJSON polygons, for regions' boundaries and for districts."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, FailFast, Field, FiniteFloat


def _degrees(position: list[float]) -> list[float]:
    if abs(position[0]) > 180 or abs(position[1]) > 90:
        raise ValueError("a position must be longitude and then latitude, in WGS84 degrees")
    return position[:2]


# Validation stops at a list's first error. Otherwise a small file full of errors would take
# gigabytes of memory to refuse.
LonLat = Annotated[list[FiniteFloat], Field(min_length=2), FailFast(), AfterValidator(_degrees)]
Ring = Annotated[list[LonLat], Field(min_length=4), FailFast()]
Rings = Annotated[list[Ring], Field(min_length=1), FailFast()]


class Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: Rings


class MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[Rings] = Field(min_length=1, fail_fast=True)
