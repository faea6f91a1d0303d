"""Reads `Estimates` messages quickly, without making a Python number for each cell."""

from functools import lru_cache
from typing import Any, cast

import numpy as np
import simdjson

from hazegrid.messages.public import Estimates

INTEGER_COLUMNS = ("cells", "level", "dispute")
FLAG_COLUMNS = ("measured", "stale", "disputed")


@lru_cache(maxsize=32)
def parse_estimates(raw: bytes) -> Estimates:
    """Parses one tile's JSON. Raises `ValueError` if it is malformed.

    The stream and the history both receive each tile, and share the result, so do not change it.
    """
    try:
        return Estimates.model_validate(_converted("", simdjson.Parser().parse(raw)))
    except (TypeError, LookupError, RuntimeError) as error:
        raise ValueError(f"it is not a tile of estimates: {error}") from None


def _converted(name: str, value: Any) -> Any:
    """Turns a parsed value into plain Python, but with a NumPy array for each list."""
    if isinstance(value, simdjson.Object):
        return {key: _converted(key, value[key]) for key in value}
    if not isinstance(value, simdjson.Array):
        return value
    if name in FLAG_COLUMNS:
        # In compact JSON, this leaves a `t` for each true, and an `f` for each false.
        letters = cast(bytes, value.mini).translate(None, b"[],ruealse")
        return np.frombuffer(letters, np.uint8) == ord("t")
    if name in INTEGER_COLUMNS:
        return np.frombuffer(value.as_buffer(of_type="i"), np.int64)
    numbers = np.frombuffer(value.as_buffer(of_type="d"))  # nested lists come out flat
    return (
        numbers.reshape(len(value), -1)
        if name == "level_probabilities" and numbers.size
        else numbers
    )
