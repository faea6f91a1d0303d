"""Writes a document as a line of JSON, followed by the raw bytes of the arrays that it holds.

This spares large arrays the trip through base64 and a JSON parser. In the JSON, each array is an
object that says where the bytes of each of its columns are. A column is run-length encoded if that
makes it shorter, as it does for zeros where there are no photos.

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
RUN_END = np.dtype("<u4")  # the index of the last item in a run
MAX_ITEMS = 10**6  # in one array, as runs could otherwise claim any amount of memory


def attach_arrays(document: Document) -> bytes:
    """Encodes nested dictionaries, whose values are arrays or anything that JSON can hold."""
    parts: list[Any] = []
    starts = [0]

    def append(items: Array) -> int:
        parts.append(items.view(np.uint8))
        starts.append(starts[-1] + items.nbytes)
        return starts[-2]

    def attach(array: Array) -> Document:
        columns = np.ascontiguousarray(array.reshape(len(array), math.prod(array.shape[1:])).T)
        bits = columns.view(f"u{array.itemsize}")
        changes, places = bits[:, 1:] != bits[:, :-1], []
        for column, changed in zip(bits, changes, strict=True):
            count = min(int(np.count_nonzero(changed)) + 1, len(column))
            if count * (column.itemsize + RUN_END.itemsize) < column.nbytes:
                ends = np.append(np.flatnonzero(changed), len(column) - 1)
                places.append([append(column[ends]), count, append(ends.astype(RUN_END))])
            else:
                places.append([append(column), len(column)])
        return {"array": [array.dtype.str, array.shape, places]}

    line = orjson.dumps(document, attach, orjson.OPT_NON_STR_KEYS)
    return b"".join([PREFIX, line, b"\n", *parts])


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

    def restored(value: Document) -> Document:
        if not isinstance(value, dict):
            return value
        if "array" not in value:
            return {key: restored(each) for key, each in value.items()}
        dtype, shape, places = value["array"]
        if math.prod(shape) > MAX_ITEMS or math.prod(shape[1:]) != len(places):
            raise ValueError("an array has an impossible shape")
        columns = np.empty((len(places), shape[0]), dtype)
        for column, (start, count, *runs) in zip(columns, places, strict=True):
            items = np.frombuffer(encoded, dtype, count, end + 1 + start)
            if runs:
                ends = np.frombuffer(encoded, RUN_END, count, end + 1 + runs[0])
                if ends.max() >= len(column) or (ends[1:] <= ends[:-1]).any():
                    raise ValueError("an array has impossible runs")
                lengths = ends + np.int64(1)
                lengths[1:] -= lengths[:-1].copy()
                items = items.repeat(lengths)
            column[:] = items
        return columns.T.reshape(shape)

    try:
        return restored(orjson.loads(encoded[len(PREFIX) : end]))
    except (TypeError, LookupError, OverflowError) as error:
        raise ValueError(f"an array is described wrongly: {error}") from None
