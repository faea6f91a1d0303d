"""Models hygroscopic growth: particles take up water, which optical sensors count as mass.

The growth curve is from κ-Köhler theory, which Crilley et al. (2018, Atmospheric Measurement
Techniques 11) applied to low-cost sensors. Humidity is relative humidity in %.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.neighbours import nearest_cached, weighted_median

DRY, SATURATED = 50, 97  # the correction is zero below the first, and constant above the second
# Across this range of humidity, the correction's uncertainty goes from ignored to fully counted.
UNCERTAIN_HUMIDITY = (84, 92)
TYPICAL_KAPPA, MAX_KAPPA = 0.05, 0.4  # how strongly particles take up water
# Ambient humidity is the median of up to `PROBES` probes that are within `PROBE_KM`.
PROBES, PROBE_KM = 5, 5.0


def ambient_humidity(km: Array, probes: Array, regional: float | None) -> Array:
    """Estimates the air's humidity at each station, as the median of the probes near it.

    Cheap probes saturate and fail, so a station's own gets no extra weight. `probes` is NaN for a
    station without one. A station with no probe nearby gets the `regional` humidity. If that is
    None too, it uses the nearest probes however far they are, and gets NaN if there are none.
    """
    humidity, has_probe = np.full(len(km), regional, float), np.isfinite(probes)
    if not has_probe.any():
        return humidity
    near = nearest_cached(km, km[has_probe], PROBES)
    counted = near.km <= (near.km[:, :1] if regional is None else 0) + PROBE_KM
    median = weighted_median(probes[has_probe][near.station], counted * 1.0)
    return np.where(counted.any(axis=1), median, humidity)


def log_growth(humidity: Array, kappa: float = TYPICAL_KAPPA) -> Array:
    """Returns the log of the factor by which humidity inflates a reading. NaN counts as dry."""
    humidity = np.nan_to_num(humidity, nan=DRY).clip(DRY, SATURATED)
    return np.asarray(np.log((1 + kappa * humidity / (100 - humidity)) / (1 + kappa)))


def correction_uncertainty(humidity: Array) -> Array:
    """Returns [station, 2]: the log factors by which a corrected value may be too high and too low.

    A real sensor's κ may be anything from 0 to `MAX_KAPPA`. That matters only near saturation.
    """
    typical = log_growth(humidity)
    share = np.interp(np.nan_to_num(humidity), UNCERTAIN_HUMIDITY, (0, 1))
    sides = np.column_stack([log_growth(humidity, MAX_KAPPA) - typical, typical])
    return np.asarray(share[:, None] * sides)
