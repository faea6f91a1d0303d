"""Widens cells' distributions to cover other explanations of the readings, on the log scale.

For example, a very high reading may be real smoke or a broken sensor. The map shows the likelier
explanation, and the interval must cover both.
"""

import math
from typing import NamedTuple

import numpy as np

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array, from_log
from hazegrid.domain.quantiles import HIGH, LEVELS, LOW, MEDIAN, NORMAL_QUANTILES, scaled_quantiles

OTHER_SHARE = 0.25  # of the probability, for the other explanation on each side
# Another explanation has the estimate's spread, but at least `MIN_SPREAD`. That floor shrinks as
# the two medians approach, so that an explanation which agrees with the estimate changes nothing.
MIN_SPREAD, MIN_SPREAD_PER_GAP = 0.25, 0.5
TIE_BREAK = 1e-6 * NORMAL_QUANTILES  # added to quantiles, as interpolation needs them to differ


class Mixture(NamedTuple):
    """What is published of each cell's mixed distribution."""

    interval: Array  # [cell, 2]: the log concentrations at the ends of the 90% interval
    below: Array  # [cell, value]: the probability below each of the given log concentrations
    mean_shift: Array  # by cell, in µg/m³: how far the mixing moved the expected value


def mix(quantiles: Array, could_be_low: Array, could_be_high: Array, values: Array) -> Mixture:
    """Mixes each cell's quantiles with explanations that have a lower or a higher median.

    NaN means that there is no such explanation. Each one takes probability from its own side of the
    median, and only moves it outwards, so the median does not change. `values` must be rising.
    """
    own = quantiles + TIE_BREAK
    median = own[:, MEDIAN]
    # The fuser may have moved the median past an explanation, which then changes sides.
    lower = _shifted(own, np.fmin(np.fmin(could_be_low, could_be_high) - median, 0))
    upper = _shifted(own, np.fmax(np.fmax(could_be_low, could_be_high) - median, 0))
    parts = np.array([lower.T, own.T, upper.T])
    mixture = Mixture(
        np.empty((len(own), 2)), np.empty((len(own), len(values))), np.empty(len(own))
    )
    _mix_cells(parts, from_log(parts), LEVELS, LEVELS[[LOW, HIGH]], values, *mixture)
    return mixture


@compiled
def _mix_cells(
    parts: Array,
    concentrations: Array,
    levels: Array,
    ends: Array,
    values: Array,
    interval: Array,
    below: Array,
    mean_shift: Array,
) -> None:
    """Fills in the last three arrays, from the [lower, own and upper, level, cell] quantiles.

    A cell's cumulative distribution is linear between its knots, which are the three parts'
    quantiles in rising order. `concentrations` are those quantiles in µg/m³.
    """
    count = len(levels)
    knots, cumulative = np.empty(3 * count), np.empty(3 * count)
    passed, by_part = np.empty(3, np.int64), np.empty(3)
    slopes, next_knots = np.empty(3), np.empty(3)
    for cell in range(parts.shape[2]):
        for part in range(3):
            passed[part], by_part[part], slopes[part] = 0, levels[0], 0
            next_knots[part] = parts[part, 0, cell]
        found, area, last_knot, last_pm25, last_moved = 0, 0.0, 0.0, 0.0, 0.0
        for _ in range(3 * count):
            knot = min(min(next_knots[0], next_knots[1]), next_knots[2])
            if not knot < math.inf:
                break
            pm25 = 0.0
            for part in range(3):
                by_part[part] += slopes[part] * (knot - last_knot)
                if next_knots[part] == knot:
                    at = passed[part]
                    passed[part], by_part[part] = at + 1, levels[at]
                    pm25, slopes[part], next_knots[part] = (
                        concentrations[part, at, cell],
                        0,
                        math.inf,
                    )
                    if at + 1 < count:
                        next_knots[part] = parts[part, at + 1, cell]
                        slopes[part] = (levels[at + 1] - levels[at]) / (next_knots[part] - knot)
            moved_down = max(by_part[0] - min(2 * by_part[1], 1), 0)
            moved_up = max(max(2 * by_part[1] - 1, 0) - by_part[2], 0)
            moved = OTHER_SHARE * (moved_up - moved_down)
            area += (moved + last_moved) / 2 * (pm25 - last_pm25) * (found > 0)
            knots[found], cumulative[found] = knot, by_part[1] - moved
            found, last_knot, last_pm25, last_moved = found + 1, knot, pm25, moved
        mean_shift[cell] = area
        _interpolate(ends, cumulative, knots, found, interval[cell])
        _interpolate(values, knots, cumulative, found, below[cell])


@compiled
def _interpolate(x: Array, known_x: Array, known_y: Array, count: int, y: Array) -> None:
    """Does what `np.interp` does with the first `count` points, for a rising `x`, into `y`."""
    at = 1
    for number in range(len(x)):
        while at < count - 1 and known_x[at] < x[number]:
            at += 1
        share = (x[number] - known_x[at - 1]) / max(known_x[at] - known_x[at - 1], 1e-300)
        y[number] = known_y[at - 1] + min(max(share, 0), 1) * (known_y[at] - known_y[at - 1])


def _shifted(quantiles: Array, gaps: Array) -> Array:
    """Returns each row's quantiles shifted by its gap, and widened to a minimum spread."""
    median = quantiles[:, [MEDIAN]]
    floor = scaled_quantiles(
        np.minimum(MIN_SPREAD, MIN_SPREAD_PER_GAP * abs(gaps)), abs(NORMAL_QUANTILES)
    )
    offsets = np.sign(NORMAL_QUANTILES) * np.maximum(abs(quantiles - median), floor)
    return np.asarray(median + gaps[:, None] + offsets)
