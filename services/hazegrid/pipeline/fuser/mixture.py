"""Widens cells' distributions to cover other explanations of the readings, on the log scale.

For example, a very high reading may be real smoke or a broken sensor. The map shows the likelier
explanation, and the interval must cover both.
"""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log
from hazegrid.domain.quantiles import LEVELS, MEDIAN, NORMAL_QUANTILES, interpolate_rows

OTHER_SHARE = 0.25  # of the probability, for the other explanation on each side
# Another explanation has the estimate's spread, but at least `MIN_SPREAD`. That floor shrinks as
# the two medians approach, so that an explanation which agrees with the estimate changes nothing.
MIN_SPREAD, MIN_SPREAD_PER_GAP = 0.25, 0.5
TIE_BREAK = 1e-6 * NORMAL_QUANTILES  # added to quantiles, as interpolation needs them to differ


class Mixture(NamedTuple):
    """A piecewise linear cumulative distribution function for each cell."""

    knots: Array  # [cell, knot], rising
    below: Array  # the probability below each knot
    mean_shift: Array  # by cell, in µg/m³: how far the mixing moved the expected value

    @classmethod
    def of(cls, quantiles: Array, could_be_low: Array, could_be_high: Array) -> Self:
        """Mixes each cell's quantiles with explanations that have a lower or a higher median.

        NaN means that there is no such explanation. Each one takes probability from its own side
        of the median, and only moves it outwards, so the median does not change.
        """
        own = quantiles + TIE_BREAK
        median = own[:, MEDIAN]
        # The fuser may have moved the median past an explanation, which then changes sides.
        lower = _shifted(own, np.fmin(np.fmin(could_be_low, could_be_high) - median, 0))
        upper = _shifted(own, np.fmax(np.fmax(could_be_low, could_be_high) - median, 0))
        knots = np.sort(np.hstack([lower, own, upper]), axis=1)
        by_lower, by_own, by_upper = (
            interpolate_rows(knots, each, LEVELS) for each in (lower, own, upper)
        )
        by_lower_half, by_upper_half = (2 * by_own).clip(max=1), (2 * by_own - 1).clip(min=0)
        moved_down = OTHER_SHARE * (by_lower - by_lower_half).clip(min=0)
        moved_up = OTHER_SHARE * (by_upper_half - by_upper).clip(min=0)
        mean_shift = np.trapezoid(moved_up - moved_down, from_log(knots), axis=1)
        return cls(knots, by_own + moved_down - moved_up, np.asarray(mean_shift))

    def quantiles(self, levels: Array) -> Array:
        """Returns the log concentrations at these probabilities, as [cell, level]."""
        return interpolate_rows(levels, self.below, self.knots)

    def probability_below(self, values: Array) -> Array:
        """Returns the probability below each of these log concentrations, as [cell, value]."""
        return interpolate_rows(values, self.knots, self.below)


def _shifted(quantiles: Array, gaps: Array) -> Array:
    """Returns each row's quantiles shifted by its gap, and widened to a minimum spread."""
    median = quantiles[:, [MEDIAN]]
    floor = np.minimum(MIN_SPREAD, MIN_SPREAD_PER_GAP * np.abs(gaps))[:, None] * np.abs(
        NORMAL_QUANTILES
    )
    offsets = np.sign(NORMAL_QUANTILES) * np.maximum(np.abs(quantiles - median), floor)
    return np.asarray(median + gaps[:, None] + offsets)
