"""Tracks which sources have data, and reports which of them the map uses."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.sources import SOURCES, Change, FuserReport, Node
from hazegrid.fusion import GaussianNetwork, Learner
from hazegrid.messages.fuser import Prediction
from hazegrid.pipeline.fuser import network

DAYS_REMEMBERED = 7  # photos and reports are occasional, so a quiet day is no sign of their end
ALWAYS_USED = ("prior", "forest", "low_cost")  # in the Markov blanket or not


class SourceActivity(BaseModel):
    """When each source last had data. It counts days, so that few maps need a checkpoint."""

    last_days: dict[str, int] = {}  # by source; a day's number is that of its hours, over 24
    is_fusing: bool = True  # the region's `fuser` setting

    def after(self, prediction: Prediction) -> "SourceActivity":
        """Returns the activity with the sources of one more map's tiles."""
        if prediction.past:
            return self
        day = prediction.settings.hour_of(prediction.metadata.time) // 24
        days = dict(self.last_days)
        for name in ("prior", *_sources_in(prediction.suggestions)):
            days[name] = max(day, days.get(name, day))
        if prediction.is_newest:  # the clock may have been set back
            days = {name: min(each, day) for name, each in days.items()}
        return SourceActivity(last_days=days, is_fusing=prediction.settings.fuser)

    @property
    def with_data(self) -> list[str]:
        """The sources that had data within `DAYS_REMEMBERED` of the newest map."""
        oldest = max(self.last_days.values(), default=0) - DAYS_REMEMBERED
        return [name for name, day in self.last_days.items() if day >= oldest]

    def among(self, sources: Iterable[str]) -> list[str]:
        """Returns those of a network's sources that the fuser has anything to weigh for."""
        return [name for name in sources if self.is_fusing and name in self.with_data]


def _sources_in(suggestions: Array) -> list[str]:
    """Returns the sources that suggest anything in a [cell, source] array."""
    return [name for n, name in enumerate(SOURCES) if not np.isnan(suggestions[:, n]).all()]


def report_of(
    learner: Learner[GaussianNetwork], activity: SourceActivity, changes: list[Change]
) -> FuserReport:
    blanket, with_data = activity.among(learner.blanket), activity.with_data
    if activity.is_fusing:
        weights, chosen = network.weights_of(learner), blanket
    else:
        weights = dict(zip(SOURCES, network.UNFUSED.astype(float).tolist(), strict=True))
        chosen = [name for name in SOURCES if weights[name]]
    in_use = [name for name in SOURCES if name in with_data and name in (*ALWAYS_USED, *chosen)]
    return FuserReport(
        nodes=[Node.model_validate(vars(node)) for node in learner.network.nodes],
        blanket=blanket,
        in_use=in_use or None,
        without_data=[name for name in SOURCES if with_data and name not in with_data],
        weights=weights,
        updates=learner.updates,
        changes=changes,
    )
