"""A learner's whole state, as a pydantic model."""

import base64
from typing import Literal

import numpy as np
import zstandard
from pydantic import BaseModel, ConfigDict

from hazegrid.fusion.columns import Array
from hazegrid.fusion.discrete import DiscreteNode
from hazegrid.fusion.gaussian import GaussianNode
from hazegrid.fusion.settings import Settings

Nodes = list[DiscreteNode] | list[GaussianNode]


class Snapshot(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    target: str
    settings: Settings
    start: Nodes
    network: Nodes
    cases: str  # packed, like the next two
    weights: str
    fresh: str
    updates: int
    alarm_seen: list[float]
    alarm_waiting: list[float]


def pack(array: Array) -> str:
    packer = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return base64.b64encode(packer.compress(array.astype("<f8").tobytes())).decode()


def unpack(text: str, columns: int, most_rows: int) -> Array:
    try:
        packed = base64.b64decode(text)
        if not 0 <= zstandard.frame_content_size(packed) <= 8 * columns * most_rows:
            raise ValueError("it holds more cases than its settings allow")
        return np.frombuffer(zstandard.decompress(packed), "<f8").reshape(columns, -1).copy()
    except (ValueError, zstandard.ZstdError) as error:
        raise ValueError(f"the snapshot is damaged: {error}") from None
