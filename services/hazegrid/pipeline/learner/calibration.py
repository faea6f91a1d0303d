"""Keeps the forest's median and interval honest, by its record at stations it never saw."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed

BINS = 200
MEMORY_ROWS = 5000
BENEFIT_OF_THE_DOUBT = 100  # rows' worth of belief that the forest is right as it stands
ROWS_TO_VALIDATE = 200
STATIONS_TO_VALIDATE = 3
WEIGHTS = np.linspace(0, 1, 11)  # that the median may be given
# The record is a little harsh. A station's reading is in its neighbours' errors, with the opposite
# sign, so trees that learned only from them lean the wrong way there.
TOLERANCE = 0.0025  # of the prior's error


class Calibration(BaseModel):
    """Where truths fell in their predicted distributions, and how far from the median."""

    counts: Packed = np.zeros(BINS)  # a fading histogram
    stations: list[int] = []
    errors: Packed = np.zeros(len(WEIGHTS))  # fading sums, had the median had each weight

    @property
    def median_weight(self) -> float:
        """The most that the median can count for without doing worse than the prior alone."""
        return float(WEIGHTS[self.errors <= (1 + TOLERANCE) * self.errors[0]].max())

    @property
    def validated(self) -> bool:
        enough_rows = bool(self.counts.sum() >= ROWS_TO_VALIDATE)
        return enough_rows and len(self.stations) >= STATIONS_TO_VALIDATE

    def add(self, ranks: Array, stations: Array) -> None:
        fresh, _ = np.histogram(ranks, BINS, (0, 1))
        self.counts = self.counts * np.exp(-len(ranks) / MEMORY_ROWS) + fresh
        self.stations = sorted({*self.stations, *stations.tolist()})

    def add_errors(self, medians: Array, residuals: Array) -> None:
        fresh = abs(residuals - WEIGHTS[:, None] * medians).sum(axis=1)
        self.errors = self.errors * np.exp(-len(medians) / MEMORY_ROWS) + fresh

    def levels_for(self, wanted: Array) -> Array:
        """The levels to ask of the forest so that the wanted ones come true."""
        # Folded, so that it mends the width and leaves the median alone.
        folded = (self.counts + self.counts[::-1]) / 2 + BENEFIT_OF_THE_DOUBT / BINS
        reached = np.concatenate([[0], folded.cumsum() / folded.sum()])
        return np.asarray(np.interp(wanted, reached, np.linspace(0, 1, BINS + 1)))
