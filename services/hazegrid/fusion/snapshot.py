"""The stored form of a fusion learner."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from hazegrid.formats.arrays import Array, unpack_floats
from hazegrid.fusion.discrete import DiscreteNode
from hazegrid.fusion.gaussian import GaussianNode
from hazegrid.fusion.settings import Settings

Nodes = list[DiscreteNode] | list[GaussianNode]


class Snapshot(BaseModel):
    """A learner's whole state. `Learner.snapshot` makes one, and `Learner.restore` reads it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    target: str
    settings: Settings
    start: Nodes
    network: Nodes
    cases: str  # this and the next two are [node, row] arrays, encoded by `pack_floats`
    weights: str
    fresh: str  # the cases since the last update
    updates: int
    alarm_seen: list[float]
    alarm_waiting: list[float]


def unpack(text: str, columns: int, max_rows: int) -> Array:
    """Decodes one of a snapshot's arrays. Raises `ValueError` if it is damaged or too large."""
    try:
        return unpack_floats(text, columns * max_rows).reshape(columns, -1)
    except ValueError as error:
        raise ValueError(f"the snapshot is damaged: {error}") from None
