"""How what people report follows from the air."""

import numpy as np
from numpy.typing import ArrayLike

from hazegrid.domain.arrays import Array

# Each word's direction, and how far from the region's usual log concentration half would use it.
MEANINGS = {"smoke": (1, 0.7), "dust": (1, 0.7), "haze": (1, 0.0), "clear": (-1, 0.0)}
SLOPE = 2.0  # log odds for each unit of log concentration


def direction(report_type: str) -> int:
    """1 for dirty air, -1 for clean, and 0 for a word that is not about the air."""
    return MEANINGS[report_type][0] if report_type in MEANINGS else 0


def aptness(report_type: str, above_norm: ArrayLike) -> Array:
    """The chance that an honest person would agree with the word."""
    sign, threshold = MEANINGS[report_type]
    return np.asarray(1 / (1 + np.exp(-sign * SLOPE * np.subtract(above_norm, threshold))))
