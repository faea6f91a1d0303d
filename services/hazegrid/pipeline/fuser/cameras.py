"""Updates the fused distributions with what fixed cameras see, by Bayes' rule.

A camera's error has been measured against the stations, so it needs no learned weight. Nor could
one be learned: a camera matters most when the stations, which the fuser learns from, are silent.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import USUAL_GAP, equivalent_std, max_shift, narrowing, surprise
from hazegrid.domain.sources import PHOTOS
from hazegrid.messages.fuser import Prediction


def apply_cameras(prediction: Prediction, moves: Array) -> None:
    """Adds the cameras' shift to the photos' column of `moves`, and scales the quantiles to match.

    Where a validated camera stands in for silent stations, it may move a cell any distance.
    Elsewhere the readings are the better evidence, and it has the limit that phones' photos have.
    """
    if not (cameras := prediction.cameras):
        return
    rows = np.flatnonzero((cameras.precision > 0) & ~prediction.measured)
    around, stands_in = prediction.quantile_offsets[rows], prediction.seen_by_camera[rows]
    gap, noise = cameras.residual[rows] - moves[rows].sum(axis=1), 1 / cameras.precision[rows]
    before = np.maximum(equivalent_std(around) ** 2, 1e-6)
    # An unusual gap shows that old readings no longer hold, as when smoke has come since.
    variance = np.where(stands_in, np.maximum(before, (gap / USUAL_GAP) ** 2 - noise), before)
    gain = variance / (variance + noise)
    limit = np.where(stands_in, np.inf, max_shift(around))
    shift = (gain * gap).clip(-limit, limit)
    moves[rows, PHOTOS] += shift
    scale = np.sqrt(variance / before) * narrowing(gain, shift, gain * gap)
    # If the camera and the readings disagree more than their errors allow, either may be wrong.
    scale *= surprise(gap, variance + noise)
    prediction.quantile_offsets[rows] *= scale[:, None]
