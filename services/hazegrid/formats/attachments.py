"""Writes a document as a line of JSON, followed by the raw bytes of the arrays that it holds.

This spares large arrays the trip through base64 and a JSON parser. In the JSON, each array is an
object that says where its bytes are.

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
ALIGNMENT = 8  # NumPy is slow with an array that does not start at a multiple of its item size


def attach_arrays(document: Document) -> bytes:
    """Encodes nested dictionaries, whose values are arrays or anything that JSON can hold."""
    parts: list[Any] = []

    def attach(array: Array) -> Document:
        by_column = array.ndim == 2 and array.flags.f_contiguous
        data = np.ascontiguousarray(array.T if by_column else array)
        # An array of one repeated value, such as zeros where there are no photos, takes one item.
        items = data.reshape(-1).view(f"u{data.itemsize}")
        if len(items) and items[0] == items[-1] and (items == items[0]).all():
            items = items[:1]
        start = sum(map(len, parts))
        parts.extend([items.view(np.uint8), bytes(-items.nbytes % ALIGNMENT)])
        return {
            "array": [array.dtype.str, array.shape, "F" if by_column else "C", start, len(items)]
        }

    return _joined(orjson.dumps(document, attach, orjson.OPT_NON_STR_KEYS), parts)


def without_field(encoded: bytes, name: str) -> bytes:
    """Removes a field, which must not be an array, from the result of `attach_arrays`."""
    line, _, arrays = encoded.removeprefix(PREFIX).partition(b"\n")
    fields = {key: value for key, value in orjson.loads(line).items() if key != name}
    return _joined(orjson.dumps(fields), [arrays])


def _joined(line: bytes, parts: list[Any]) -> bytes:
    padding = b" " * (-(len(PREFIX) + len(line) + 1) % ALIGNMENT)
    return b"".join([PREFIX, line, padding, b"\n", *parts])


def has_attachments(encoded: bytes) -> bool:
    return encoded.startswith(PREFIX)


def restore_arrays(encoded: bytes) -> Document:
    """Decodes the result of `attach_arrays`. Its arrays are read-only. Raises `ValueError`."""
    end = encoded.index(b"\n")

    def restored(value: Document) -> Document:
        if not isinstance(value, dict):
            return value
        if "array" not in value:
            return {key: restored(each) for key, each in value.items()}
        dtype, shape, order, start, count = value["array"]
        items = np.frombuffer(encoded, dtype, count, end + 1 + start)
        if count == 1 and math.prod(shape) <= len(encoded):
            items = items.repeat(math.prod(shape))
        return items.reshape(shape, order=order)

    try:
        return restored(orjson.loads(encoded[len(PREFIX) : end]))
    except (TypeError, OverflowError) as error:
        raise ValueError(f"an array is described wrongly: {error}") from None
