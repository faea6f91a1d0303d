"""The crowd's events of recent hours, and what they say."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.perception import MEANINGS, SLOPE, aptness, direction
from hazegrid.domain.records import ReportType
from hazegrid.messages.grid import EventState
from hazegrid.messages.learner import LocalEstimate
from hazegrid.pipeline.grid.street.voices import REACH_HOURS, Voices

VARIANCE = 4 / SLOPE**2  # of a sure event, where its word is most telling
LASTING = 0.5
JAM_HOURS = 1  # for which one outlasts its last report


@dataclass(frozen=True)
class Events(Voices):
    types: Array

    def say(self, km: Array, priors: Array, norm: float) -> LocalEstimate:
        """An event gives a direction and no value, and tells little where the prior agrees.

        It enters as the measurement whose pull at the prior is that of its likelihood.
        """
        pulls = np.zeros(np.shape(priors))
        for kind in set(self.types.tolist()):
            pulls += (self.types == kind) * direction(kind) * (1 - aptness(kind, priors - norm))
        return self._krige(km, VARIANCE * SLOPE * pulls)


class EventLog(BaseModel):
    hours: dict[int, dict[int, dict[ReportType, float]]] = {}  # confidences, by cell and type

    def add(self, sign: EventState) -> bool:
        """Returns whether it changed anything."""
        before = self.hours.get(sign.hour, {}).get(sign.cell, {}).pop(sign.type, 0.0)
        if sign.confidence:
            cells = self.hours.setdefault(sign.hour, {})
            cells.setdefault(sign.cell, {})[sign.type] = sign.confidence
        return sign.confidence != before

    def of_the_air(self, hour: int, cells: Cells) -> Events:
        found = sorted(each for each in self._recent(hour, REACH_HOURS) if each[1] in MEANINGS)
        places, types, ages, confidences = (np.array([e[i] for e in found]) for i in range(4))
        return Events(
            km=cells.centres_km(places.astype(int)),
            ages=ages,
            variances=np.full(len(found), VARIANCE),
            doubts=VARIANCE * (1 / confidences - 1),
            lasting=np.full(len(found), LASTING),
            types=types.astype("U5"),
        )

    def jams(self, hour: int) -> list[tuple[int, float]]:
        recent = self._recent(hour, JAM_HOURS)
        return [(cell, confidence) for cell, kind, _, confidence in recent if kind == "jam"]

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: cells for kept, cells in self.hours.items() if kept >= hour}

    def _recent(self, hour: int, reach: int) -> list[tuple[int, ReportType, int, float]]:
        return [
            (cell, kind, age, confidence)
            for age in range(reach + 1)
            for cell, kinds in self.hours.get(hour - age, {}).items()
            for kind, confidence in kinds.items()
        ]
