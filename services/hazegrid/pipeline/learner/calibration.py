"""Calibrates the forest's median and interval, by its out-of-bag predictions at stations."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed

BINS = 200
MEMORY_ROWS = 5000  # after this many more rows, a row's weight has fallen by a factor of e
PRIOR_ROWS = 100  # imaginary rows for which the forest's quantiles were exactly right
ROWS_TO_VALIDATE, STATIONS_TO_VALIDATE = 200, 3
WEIGHTS = np.linspace(0, 1, 11)  # the candidates for the median's weight
# Out-of-bag errors are a little too high. A station's reading enters its neighbours' residuals with
# the opposite sign, so trees that learned only from the neighbours lean the wrong way there.
TOLERANCE = 0.0025  # the share by which the error may exceed the prior's


class ForestCalibration(BaseModel):
    """Running statistics of the forest's out-of-bag predictions, and corrections made from them.

    A label's rank is its probability integral transform: where it fell in its predicted
    distribution, from 0 to 1. The ranks of a well calibrated forest are uniform.
    """

    counts: Packed = np.zeros(BINS)  # an exponentially weighted histogram of the ranks
    stations: list[int] = []  # all that have been scored
    errors: Packed = np.zeros(len(WEIGHTS))  # weighted absolute error, for each of `WEIGHTS`

    @property
    def median_weight(self) -> float:
        """The factor, from 0 to 1, by which the forest's median correction is scaled.

        It is the largest factor whose recent error is within `TOLERANCE` of the prior's own error.
        """
        return float(WEIGHTS[self.errors <= (1 + TOLERANCE) * self.errors[0]].max())

    @property
    def validated(self) -> bool:
        """Whether enough labels, from enough stations, have been scored to trust the intervals."""
        enough_rows = bool(self.counts.sum() >= ROWS_TO_VALIDATE)
        return enough_rows and len(self.stations) >= STATIONS_TO_VALIDATE

    def add(self, ranks: Array, stations: Array) -> None:
        """Adds some labels' ranks to the histogram, and notes which stations they are from."""
        new, _ = np.histogram(ranks, BINS, (0, 1))
        self.counts = self.counts * np.exp(-len(ranks) / MEMORY_ROWS) + new
        self.stations = sorted({*self.stations, *stations.tolist()})

    def add_errors(self, medians: Array, residuals: Array) -> None:
        """Updates the running absolute error of the forest's median, for each of `WEIGHTS`."""
        new = abs(residuals - WEIGHTS[:, None] * medians).sum(axis=1)
        self.errors = self.errors * np.exp(-len(medians) / MEMORY_ROWS) + new

    def levels_for(self, wanted: Array) -> Array:
        """Returns the forest's quantile levels that have in practice matched the `wanted` ones.

        For example, if 95% of labels fell below the forest's 98% quantile, 0.95 maps to about 0.98.
        """
        # Making the histogram symmetric corrects the width and leaves the median alone.
        folded = (self.counts + self.counts[::-1]) / 2 + PRIOR_ROWS / BINS
        reached = np.concatenate([[0], folded.cumsum() / folded.sum()])
        return np.asarray(np.interp(wanted, reached, np.linspace(0, 1, BINS + 1)))
