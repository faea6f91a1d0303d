"""From a distribution of residuals to what people read: value, interval and level."""

from statistics import NormalDist

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.internal import CellFeatures
from hazegrid.domain.messages import STALE_AFTER_HOURS, Estimates
from hazegrid.domain.scales import SCALES
from hazegrid.learner.residuals import interpolate_rows

# A distribution is held as its quantiles at these levels.
_LOWER_HALF = np.array([0.002, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4])
LEVELS = np.concatenate([_LOWER_HALF, [0.5], 1 - _LOWER_HALF[::-1]])
LOW, MEDIAN, HIGH = 2, 7, 12
WEIGHTS = np.diff(np.concatenate([[0], (LEVELS[1:] + LEVELS[:-1]) / 2, [1]]))
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

LOGISTIC = np.log(LEVELS / (1 - LEVELS)) / np.log(19)  # its 90% interval is ±1
NEAR_KM = 15


def wide(nearest_km: Array) -> Array:
    """Residuals with no forest to say better: a factor of two either way, and more far off."""
    reach = np.maximum(nearest_km.astype(float) / NEAR_KM, 1) ** (1 / 3)
    return np.asarray(np.log(2) * reach[:, None] * LOGISTIC)


def offsets(tile: CellFeatures, residuals: Array) -> Array:
    """From the prior to the median: the forest's word, or that of a station in the cell."""
    measured = to_log(tile.reading) - to_log(tile.prior)
    return np.where(np.isnan(measured), residuals[:, MEDIAN], measured)


def aged(tile: CellFeatures, residuals: Array) -> Array:
    """Quantiles about the median, with the spread of what may have happened since the readings."""
    around = tile.persistence[:, None] * (residuals - residuals[:, [MEDIAN]])
    return np.asarray(np.sign(LEVELS - 0.5) * np.hypot(around, tile.drift[:, None] * NORMAL))


def estimates_of(
    tile: CellFeatures, residuals: Array, shift: Array, model_version: int, validated: bool
) -> Estimates:
    """`residuals` holds each cell's quantiles at `LEVELS`, and `shift` is what photos add."""
    centre = to_log(tile.prior) + offsets(tile, residuals)

    # Old evidence fades towards the region's norm.
    centre = tile.norm + tile.persistence * (centre - tile.norm) + shift
    logs = centre[:, None] + aged(tile, residuals)
    values = from_log(logs)

    region, age = tile.settings, tile.age.astype(float).round(1)
    scale, pm25 = SCALES[region.scale], values[:, MEDIAN].round(1)
    return Estimates(
        region=region.name,
        time=region.start_of(tile.hour),
        revision=tile.revision,
        provisional=tile.provisional,
        method="forest" if model_version else "prior",
        model_version=model_version,
        validated=validated,
        simulated=region.simulated,
        scale=region.scale,
        tile=tile.tile,
        last_tile=tile.last_tile,
        cells=tile.cells,
        pm25=pm25,
        low=values[:, LOW].round(1),
        high=values[:, HIGH].round(1),
        mean=np.where(tile.measured, pm25, (values @ WEIGHTS).round(1)),
        level=scale.level(pm25),
        level_probabilities=_level_probabilities(logs, scale.level_tops),
        measured=tile.measured,
        evidence_age_hours=age,
        stale=age > STALE_AFTER_HOURS,
    )


def _level_probabilities(logs: Array, level_tops: Array) -> Array:
    """In whole per cent. Rounding the running total makes each row add up to exactly 1."""
    below = interpolate_rows(to_log(level_tops), logs, LEVELS)
    return np.asarray(np.diff((below * 100).round(), prepend=0, append=100) / 100)
