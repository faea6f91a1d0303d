"""Everything that the learner remembers of a region, but for the forest itself."""

from datetime import datetime

from pydantic import BaseModel

from hazegrid.domain.columns import FEATURES
from hazegrid.domain.status import LastRebuild
from hazegrid.formats import Format
from hazegrid.messages.learner import RebuildRequest, TickProcessed
from hazegrid.pipeline.learner.calibration import Calibration
from hazegrid.pipeline.learner.case_book import CaseBook
from hazegrid.pipeline.learner.predictor import Experience
from hazegrid.pipeline.learner.sample_book import Labelled, TrainingBuffer
from hazegrid.pipeline.learner.scorecard import Scorecard
from hazegrid.pipeline.learner.upgrades import UPGRADES


class Pending(BaseModel):
    request: RebuildRequest
    experience: Experience
    rows: int
    labels_since: list[Labelled] = []
    awaited: bool = False  # by hours that are to be estimated again


class Repairs(BaseModel):
    """What backfills and repairs have left to do."""

    untrained: bool = False  # pages have changed since the last request
    tainted: bool = False  # the forest has learned from pages that were replaced
    replaced: list[int] = []  # their hours, until the fuser is told
    failure: str | None = None  # until the operator is told


class LearnerState(BaseModel):
    clock: TickProcessed | None = None
    next_rebuild: int | None = None
    estimated: bool = False
    requests: int = 0
    model_version: int = 0
    annealed: bool = False  # the forest in use
    experience: Experience = Experience()
    pending: Pending | None = None
    repairs: Repairs = Repairs()
    feature_names: tuple[str, ...] = FEATURES  # of the book, the forest and a pending rebuild
    book: TrainingBuffer = TrainingBuffer()
    cases: CaseBook = CaseBook()
    calibration: Calibration = Calibration()
    scorecard: Scorecard = Scorecard()
    last_rebuild: LastRebuild | None = None
    in_use_since: datetime | None = None


STATE = Format("learner state", LearnerState, UPGRADES)
