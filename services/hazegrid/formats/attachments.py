"""Writes a document as a line of JSON, followed by the raw bytes of the arrays that it holds.

This spares large arrays the trip through base64 and a JSON parser. In the JSON, each array is an
object that says where its bytes start. They go column by column, and a column of one repeated
value, such as zeros where there are no photos, takes only one item at the end.

>>> encoded = attach_arrays({"cells": np.arange(3, dtype=np.uint8), "hour": 7})
>>> restore_arrays(encoded)
{'cells': array([0, 1, 2], dtype=uint8), 'hour': 7}
"""

import math
from typing import Any

import numpy as np
import orjson

from hazegrid.formats.arrays import Array
from hazegrid.formats.versions import Document

PREFIX = b"arrays:"  # no JSON starts like this
MIN_CONSTANT_ROWS = 500  # shorter columns are not worth checking
MAX_ITEMS = 10**6  # in one array, as constant columns could otherwise claim any amount of memory


def attach_arrays(document: Document) -> bytes:
    """Encodes nested dictionaries, whose values are arrays or anything that JSON can hold."""
    parts: list[Any] = []

    def attach(array: Array) -> Document:
        columns = np.ascontiguousarray(array.reshape(len(array), math.prod(array.shape[1:])).T)
        start, constant = sum(map(len, parts)), _constant_columns(columns)
        varying = np.delete(columns, constant, axis=0) if constant else columns
        parts.extend([varying.ravel().view(np.uint8), columns[constant, :1].tobytes()])
        return {"array": [array.dtype.str, array.shape, start, constant]}

    line = orjson.dumps(document, attach, orjson.OPT_NON_STR_KEYS)
    return b"".join([PREFIX, line, b"\n", *parts])


def _constant_columns(columns: Array) -> list[int]:
    if columns.shape[1] < MIN_CONSTANT_ROWS:
        return []
    bits = columns.view(f"u{columns.itemsize}")
    candidates = np.flatnonzero(bits[:, 0] == bits[:, -1]).tolist()
    return [number for number in candidates if (bits[number] == bits[number, 0]).all()]


def without_field(encoded: bytes, name: str) -> bytes:
    """Removes a field, which must not be an array, from the result of `attach_arrays`."""
    line, _, arrays = encoded.removeprefix(PREFIX).partition(b"\n")
    fields = {key: value for key, value in orjson.loads(line).items() if key != name}
    return b"".join([PREFIX, orjson.dumps(fields), b"\n", arrays])


def has_attachments(encoded: bytes) -> bool:
    return encoded.startswith(PREFIX)


def restore_arrays(encoded: bytes) -> Document:
    """Decodes the result of `attach_arrays`. Raises `ValueError` if it is malformed."""
    end = encoded.index(b"\n")
    try:
        return dict(_restored(orjson.loads(encoded[len(PREFIX) : end]), encoded, end + 1))
    except (TypeError, LookupError, OverflowError) as error:
        raise ValueError(f"an array is described wrongly: {error}") from None


def _restored(value: Any, encoded: bytes, first_byte: int) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" not in value:
        return {key: _restored(each, encoded, first_byte) for key, each in value.items()}
    dtype, shape, start, constant = value["array"]
    rows, width = shape[0], math.prod(shape[1:])
    if min(shape) < 0 or max(rows, 1) * width > MAX_ITEMS or len({*constant}) != len(constant):
        raise ValueError("an array has an impossible shape")
    varying = (width - len(constant)) * rows
    items = np.frombuffer(encoded, dtype, varying + len(constant), first_byte + start)
    if not constant:
        return items.reshape(width, rows).copy().T.reshape(shape)
    columns, varies = np.empty((width, rows), dtype), np.ones(width, bool)
    columns[constant], varies[constant] = items[varying:, None], False
    columns[varies] = items[:varying].reshape(width - len(constant), rows)
    return columns.T.reshape(shape)
