"""Writes a tile's JSON several times faster, by looking up the text of each rounded number."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array
from hazegrid.messages.public import Estimates

TENTHS, HUNDREDTHS = (10, -5000, 30_000), (100, 0, 100)  # the divisor, and the numerators' range
WORD = 8  # bytes, which hold any of those numbers and a comma
OPEN, CLOSE, COMMA = b"[],"


class NumberTexts(NamedTuple):
    """The JSON of each multiple of `1 / divisor`, from `first / divisor` on."""

    divisor: int
    first: int
    words: Array  # the text and a comma, in the bytes of an integer
    lengths: Array


class RoundedEstimates(Estimates):
    """Encodes to the same bytes as `Estimates`, except that a zero never has a sign."""

    @classmethod
    def _column_for_json(cls, values: Array) -> Any:
        if values.dtype == float and values.size:
            texts = _texts(*(TENTHS if values.ndim == 1 else HUNDREDTHS))
            text = np.empty(values.size * WORD + 2 * len(values) + WORD, np.uint8)
            rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
            if length := _write_lists(rows, *texts, text):
                lists = text[: length - 1].tobytes()
                return orjson.Fragment(lists if values.ndim == 1 else b"[%s]" % lists)
        return super()._column_for_json(values)


@cache
def _texts(divisor: int, first: int, last: int) -> NumberTexts:
    numbers = orjson.dumps(np.arange(first, last + 1) / divisor, option=orjson.OPT_SERIALIZE_NUMPY)
    texts = np.array([each + b"," for each in numbers[1:-1].split(b",")], f"S{WORD}")
    return NumberTexts(divisor, first, texts.view("<u8"), np.strings.str_len(texts).astype("u1"))


@compiled
def _write_lists(
    rows: Array, divisor: int, first: int, words: Array, lengths: Array, text: Array
) -> Any:
    """Writes each row as a list and a comma, and returns the length of the text.

    It returns 0 if a number has no entry in the table.
    """
    end, one = np.uint64(0), np.uint64(1)
    for row in range(rows.shape[0]):
        text[end] = OPEN
        end += one
        for column in range(rows.shape[1]):
            value = rows[row, column]
            numerator = np.rint(value * divisor)
            if not (0 <= numerator - first < len(words) and numerator / divisor == value):
                return 0
            entry = np.uint64(np.int64(numerator) - first)
            word = words[entry]
            for byte in range(WORD):
                text[end + np.uint64(byte)] = np.uint8(word >> np.uint64(8 * byte))
            end += lengths[entry]
        text[end - one], text[end] = CLOSE, COMMA
        end += one
    return np.int64(end)
