"""Carries the learner's rows over to a release whose forest has other features."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.columns import FEATURES, aligned
from hazegrid.pipeline.learner.calibration import Calibration
from hazegrid.pipeline.learner.state import LearnerState


def align_features(state: LearnerState) -> bool:
    """Returns whether they differed. The forest must then go, and the next hour rebuilds it."""
    if (names := state.feature_names) == FEATURES:
        return False

    def with_todays(rows: Array) -> Array:
        of_photos = rows[:, len(names) :]
        return np.hstack([aligned(rows, names, FEATURES), of_photos])

    for page in state.book.pages.values():
        page.labelled.features = with_todays(page.labelled.features)
        page.unlabelled = with_todays(page.unlabelled)
    state.repairs.untrained |= bool(state.pending and state.pending.awaited)
    state.feature_names, state.next_rebuild = FEATURES, 0
    state.pending = state.in_use_since = None
    state.model_version, state.calibration = 0, Calibration()
    return True
