"""Holds an hour's cases until it has settled, as its labels may still be corrected."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.domain.sources import PHOTOS
from hazegrid.messages.fuser import Cases
from hazegrid.messages.learner import Samples
from hazegrid.pipeline.learner.forecasts import residuals_of


class CaseBook(BaseModel):
    waiting: list[Cases] = []

    def revise(self, samples: Samples, biases: Array) -> None:
        """A corrected label replaces the one that is waiting."""
        stations = enumerate(samples.stations.tolist())
        row_of = {station: row for row, station in stations if not samples.thinned[row]}
        for cases in (each for each in self.waiting if each.hour == samples.hour):
            known = np.isin(cases.stations, list(row_of))
            rows = np.array([row_of[station] for station in cases.stations[known].tolist()], int)
            cases.residuals = cases.residuals.copy()
            cases.residuals[known] = residuals_of(samples.only(rows), biases[rows])

    def forget_photos(self, hours: Sequence[int]) -> None:
        for cases in (each for each in self.waiting if each.hour in hours):
            cases.suggestions = cases.suggestions.copy()
            cases.suggestions[:, PHOTOS] = np.nan

    def forget(self, hour: int) -> None:
        self.waiting = [each for each in self.waiting if each.hour != hour]

    def settled(self, now: int) -> list[Cases]:
        due = [each for each in self.waiting if each.hour <= now - STALE_AFTER_HOURS]
        self.waiting = [each for each in self.waiting if each.hour > now - STALE_AFTER_HOURS]
        return due
