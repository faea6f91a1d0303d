"""A quick way to accept the usual reading, which has nothing to convert, drop or refuse.

Any other reading goes through the `Reading` model, which is several times slower.
"""

from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator, core_schema

from hazegrid.domain.records import (
    CONCENTRATIONS,
    NO_DATA_CODES,
    READING_COLUMNS,
    Id,
    Reading,
    Time,
    mean_of_channels,
)
from hazegrid.domain.region import Region
from hazegrid.messages.grid import ValidReading

MAX_TIME_LENGTH = 40
TIME: TypeAdapter[Any] = TypeAdapter(Time)


def _plain_schema() -> core_schema.CoreSchema:
    """Returns the schema of a reading whose values are plain numbers within `Reading`'s limits."""

    def limit(field: str, name: str) -> Any:
        metadata = Reading.model_fields[field].metadata
        return next(getattr(each, name) for each in metadata if hasattr(each, name))

    time = core_schema.str_schema(min_length=1, max_length=MAX_TIME_LENGTH)
    ref = core_schema.str_schema(min_length=1, max_length=limit("ref", "max_length"))
    required = {"station_id": TypeAdapter(Id).core_schema, "time": time}
    optional: dict[str, core_schema.CoreSchema] = {"issued_at": time, "ref": ref}
    for name in READING_COLUMNS:
        lowest = max(limit(name, "ge"), max(NO_DATA_CODES) + 1)
        optional[name] = core_schema.float_schema(
            ge=lowest, le=limit(name, "le"), allow_inf_nan=False
        )
    fields = {name: core_schema.typed_dict_field(each) for name, each in required.items()}
    for name, each in optional.items():
        fields[name] = core_schema.typed_dict_field(
            core_schema.nullable_schema(each), required=False
        )
    return core_schema.typed_dict_schema(fields, extra_behavior="forbid")


PLAIN = SchemaValidator(_plain_schema())


class PlainReadings:
    """Accepts the plain readings of one batch. Most of them share a few time stamps."""

    def __init__(self, region: Region) -> None:
        self._unix = lru_cache(None)(
            lambda text: text and TIME.validate_python(text, context=region).timestamp()
        )

    def accept(self, data: Any, default_ref: str) -> ValidReading | None:
        """Returns what `Reading` would make of a record, or None if the record is not plain."""
        try:
            get = (fields := PLAIN.validate_python(data, strict=True)).get
            time, issued = self._unix(get("time")), self._unix(get("issued_at"))
        except ValidationError:
            return None
        if get("pm25") is None:
            fields["pm25"] = mean_of_channels(get("pm25_a"), get("pm25_b"))
            if all(get(name) is None for name in CONCENTRATIONS):
                return None
        values = tuple(map(get, READING_COLUMNS))
        return ValidReading(get("station_id"), time, issued, get("ref") or default_ref, values)
