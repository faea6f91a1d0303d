"""The messages that `learner` and `rebuild` read."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.columns import FEATURES, align_columns
from hazegrid.domain.region import Region
from hazegrid.formats import Renamed
from hazegrid.messages.base import BinaryArrays, Sequenced, decoder
from hazegrid.messages.forecast import ForecastDue, RegionalLevel, StationTroubles
from hazegrid.messages.progress import MapRevision
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import (
    add_disputes,
    add_kriged,
    count_tile_cells,
    drop_broken_labels,
    drop_low_cost_switch,
    name_features,
    rename_field,
    rename_row_fields,
)

MAX_MESSAGE_CELLS = 7000  # in a `CellFeatures` message, which must stay under Kafka's 1 MB


class LocalEstimate(BaseModel):
    """What photos, or events, say of the air at each row's place, relative to the prior."""

    residual: Packed  # the log concentration, minus the prior's
    precision: Packed  # the inverse of its variance; 0 where the source has no evidence

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in cls.model_fields})


class CameraCells(LocalEstimate):
    """What fixed cameras say of the air in each cell."""

    in_sight: Packed  # true where a validated camera nearby has a frame of this hour


class ToLearner(Message):
    """A message on `learner`'s topic."""

    topic = Topic.LEARNER


class FeatureRows(ToLearner, Sequenced):
    """The forest's inputs for some places in one hour. Each array has a row for each place."""

    feature_tables: ClassVar[tuple[str, ...]] = ("features",)

    type: str  # declared here, so that it comes before the arrays in the JSON
    settings: Region
    hour: int
    feature_names: tuple[str, ...] = FEATURES
    features: Packed  # [row, feature]
    prior: Packed  # in µg/m³
    nearest_km: Packed  # the distance to the nearest station
    # [row, source]: how far each of `GRID_SOURCES` would move the log prior, or NaN.
    suggestions: Packed
    photos: LocalEstimate
    events: LocalEstimate

    @model_validator(mode="after")
    def _align_features(self) -> Self:
        """Reorders the columns to `FEATURES`, as another release may have computed others."""
        if self.feature_names != FEATURES:
            for table in self.feature_tables:
                setattr(
                    self, table, align_columns(getattr(self, table), self.feature_names, FEATURES)
                )
            self.feature_names = FEATURES
        return self


class Samples(FeatureRows):
    """An hour's training rows, which replace any sent before for that hour.

    Each row describes a station's place, and is computed without that station's own reading.
    """

    upgrades = {
        2: [name_features, drop_low_cost_switch, drop_broken_labels, add_kriged, rename_row_fields]
    }
    feature_tables = ("features", "unlabelled")

    type: Literal["samples"] = "samples"
    truth: Packed  # the station's reading, in µg/m³
    kriged: Packed  # plain kriging's estimate, for the rows that are not thinned
    stations: Packed  # a number for each row's station
    thinned: Packed  # true where the row was built with other stations hidden too
    unlabelled: Packed  # features of a few random cells
    level: float | None = None  # the regional one; release 0.1.0 had none
    past: bool = False  # from a backfill or a repair, and only for the next rebuild

    def only(self, rows: Array) -> "Samples":
        """Returns a copy with only these labelled rows. The unlabelled rows all stay."""
        labelled = ["features", "prior", "nearest_km", "suggestions", "truth", "kriged"]
        labelled += ["stations", "thinned"]
        kept: dict[str, object] = {name: getattr(self, name)[rows] for name in labelled}
        for name, local in (("photos", self.photos), ("events", self.events)):
            kept[name] = LocalEstimate(
                residual=local.residual[rows], precision=local.precision[rows]
            )
        return self.model_copy(update=kept)


