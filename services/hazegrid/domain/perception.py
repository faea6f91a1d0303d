"""A logistic model of what people report, such as smoke or clear air, at a given PM2.5."""

import numpy as np
from numpy.typing import ArrayLike

from hazegrid.domain.arrays import Array

# For each type of report: its direction, and the log concentration above the region's usual one at
# which half of all people would agree with it.
REPORT_CURVES = {"smoke": (1, 0.7), "dust": (1, 0.7), "haze": (1, 0.0), "clear": (-1, 0.0)}
LOG_ODDS_SLOPE = 2.0  # log odds for each unit of log concentration


def direction(report_type: str) -> int:
    """Returns 1 for a report of dirty air, -1 for clean air, and 0 for one not about the air."""
    return REPORT_CURVES[report_type][0] if report_type in REPORT_CURVES else 0


def agreement_probability(report_type: str, above_norm: ArrayLike) -> Array:
    """Returns the probability that an honest person would agree with a report of this type.

    `above_norm` is the log concentration minus the region's usual log concentration.
    """
    sign, threshold = REPORT_CURVES[report_type]
    return np.asarray(1 / (1 + np.exp(-sign * LOG_ODDS_SLOPE * np.subtract(above_norm, threshold))))
