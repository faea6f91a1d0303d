"""Computes the forest's last two features, the shift and the gain, which come from photos.

The shift is how far photos move a place's log concentration. The gain is the share of the
estimate's variance that they explain, from 0 to 1. Both are 0 where no photo is in range.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import equivalent_std, median_shift

SHIFT, GAIN = -2, -1  # they index a whole row, or the two columns alone


def photo_columns(gap: Array, precision: Array, around: Array) -> Array:
    """Returns the photos' shift and gain at each place, as [place, 2], by Bayes' rule.

    Photos put each place's log concentration `gap` above its median, with `precision` (one over
    the variance). `around` [place, level] has the quantiles without photos, less their median.
    """
    gain = 1 - 1 / (1 + precision * equivalent_std(around) ** 2)
    return np.column_stack([median_shift(gap, precision, around), gain])


def without_photos(features: Array) -> Array:
    """Appends the two photo columns to `features` [place, feature], and fills them with zeros."""
    padded = np.zeros((len(features), features.shape[1] + 2), features.dtype, order="F")
    padded[:, :SHIFT] = features
    return padded
