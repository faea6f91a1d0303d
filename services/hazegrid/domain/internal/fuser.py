"""What `fuser` reads."""

from collections.abc import Callable
from typing import Literal

from hazegrid.domain.arrays import Packed
from hazegrid.domain.internal.base import Sequenced, decoder
from hazegrid.domain.messages import Edition, Message, Topic
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node


class Forecast(Sequenced):
    """One tile of one hour, as the learner sees it. All is on the log scale."""

    topic = Topic.FUSER

    type: Literal["forecast"] = "forecast"
    settings: Region
    edition: Edition
    tile: int
    last_tile: bool
    cells: Packed
    start: Packed  # from trusted stations alone
    suggestions: Packed  # how far each of `SOURCES` would move that; NaN where it is missing
    low_cost_misleads: bool = False  # as the last few hours show, before any case can
    around: Packed  # quantiles about the median
    measured: Packed
    age: Packed
    past: bool = False


class Cases(Sequenced):
    """New labels, with what each source suggested before the learner saw them."""

    topic = Topic.FUSER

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


FuserInput = Forecast | Cases | ForgetCases | StartingNetwork
decode_fuser_input: Callable[[bytes], FuserInput] = decoder(FuserInput)
