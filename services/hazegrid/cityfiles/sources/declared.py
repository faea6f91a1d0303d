"""What an operator says of a source, because its files cannot."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator

from hazegrid.cityfiles.sources.kinds import KINDS
from hazegrid.cityfiles.tables.headings import folded
from hazegrid.cityfiles.tables.numbers import Mark
from hazegrid.cityfiles.tables.times import DateOrder, read_offset
from hazegrid.cityfiles.tables.units import UNITS, conversion
from hazegrid.domain.coordinates import System
from hazegrid.domain.records import CONCENTRATIONS, POLLUTANTS, Id

SPELLINGS = {
    folded(word): word
    for word in ("wgs84", "gcj-02", "bd-09", "day-first", "month-first", "low-cost", *POLLUTANTS)
}


def _any_spelling(value: Any) -> Any:
    return SPELLINGS.get(folded(value), value.strip().lower()) if isinstance(value, str) else value


Loosely = BeforeValidator(_any_spelling)


class Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    unit: str | None = None  # of every concentration
    units: dict[Annotated[str, Loosely], str] = {}  # by column
    hour_ending: bool | None = None
    utc_offset: str | None = None
    coordinates: Annotated[System, Loosely] = "wgs84"
    dates: Annotated[DateOrder | None, Loosely] = None
    decimal: Mark | None = None
    encoding: str | None = None
    columns: dict[str, Annotated[str, Loosely]] = {}  # by heading
    station: Id | None = None
    pollutant: Annotated[Literal["pm25", "pm10", "no2", "so2", "o3", "co"] | None, Loosely] = None
    kind: Annotated[Literal["reference", "low-cost"] | None, Loosely] = None

    @field_validator("unit")
    @classmethod
    def _a_concentration(cls, unit: str | None) -> str | None:
        if unit is not None:
            conversion("pm25", unit)
        return unit

    @field_validator("units")
    @classmethod
    def _usable_units(cls, units: dict[str, str]) -> dict[str, str]:
        for column, unit in units.items():
            if column not in UNITS:
                raise ValueError(f"these have units: {', '.join(UNITS)}")
            conversion(column, unit)
        return units

    @field_validator("utc_offset")
    @classmethod
    def _an_offset(cls, written: str | None) -> str | None:
        if written is not None:
            read_offset(written)
        return written

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(codecs.lookup(name or "utf-8").name)
        except LookupError:
            raise ValueError("name one such as gb18030, cp1252 or utf-16") from None
        return name

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        known = {
            "ignore",
            "quality",
            *(column for kind in KINDS.values() for column in kind.wanted),
        }
        if unknown := sorted({*columns.values()} - known):
            raise ValueError(f"no table has a column {unknown[0]}")
        return columns

    def unit_of(self, column: str) -> str | None:
        return self.units.get(column, self.unit if column in CONCENTRATIONS else None)

    def over(self, usual: Self) -> Self:
        """With what is usual for the file's format, where nothing else is said."""
        said = self.model_dump(exclude_defaults=True)
        units = ({} if self.unit else usual.units) | self.units
        return usual.model_copy(
            update=said | {"units": units, "columns": usual.columns | self.columns}
        )
