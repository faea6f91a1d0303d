"""Stores recent events, such as reported smoke, and estimates how they move the map."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.perception import (
    LOG_ODDS_SLOPE,
    REPORT_CURVES,
    agreement_probability,
    direction,
)
from hazegrid.domain.records import ReportType
from hazegrid.geostat.space_time import RANGE_HOURS, PointObservations
from hazegrid.messages.grid import EventState
from hazegrid.messages.learner import LocalEstimate

# The error variance of an event with a confidence of 1, at the prior where it says the most.
VARIANCE = 4 / LOG_ODDS_SLOPE**2
LASTING = 0.5  # the share of that variance that the next hour's event repeats
JAM_HOURS = 1  # a traffic jam still counts for this many hours after its last report


@dataclass(frozen=True)
class EventObservations(PointObservations):
    """The reported events, other than traffic jams, that affect one hour's map."""

    types: Array  # each event's type of report

    def local_estimate(self, km: Array, priors: Array, norm: float) -> LocalEstimate:
        """Estimates how far the events put the log concentration at each place above the prior.

        `priors` are the log priors at the events, as [event] or [place, event], and `norm` is the
        region's usual log concentration. An event has a direction but no value. So it enters as a
        Gaussian measurement whose log-likelihood has the same slope at the prior as the event's,
        and says little where the prior already agrees with it.
        """
        pulls = np.zeros(np.shape(priors))
        for kind in set(self.types.tolist()):
            pulls += (
                (self.types == kind)
                * direction(kind)
                * (1 - agreement_probability(kind, priors - norm))
            )
        gap, precision = self.krige(km, VARIANCE * LOG_ODDS_SLOPE * pulls)
        return LocalEstimate(residual=gap, precision=precision)


class EventLog(BaseModel):
    """The confidence, from 0 to 1, of each event in recent hours."""

    hours: dict[int, dict[int, dict[ReportType, float]]] = {}  # by hour, cell and type

    def add(self, state: EventState) -> bool:
        """Sets an event's confidence, or removes it for 0. Returns whether anything changed."""
        before = self.hours.get(state.hour, {}).get(state.cell, {}).pop(state.type, 0.0)
        if state.confidence:
            cells = self.hours.setdefault(state.hour, {})
            cells.setdefault(state.cell, {})[state.type] = state.confidence
        return state.confidence != before

    def air_observations(self, hour: int, cells: Cells) -> EventObservations:
        """Returns the recent events that affect an hour's air, which excludes traffic jams."""
        found = sorted(each for each in self._recent(hour, RANGE_HOURS) if each[1] in REPORT_CURVES)
        places, types, ages, confidences = (np.array([e[i] for e in found]) for i in range(4))
        return EventObservations(
            km=cells.centres_km(places.astype(int)),
            ages=ages,
            variances=np.full(len(found), VARIANCE),
            doubts=VARIANCE * (1 / confidences - 1),
            lasting=np.full(len(found), LASTING),
            types=types.astype("U5"),
        )

    def jams(self, hour: int) -> list[tuple[int, float]]:
        """Returns the cell and the confidence of each traffic jam that affects an hour."""
        recent = self._recent(hour, JAM_HOURS)
        return [(cell, confidence) for cell, kind, _, confidence in recent if kind == "jam"]

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: cells for kept, cells in self.hours.items() if kept >= hour}

    def _recent(self, hour: int, max_age: int) -> list[tuple[int, ReportType, int, float]]:
        """Lists the cell, type, age and confidence of each event up to `max_age` hours old."""
        return [
            (cell, kind, age, confidence)
            for age in range(max_age + 1)
            for cell, kinds in self.hours.get(hour - age, {}).items()
            for kind, confidence in kinds.items()
        ]
