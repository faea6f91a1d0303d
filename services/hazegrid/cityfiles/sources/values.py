"""A source's cells, as values that its records would accept."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from hazegrid.cityfiles.sources.frames import Faults, read_each
from hazegrid.cityfiles.sources.kinds import WORDS, Kind
from hazegrid.cityfiles.tables.sheet import Sheet, tidy
from hazegrid.cityfiles.tables.units import SAME, Conversion
from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import describe, explain
from hazegrid.domain.records import NO_DATA_CODES, Placed, Spot
from hazegrid.domain.region import Region

CACHED = 1 << 15  # spellings, of one column
COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
KINDS_OF_STATION = {"lowcost": "low-cost", "false": "low-cost", "true": "reference"}
MAGNUS_SLOPE, MAGNUS_DEGREES = 17.625, 243.04


class Values:
    """Remembers spellings, since a table has far fewer of them than cells."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.reader = cache(self._reader)

    def _reader(
        self, record: type[BaseModel], column: str, unit: Conversion = SAME
    ) -> Callable[[str], Any]:
        """What it returns gives None for a blank, and raises `ValueError`."""
        check = _checker(record, column)

        @lru_cache(CACHED)
        def read(cell: str) -> Any:
            if not (text := tidy(column, cell)):
                return None
            if column == "kind":
                text = KINDS_OF_STATION.get(re.sub(r"[\W_]", "", text.lower()), text)
            if column in WORDS:
                return check(text)
            if column == "wind_direction" and text.upper() in COMPASS:
                return COMPASS.index(text.upper()) * 22.5
            plain = self._sheet.number(column, text.rstrip(" %" if column == "humidity" else "°"))
            try:
                number = float(plain.replace("_", "?"))
            except ValueError:
                raise ValueError(f"{column} is {text[:40]!r}: it should be a number") from None
            if unit != SAME and number not in NO_DATA_CODES:
                number = round(number * unit[0] + unit[1], 6)
            return check(number)

        return read


@cache
def _checker(record: type[BaseModel], column: str) -> Callable[[Any], Any]:
    """By the record's own rule for that field, so that a file and a batch fare alike."""
    if not (field := record.model_fields.get("temperature" if column == "dew_point" else column)):
        return lambda value: value
    rule: Any = Annotated[field.annotation, field]
    adapter = TypeAdapter(rule)

    def check(value: Any) -> Any:
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(describe({**error.errors()[0], "loc": (column,)})) from None

    return check


def misplaced(kind: Kind, lat: Array, lon: Array, region: Region | None) -> Faults:
    """With no region, only what is nowhere on Earth."""
    west, south, east, north = region.bbox if region else (-180, -90, 180, 90)
    rows = np.flatnonzero((lat < south) | (lat > north) | (lon < west) | (lon > east))
    record = Spot if issubclass(kind.record, Spot) else Placed

    def check(place: tuple[float, float]) -> None:
        if not region:
            hint = "; they look swapped" if abs(place[0]) <= 180 and abs(place[1]) <= 90 else ""
            raise ValueError(f"lat {place[0]}, lon {place[1]} is out of range{hint}")
        try:
            record.model_validate({"lat": place[0], "lon": place[1]}, context=region)
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    _, faults = read_each([*zip(lat[rows].tolist(), lon[rows].tolist(), strict=True)], check)
    return {int(rows[index]): reason for index, reason in faults.items()}


def humidity(temperature: Array, dew_point: Array) -> Array:
    """Relative, by the Magnus formula."""
    dew, air = (MAGNUS_SLOPE * each / (MAGNUS_DEGREES + each) for each in (dew_point, temperature))
    return np.asarray(np.minimum(100 * np.exp(dew - air), 100).round(1))
