"""The sources of evidence that contribute to an estimate, and the fuser's report on them."""

from datetime import datetime
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator, WithJsonSchema

from hazegrid.domain.arrays import NUMBERS_SCHEMA, Array

GRID_SOURCES = ("prior", "low_cost", "weather", "traffic")  # those that `grid` computes itself
SOURCES = (*GRID_SOURCES, "forest", "photos", "events")
PRIOR, LOW_COST, WEATHER, TRAFFIC, FOREST, PHOTOS, EVENTS = range(len(SOURCES))
TARGET = "residual"  # the node of the fuser's network that the sources predict


def by_source(shares: Array) -> dict[str, Array]:
    """Splits a [cell, source] array into named columns: `prior`, and any that are not all 0."""
    columns = zip(SOURCES, shares.T, strict=True)
    return {name: each for name, each in columns if name == "prior" or each.any()}


def _by_name(shares: Array) -> dict[str, list[float]]:
    return {name: each.tolist() for name, each in by_source(shares).items()}


def _as_columns(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return value
    unused = np.zeros(len(value["prior"]))
    return np.array([value.get(name, unused) for name in SOURCES]).T


_SCHEMA = {
    "type": "object",
    "propertyNames": {"enum": list(SOURCES)},
    "additionalProperties": NUMBERS_SCHEMA,
}

# Each source's contribution to each estimate, in µg/m³, as [cell, source]. In JSON, it is an
# object with a list for each source that was used.
SourceContributions = Annotated[
    Array,
    PlainValidator(_as_columns),
    PlainSerializer(_by_name, when_used="json"),
    WithJsonSchema(_SCHEMA),
]


class Node(BaseModel):
    """One variable of the fuser's Gaussian Bayesian network.

    Its value is a weighted sum of its parents' values, plus normal noise whose standard deviation
    is `spread`. The unit is the standard deviation of the forest's own prediction.
    """

    name: str
    spread: float
    weights: dict[str, float] = Field({}, description="The weight of each parent, by name.")


class Change(BaseModel):
    """A moment at which the fuser began or stopped using a source."""

    time: datetime
    source: str
    entered: bool = Field(description="True if it entered the Markov blanket; false if it left.")


class FuserReport(BaseModel):
    """The state of the fuser, which is the model that combines the sources of evidence.

    `target` is the node for the error that the forest leaves. `blanket` is its Markov blanket,
    which lists the sources that the fuser currently finds informative about that error. A source
    in `without_data` is not listed there. It keeps its node and its weight, which have no effect.
    """

    target: str = TARGET
    nodes: list[Node]
    blanket: list[str]
    in_use: list[str] | None = Field(
        None, description="The sources that shape the map. Null until a map has shown which."
    )
    without_data: list[str] = Field([], description="The sources with no data in the last week.")
    weights: dict[str, float] = Field(description="What each source's correction is scaled by.")
    updates: int
    changes: list[Change] = Field(description="The last 100 changes, oldest first.")
