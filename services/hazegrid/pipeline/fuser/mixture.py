"""Mixes other explanations of the readings into cells' distributions, on the log scale."""

from typing import NamedTuple, Self

import numpy as np

from hazegrid.domain.arrays import Array, from_log
from hazegrid.domain.quantiles import LEVELS, MEDIAN, NORMAL, interpolate_rows

OTHER_SHARE = 0.25  # of the probability, for the other explanation on each side
# The other explanation is as uncertain as the estimate, and no surer than this. The floor shrinks
# with the gap, so that an explanation which agrees with the median changes nothing.
LEAST_SPREAD, LEAST_SPREAD_PER_GAP = 0.25, 0.5
TIE_BREAK = 1e-6 * NORMAL  # a distribution function needs quantiles that differ


class Mixture(NamedTuple):
    """A piecewise linear distribution function for each cell."""

    knots: Array  # [cell, knot], rising
    below: Array  # the probability below each knot
    mean_shift: Array  # by cell, in µg/m³: how far the mixing moved the expected value

    @classmethod
    def of(cls, quantiles: Array, could_be_low: Array, could_be_high: Array) -> Self:
        """Each explanation takes its share from its own side of the median, which so stays put.

        It only ever moves probability outwards. NaN means that there is no such explanation.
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
        return interpolate_rows(levels, self.below, self.knots)

    def probability_below(self, values: Array) -> Array:
        return interpolate_rows(values, self.knots, self.below)


def _shifted(quantiles: Array, gaps: Array) -> Array:
    """The quantiles of an explanation whose median lies so far from these ones'."""
    median = quantiles[:, [MEDIAN]]
    least = np.minimum(LEAST_SPREAD, LEAST_SPREAD_PER_GAP * np.abs(gaps))[:, None] * np.abs(NORMAL)
    offsets = np.sign(NORMAL) * np.maximum(np.abs(quantiles - median), least)
    return np.asarray(median + gaps[:, None] + offsets)