class CellFeatures(FeatureRows, BinaryArrays):
    """The features of every cell in some tiles of one hour, for the learner to predict from."""

    upgrades = {
        2: [
            name_features,
            drop_low_cost_switch,
            add_disputes,
            rename_row_fields,
            count_tile_cells,
            rename_field("norm", "level_when_read"),
        ]
    }

    type: Literal["cell-features"] = "cell-features"
    revision: int
    provisional: bool
    tiles: dict[int, int]  # how many of the rows each tile has, in order
    last_tile: bool  # these tiles complete their revision
    cells: Packed
    cameras: CameraCells | None = None
    reading: Packed  # the mean of the cell's reference stations, in µg/m³, or NaN
    measured: Packed  # true where that reading is for this very hour
    unchecked: bool  # all stations are low-cost, and no reference has checked them
    age: Packed  # of the evidence, in hours
    dispute: Packed  # these three are as in `Prediction`
    could_be_low: Packed
    could_be_high: Packed
    # A cell's log concentration x is, in this hour, the regional level plus
    # persistence × (x - level_when_read), give or take `drift`.
    level_when_read: float
    regional: RegionalLevel | None = None  # by default the level is unchanged, as in release 0.1.0
    is_newest: bool = False  # no later hour has a map
    persistence: Packed
    drift: Packed
    past: bool = False
    catching_up: bool = False  # these three are as in `Estimates`
    corrected: bool = False
    clock_set_at: datetime | None = None

    def aged(self, levels: Array) -> Array:
        """Returns what the cells' log concentrations have become, since they were read."""
        now = self.regional.level if self.regional else self.level_when_read
        return np.asarray(now + self.persistence * (levels - self.level_when_read))


class HourWithoutEvidence(ToLearner, Sequenced):
    """Says that an hour which once had a map has no evidence left, so the map must be replaced."""

    upgrades = {2: [Renamed("unknown", "hour-without-evidence")]}

    type: Literal["hour-without-evidence"] = "hour-without-evidence"
    settings: Region
    hour: int
    revision: int
    provisional: bool
    cells: list[int] | None = None  # by default, all
    past: bool = False


class RepairStepDone(ToLearner, Sequenced):
    """Tells the learner that `grid` has finished one step of repairing past hours.

    It comes after that step's other messages. The learner then replies to the operator.
    """

    upgrades = {2: [Renamed("mending", "repair-step-done")]}

    type: Literal["repair-step-done"] = "repair-step-done"
    request: str
    changes: int  # how many times the region's past has been changed
    to_sample: int  # hours whose training rows are still to be rebuilt
    to_issue: int  # hours whose maps are still to be issued again
    emptied: list[int]  # hours that have no training rows now
    issued: MapRevision | None = None  # the map that this step issued


class ForgetPhotos(ToLearner, Sequenced):
    """Tells the learner to drop the photos' evidence from its training rows for these hours."""

    type: Literal["forget-photos"] = "forget-photos"
    hours: list[int]


class TickProcessed(ToLearner, Sequenced):
    """A tick that `grid` passes on to the learner, after the maps and rows that the tick caused.

    In a live region, a tick that leaves the clock in the same hour is usually not passed on.
    """

    upgrades = {2: [Renamed("clock", "tick-processed")]}

    type: Literal["tick-processed"] = "tick-processed"
    tick: str  # the tick's id
    hour: int
    time: datetime  # at which that hour starts


class LearnerRelay(ToLearner, Sequenced):
    """Carries a message from `grid` on its way to `forecast`."""

    type: Literal["learner-relay"] = "learner-relay"
    message: ForecastDue | StationTroubles = Field(discriminator="type")


class RebuildRequest(Message):
    """Asks `rebuild` to train a new forest on stored rows. It answers with `Rebuilt`."""

    topic = Topic.REBUILD

    type: Literal["rebuild-request"] = "rebuild-request"
    model_version: int
    samples: str  # the store key of the rows to train on
    snapshot: str  # the store key to write
    anneal: bool = True  # also try semi-supervised annealing over the unlabelled rows


class Rebuilt(ToLearner):
    """Tells the learner that the forest it asked for is in the store, or why it is not."""

    type: Literal["rebuilt"] = "rebuilt"
    model_version: int
    annealed: bool = False  # annealing was tried, and kept
    failure: str | None = None


LearnerInput = (
    Samples
    | CellFeatures
    | HourWithoutEvidence
    | RepairStepDone
    | ForgetPhotos
    | TickProcessed
    | LearnerRelay
    | Rebuilt
)
decode_learner_input: Callable[[bytes], LearnerInput] = decoder(LearnerInput)
