"""The messages that `fuser` reads."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

import numpy as np
from pydantic import Field

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.disputes import UNDISPUTED
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node
from hazegrid.formats import Renamed
from hazegrid.messages.base import BinaryArrays, Sequenced, decoder
from hazegrid.messages.forecast import ForecastDue, HeldOutReadings, RegionalLevel, StationTroubles
from hazegrid.messages.learner import CameraCells
from hazegrid.messages.public import MapMetadata, Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import (
    add_disputes,
    count_tile_cells,
    drop_low_cost_switch,
    rename_field,
)


class ToFuser(Message):
    """A message on `fuser`'s topic."""

    topic = Topic.FUSER


class Prediction(ToFuser, Sequenced, BinaryArrays):
    """The learner's prediction for some tiles of one hour, before its sources are weighed.

    Each array has a row for each cell. Concentrations are on the log scale.
    """

    upgrades = {
        2: [
            add_disputes,
            drop_low_cost_switch,
            Renamed("forecast", "prediction"),
            rename_field("edition", "metadata"),
            rename_field("around", "quantile_offsets"),
            count_tile_cells,
        ]
    }

    type: Literal["prediction"] = "prediction"
    settings: Region
    metadata: MapMetadata
    tiles: dict[int, int]  # how many of the rows each tile has, in order
    last_tile: bool  # these tiles complete their revision
    cells: Packed  # the number of each row's cell
    start: Packed  # the estimate from trusted stations alone
    suggestions: Packed  # [cell, source]: how far each of `SOURCES` would move `start`, or NaN
    quantile_offsets: Packed  # [cell, level]: the predictive quantiles, minus the estimate
    measured: Packed  # true where a reference station in the cell has a reading for this very hour
    age: Packed  # of the evidence, in hours
    dispute: Packed  # uint8: a code of `domain.disputes`, or 0
    # The median under another explanation of the readings, or NaN. An undisputed cell may have one.
    could_be_low: Packed
    could_be_high: Packed
    photo_gain: Packed | None = None  # the share of the variance that the photos' move explains
    cameras: CameraCells | None = None  # here, their residuals are from `start`
    regional: RegionalLevel | None = None  # None if the map is of no use to a forecast
    is_newest: bool = False  # no later hour has a map
    past: bool = False  # from a backfill or a repair
    catching_up: bool = False  # these three are as in `Estimates`
    corrected: bool = False
    clock_set_at: datetime | None = None

    @property
    def has_old_readings(self) -> Array:
        return np.asarray(self.age.astype(float).round(1) > self.settings.stale_after_hours)

    @property
    def seen_by_camera(self) -> Array:
        """Marks the cells that would be stale, if a camera did not stand in for the stations."""
        return self.has_old_readings & (self.cameras.in_sight if self.cameras else False)


def undisputed_columns(cells: Array) -> dict[str, Any]:
    """Returns a `Prediction`'s three dispute fields, for cells of which none is disputed."""
    none = np.full(len(cells), np.nan, np.float32)
    dispute = np.full(len(cells), UNDISPUTED, np.uint8)
    return {"dispute": dispute, "could_be_low": none, "could_be_high": none}


class Cases(ToFuser, Sequenced):
    """Training rows for the fuser: new labels, and each source's earlier prediction of them."""

    upgrades = {2: []}

    type: Literal["cases"] = "cases"
    settings: Region
    hour: int
    stations: Packed  # the number of each row's station
    residuals: Packed  # log reading minus log prior, less the station's persistent bias
    suggestions: Packed  # [row, source], as in `Prediction`
    spreads: Packed  # of the forest's predictive distribution, on the log scale


class ForgetCases(ToFuser, Sequenced):
    """Tells the fuser to erase these sources' suggestions from these hours' training cases."""

    type: Literal["forget-cases"] = "forget-cases"
    hours: list[int]
    sources: list[str] = ["photos"]


class StartingNetwork(ToFuser):
    """The Bayesian network that the fuser starts from. With no nodes, the default is used.

    The fuser discards what it has learned if this network differs from the last one that it was
    sent.
    """

    type: Literal["starting-network"] = "starting-network"
    nodes: list[Node]


class FuserRelay(ToFuser, Sequenced):
    """Carries a message from `learner` on its way to `forecast`."""

    type: Literal["fuser-relay"] = "fuser-relay"
    message: ForecastDue | HeldOutReadings | StationTroubles = Field(discriminator="type")


FuserInput = Prediction | Cases | ForgetCases | StartingNetwork | FuserRelay
decode_fuser_input: Callable[[bytes], FuserInput] = decoder(FuserInput)
