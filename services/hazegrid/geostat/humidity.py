"""Particles take up water in humid air, and optical sensors count it as mass."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.neighbours import Neighbours, weighted_median

DRY, SATURATED = 50, 97  # %: nothing is corrected below the first, nor further above the second
DOUBTFUL = (84, 92)  # %: over which doubt of the correction sets in
USUAL_GROWTH, MOST_GROWTH = 0.05, 0.4
PROBES, PROBE_KM = 5, 5.0  # the air's humidity is the median of so many, within this distance


def ambient(km: Array, probes: Array, regional: float | None) -> Array:
    """At each station, in %. Cheap probes saturate and fail, so those nearby outvote its own."""
    humidity, has_one = np.full(len(km), regional, float), np.isfinite(probes)
    if not has_one.any():
        return humidity
    near = Neighbours.of_places(km, km[has_one], PROBES)
    counted = (
        (near.km <= PROBE_KM) if regional is not None else near.km <= near.km[:, :1] + PROBE_KM
    )
    median = weighted_median(probes[has_one][near.station], counted * 1.0)
    return np.where(counted.any(axis=1), median, humidity)


def log_swelling(humidity: Array, growth: float = USUAL_GROWTH) -> Array:
    """The log of how many times too high a sensor reads, by Köhler's curve. 0 if unknown."""
    humidity = np.nan_to_num(humidity, nan=DRY).clip(DRY, SATURATED)
    return np.asarray(np.log((1 + growth * humidity / (100 - humidity)) / (1 + growth)))


def correction_doubt(humidity: Array) -> Array:
    """[station, side]: the logs of how far a corrected value may be too high, and too low.

    Sensors differ from no response at all to `MOST_GROWTH`. That matters only near saturation.
    """
    usual = log_swelling(humidity)
    share = np.interp(np.nan_to_num(humidity), DOUBTFUL, (0, 1))
    sides = np.column_stack([log_swelling(humidity, MOST_GROWTH) - usual, usual])
    return np.asarray(share[:, None] * sides)
