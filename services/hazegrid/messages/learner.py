"""What `learner` and `rebuild` read."""

from collections.abc import Callable
from datetime import datetime
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.columns import FEATURES, aligned
from hazegrid.domain.region import Region
from hazegrid.messages.base import Sequenced, decoder
from hazegrid.messages.progress import Issued
from hazegrid.messages.public import Message
from hazegrid.messages.topics import Topic
from hazegrid.messages.upgrades import (
    add_disputes,
    add_kriged,
    drop_broken_labels,
    drop_low_cost_switch,
    name_features,
)


class LocalEstimate(BaseModel):
    """How far a source puts each place's log concentration above the prior, and how surely."""

    gap: Packed
    precision: Packed  # 0 where it does not reach


class FeatureRows(Sequenced):
    """Some places in one hour, a row for each."""

    topic = Topic.LEARNER
    feature_tables: ClassVar[tuple[str, ...]] = ("features",)

    type: str  # here, so that it comes before the rows
    settings: Region
    hour: int
    feature_names: tuple[str, ...] = FEATURES
    features: Packed
    prior: Packed
    nearest_km: Packed
    hints: Packed  # a column for each of `HINTS`; NaN where it has nothing to say
    photos: LocalEstimate
    events: LocalEstimate

    @model_validator(mode="after")
    def _with_todays_features(self) -> Self:
        if self.feature_names != FEATURES:
            for table in self.feature_tables:
                setattr(self, table, aligned(getattr(self, table), self.feature_names, FEATURES))
            self.feature_names = FEATURES
        return self


class Samples(FeatureRows):
    """An hour's training rows. They replace any sent before for that hour."""

    upgrades = {2: [name_features, drop_low_cost_switch, drop_broken_labels, add_kriged]}
    feature_tables = ("features", "unlabelled")

    type: Literal["samples"] = "samples"
    truth: Packed
    kriged: Packed  # plain kriging's estimate, for the rows that are not thinned
    stations: Packed  # a number for each row's station
    thinned: Packed  # the row was built with other stations hidden too
    unlabelled: Packed  # features of a few random cells
    past: bool = False  # from a backfill or a repair, and only for the next rebuild

    def only(self, rows: Array) -> "Samples":
        labelled = ["features", "prior", "nearest_km", "hints", "truth", "kriged"]
        labelled += ["stations", "thinned"]
        kept: dict[str, object] = {name: getattr(self, name)[rows] for name in labelled}
        for name, say in (("photos", self.photos), ("events", self.events)):
            kept[name] = LocalEstimate(gap=say.gap[rows], precision=say.precision[rows])
        return self.model_copy(update=kept)


class CellFeatures(FeatureRows):
    """One tile of one hour, described for the learner."""

    upgrades = {2: [name_features, drop_low_cost_switch, add_disputes]}

    type: Literal["cell-features"] = "cell-features"
    revision: int
    provisional: bool
    tile: int
    last_tile: bool
    cells: Packed
    reading: Packed  # of the references in the cell; NaN for most
    measured: Packed  # that reading is for this very hour
    unchecked: bool  # all stations are low-cost, and no reference has checked them
    age: Packed  # of the evidence, in hours
    dispute: Packed  # these three are as in the fuser's `Forecast`
    could_be_low: Packed
    could_be_high: Packed
    # After `age` hours, a log concentration x is norm + persistence × (x - norm) ± drift.
    norm: float
    persistence: Packed
    drift: Packed
    past: bool = False
    clock_set_at: datetime | None = None  # as in `Estimates`


class HourWithoutEvidence(Sequenced):
    """An hour that has had a map, and has no evidence left."""

    topic = Topic.LEARNER
    upgrades = {2: []}

    type: Literal["unknown"] = "unknown"
    settings: Region
    hour: int
    revision: int
    provisional: bool
    cells: list[int] | None = None  # by default, all
    past: bool = False


class RepairStepDone(Sequenced):
    """Ends a step that `Mend` asked for."""

    topic = Topic.LEARNER

    type: Literal["mending"] = "mending"
    request: str
    changes: int
    to_sample: int
    to_issue: int
    emptied: list[int]  # hours that have no training rows now
    issued: Issued | None = None


class ForgetPhotos(Sequenced):
    topic = Topic.LEARNER

    type: Literal["forget-photos"] = "forget-photos"
    hours: list[int]


class TickProcessed(Sequenced):
    """A tick, passed on after everything that it caused."""

    topic = Topic.LEARNER

    type: Literal["clock"] = "clock"
    tick: str
    hour: int
    time: datetime  # at which that hour starts


class RebuildRequest(Message):
    topic = Topic.REBUILD

    type: Literal["rebuild-request"] = "rebuild-request"
    model_version: int
    samples: str  # the store key of the rows to train on
    snapshot: str  # the store key to write
    anneal: bool = True


class Rebuilt(Message):
    topic = Topic.LEARNER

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
    | Rebuilt
)
decode_learner_input: Callable[[bytes], LearnerInput] = decoder(LearnerInput)
