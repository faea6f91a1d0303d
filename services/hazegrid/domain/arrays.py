"""Arrays inside messages, and the logarithmic scale that the models work on."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from hazegrid.formats.arrays import Array as Array
from hazegrid.formats.arrays import pack as pack
from hazegrid.formats.arrays import unpack as unpack

# Errors grow in proportion to the concentration, but only above about this much.
OFFSET = 10.0


def to_log(concentration: ArrayLike) -> Array:
    return np.asarray(np.log(np.maximum(concentration, 0) + OFFSET))


def from_log(value: ArrayLike) -> Array:
    return np.asarray(np.maximum(np.exp(value) - OFFSET, 0))


# Exact and compact, for private topics and checkpoints. Read-only once decoded.
Packed = Annotated[Array, PlainValidator(unpack), PlainSerializer(pack, when_used="json")]

# Plain JSON lists, for public topics.
_as_list = PlainSerializer(lambda array: array.tolist(), when_used="json")


def _list_of(items: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"type": "array", "items": items})


Integers = Annotated[Array, PlainValidator(np.asarray), _as_list, _list_of({"type": "integer"})]
Numbers = Annotated[Array, PlainValidator(np.asarray), _as_list, _list_of({"type": "number"})]
Flags = Annotated[Array, PlainValidator(np.asarray), _as_list, _list_of({"type": "boolean"})]
NumberLists = Annotated[
    Array,
    PlainValidator(np.asarray),
    _as_list,
    _list_of({"type": "array", "items": {"type": "number"}}),
]
