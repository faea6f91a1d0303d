"""Delays the fuser's training cases until their hour's readings are unlikely to be corrected."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.domain.sources import PHOTOS
from hazegrid.messages.fuser import Cases
from hazegrid.messages.learner import Samples
from hazegrid.pipeline.learner.predictions import residuals_of


class PendingCases(BaseModel):
    """Cases that have not been sent to `fuser` yet, because their labels may still change."""

    waiting: list[Cases] = []

    def revise(self, samples: Samples, biases: Array) -> None:
        """Updates the residuals in an hour's unsent cases, using that hour's latest readings."""
        stations = enumerate(samples.stations.tolist())
        row_of = {station: row for row, station in stations if not samples.thinned[row]}
        for cases in (each for each in self.waiting if each.hour == samples.hour):
            known = np.isin(cases.stations, list(row_of))
            rows = np.array([row_of[station] for station in cases.stations[known].tolist()], int)
            cases.residuals = cases.residuals.copy()
            cases.residuals[known] = residuals_of(samples.only(rows), biases[rows])

    def forget_photos(self, hours: Sequence[int]) -> None:
        """Removes the photos' suggestions from these hours' cases."""
        for cases in (each for each in self.waiting if each.hour in hours):
            cases.suggestions = cases.suggestions.copy()
            cases.suggestions[:, PHOTOS] = np.nan

    def forget(self, hour: int) -> None:
        """Drops the waiting cases of one hour."""
        self.waiting = [each for each in self.waiting if each.hour != hour]

    def pop_due(self, now: int) -> list[Cases]:
        """Removes and returns the cases that are at least `STALE_AFTER_HOURS` old at hour `now`."""
        due = [each for each in self.waiting if each.hour <= now - STALE_AFTER_HOURS]
        self.waiting = [each for each in self.waiting if each.hour > now - STALE_AFTER_HOURS]
        return due
