"""What `fuser` reads."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

import numpy as np

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node
from hazegrid.messages.base import Sequenced, decoder
from hazegrid.messages.public import MapMetadata, Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import add_disputes, drop_low_cost_switch


class Prediction(Sequenced):
    """One tile of one hour, as the learner sees it. All is on the log scale."""

    topic = Topic.FUSER
    upgrades = {2: [add_disputes, drop_low_cost_switch]}

    type: Literal["forecast"] = "forecast"
    settings: Region
    edition: MapMetadata
    tile: int
    last_tile: bool
    cells: Packed
    start: Packed  # from trusted stations alone
    suggestions: Packed  # how far each of `SOURCES` would move that; NaN where it is missing
    around: Packed  # quantiles about the median
    measured: Packed
    age: Packed
    dispute: Packed  # uint8: a code of `domain.disputes`, or 0
    # The median under another explanation of the readings, or NaN. An undisputed cell may have one.
    could_be_low: Packed
    could_be_high: Packed
    past: bool = False
    clock_set_at: datetime | None = None  # as in `Estimates`


def nothing_disputed(cells: Array) -> dict[str, Any]:
    """Those columns of a `Prediction`, for cells whose readings have only one explanation."""
    none = np.full(len(cells), np.nan, np.float32)
    dispute = np.full(len(cells), UNDISPUTED, np.uint8)
    return {"dispute": dispute, "could_be_low": none, "could_be_high": none}


class Cases(Sequenced):
    """New labels, with what each source suggested before the learner saw them."""

    topic = Topic.FUSER
    upgrades = {2: []}

    type: Literal["cases"] = "cases"
    settings: Region
    hour: int
    stations: Packed
    residuals: Packed
    suggestions: Packed
    spreads: Packed


class ForgetCases(Sequenced):
    """What some sources said in these hours."""

    topic = Topic.FUSER

    type: Literal["forget-cases"] = "forget-cases"
    hours: list[int]
    sources: list[str] = ["photos"]


class StartingNetwork(Message):
    """An expert's, or none. The fuser starts afresh if it differs from the last."""

    topic = Topic.FUSER

    type: Literal["starting-network"] = "starting-network"
    nodes: list[Node]


FuserInput = Prediction | Cases | ForgetCases | StartingNetwork
decode_fuser_input: Callable[[bytes], FuserInput] = decoder(FuserInput)
