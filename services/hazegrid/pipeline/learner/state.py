"""The learner's checkpointed state for one region. The forest itself is stored after it."""

from datetime import datetime

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.columns import FEATURES, align_columns
from hazegrid.domain.status import LastRebuild
from hazegrid.formats import Format
from hazegrid.messages.learner import RebuildRequest, TickProcessed
from hazegrid.pipeline.learner.buffer import LabelledRows, TrainingBuffer
from hazegrid.pipeline.learner.calibration import ForestCalibration
from hazegrid.pipeline.learner.cases import PendingCases
from hazegrid.pipeline.learner.predictor import TrainingRange
from hazegrid.pipeline.learner.scorecard import Scorecard
from hazegrid.pipeline.learner.upgrades import UPGRADES


class PendingRebuild(BaseModel):
    """A rebuild that has been requested, and has had no reply yet."""

    request: RebuildRequest
    training_range: TrainingRange
    rows: int  # how many it is trained on
    labels_since: list[LabelledRows] = []  # the new forest learns these before it is swapped in
    awaited: bool = False  # a repair needs this forest before it estimates its hours again


class RepairState(BaseModel):
    """What the learner must still do about hours that a backfill or a repair has changed."""

    untrained: bool = False  # the buffer has changed since the last rebuild was requested
    tainted: bool = False  # the forest has learned from rows that have since been replaced
    replaced: list[int] = []  # the hours of those rows, until `fuser` has been notified
    failure: str | None = None  # why a rebuild was refused, until the operator has been notified


class LearnerState(BaseModel):
    """Everything that the learner remembers of one region, except for the forest."""

    clock: TickProcessed | None = None  # the latest tick
    next_rebuild: int | None = None  # the hour at which it is due
    estimated: bool = False  # whether any tile has been predicted yet
    requests: int = 0  # the number of rebuilds requested so far
    model_version: int = 0  # the number of the request that made the forest; 0 with no forest
    annealed: bool = False  # whether the forest was trained on unlabelled rows too
    training_range: TrainingRange = TrainingRange()
    pending: PendingRebuild | None = None
    repairs: RepairState = RepairState()
    feature_names: tuple[str, ...] = FEATURES  # of the buffer, the forest and a pending rebuild
    buffer: TrainingBuffer = TrainingBuffer()
    cases: PendingCases = PendingCases()
    calibration: ForestCalibration = ForestCalibration()
    scorecard: Scorecard = Scorecard()
    last_rebuild: LastRebuild | None = None
    in_use_since: datetime | None = None  # when the forest was swapped in

    @property
    def repair_waits(self) -> bool:
        """Whether a repair is waiting for the pending rebuild."""
        return bool(self.pending and self.pending.awaited)

    def align_features(self) -> None:
        """Converts the buffer's rows to this release's features, and makes a rebuild due."""
        names = self.feature_names
        for rows in self.buffer.hours.values():
            rows.labelled.features, rows.unlabelled = (
                np.hstack([align_columns(each, names, FEATURES), each[:, len(names) :]])
                for each in (rows.labelled.features, rows.unlabelled)
            )
        self.repairs.untrained |= self.repair_waits
        self.feature_names, self.next_rebuild = FEATURES, 0


STATE = Format("learner state", LearnerState, UPGRADES)
