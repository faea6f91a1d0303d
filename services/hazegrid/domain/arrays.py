"""Arrays inside messages, and the logarithmic scale that the models work on."""

from typing import Annotated, Any

import numpy as np
import pybase64
from numpy.typing import ArrayLike, NDArray
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

Array = NDArray[Any]

# Errors grow in proportion to the concentration, but only above about this much.
OFFSET = 10.0


def to_log(concentration: ArrayLike) -> Array:
    return np.asarray(np.log(np.maximum(concentration, 0) + OFFSET))


def from_log(value: ArrayLike) -> Array:
    return np.asarray(np.maximum(np.exp(value) - OFFSET, 0))


def pack(array: Array) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.str, array.shape, pybase64.b64encode_as_string(array.tobytes())


def unpack(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value
    dtype, shape, text = value
    return np.frombuffer(pybase64.b64decode(text, validate=True), dtype).reshape(shape)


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
