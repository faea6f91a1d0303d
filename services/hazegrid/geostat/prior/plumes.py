"""Puts back the local peaks that kriging smooths away as noise.

A peak is a station's excess over the kriged surface. Large peaks are spread over the places around
them by inverse distance weighting (Shepard, 1968), as far as the other stations allow.
"""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.kriging import Kriging, KrigingSolution, as_float32, from_sqrt
from hazegrid.geostat.screening import LIKELY

# A peak starts to count at this many µg/m³ plus this share of the surface. That threshold is
# multiplied by `SUPPORTED_SHARE` for a peak that the neighbours fully share.
MIN_PEAK, MIN_PEAK_SHARE, SUPPORTED_SHARE = 50, 0.5, 0.2
# Where all stations scatter, as in a dust storm, a peak must also be `SCATTER_FACTOR` times the
# lower quartile of all peaks, unless its reading is far above the readings' lower quartile.
QUARTILE, SCATTER_FACTOR, BACKGROUND_FACTOR, BACKGROUND_MARGIN = 0.25, 7, 3, 15
# A sensor's peak comes to count across this range of support, or of km to the nearest station.
SUPPORT_RANGE, ISOLATION_KM = (0.15, 0.35), (4, 8)
MIN_WIDTH_KM, MAX_WIDTH_KM = 2.0, 10.0  # how far a peak spreads, if no other station is nearer
NO_PEAK_WEIGHT = 0.15  # a station with no peak gets less weight, as hiding smoke is the worse error
SMOOTHING_KM = 1.0


def plumes(
    stations: UsedStations, members: Array, kriging: Kriging, solution: KrigingSolution
) -> Array:
    """Returns the µg/m³ that local peaks add at each place of `solution`, as [2, patch, place].

    The first row is the whole amount. The second is the part from peaks that neighbours confirm.
    `members` is [patch, station], and has indices into `stations`.
    """
    # Kriging already follows references closely, so their peaks count as having no support.
    support = (stations.support * ~stations.reference)[members]
    pm25, noise, lowered = (
        as_float32(each[..., None])
        for each in (*kriging.observed[1:], 1 - (1 - SUPPORTED_SHARE) * support)
    )
    surface = from_sqrt(np.sqrt(pm25) - solution.duals * noise)
    peaks, threshold = pm25 - surface, (MIN_PEAK + MIN_PEAK_SHARE * surface) * lowered
    added = np.zeros((2, *solution.variance.shape), np.float32)
    for patch in np.flatnonzero((peaks > threshold).any(axis=(1, 2))).tolist():
        own, between = stations.only(members[patch]), kriging.lags.distance[patch]
        shares = _shares(own, support[patch], between, peaks[patch].T, threshold[patch].T)
        if shares.any():
            distance = solution.lags.distance[patch].T
            added[:, patch] = _spread(peaks[patch].T, shares, support[patch], between, distance)
    return added


def _shares(
    stations: UsedStations, support: Array, between: Array, peaks: Array, threshold: Array
) -> Array:
    """Returns how much of each of one patch's [place, station] peaks counts, from 0 to 1."""
    pm25 = stations.pm25
    scatter = _lower_quartile(abs(peaks))[:, None]
    is_background = pm25 < BACKGROUND_FACTOR * _lower_quartile(pm25) + BACKGROUND_MARGIN
    threshold = np.maximum(threshold, SCATTER_FACTOR * scatter * is_background)
    shares = ((peaks / threshold - 1) * as_float32(0.25 + 1.25 * support)).clip(0, 1)
    # A peak at one sensor alone usually comes from a chimney beside it. It counts only if the
    # sensor is so isolated that no other station could have seen it.
    isolated = np.interp(np.partition(between, 1, axis=1)[:, 1], ISOLATION_KM, (0, 1))
    supported = np.maximum(np.interp(support, SUPPORT_RANGE, (0, 1)), stations.reference)
    return np.asarray(shares * as_float32(np.maximum(supported, stations.reliability * isolated)))


def _spread(peaks: Array, shares: Array, support: Array, between: Array, distance: Array) -> Array:
    """Spreads one patch's peaks over its places. `distance` is [place, station]."""
    peaked = (shares > 0).any(axis=0)
    # Peaks that confirm each other are one plume, so each spreads as far as its two nearest peaks.
    others = np.sort(between[np.ix_(peaked, peaked)], axis=1)[:, 1:3]
    apart = np.where(others < 2 * MAX_WIDTH_KM, others, 0).max(axis=1, initial=0)
    widths = (2 * support[peaked]).clip(0, 1) * (apart + MIN_WIDTH_KM).clip(0, MAX_WIDTH_KM)
    falloff = np.exp(-_cubed(distance[:, peaked] / np.maximum(MIN_WIDTH_KM, widths)))
    weights = (NO_PEAK_WEIGHT + (1 - NO_PEAK_WEIGHT) * shares) / _cubed(distance + SMOOTHING_KM)
    added = weights[:, peaked] * (shares * peaks)[:, peaked] * falloff
    confirmed = added @ (support[peaked] > LIKELY)
    return np.asarray(np.array([added.sum(axis=1), confirmed]) / weights.sum(axis=1))


def _lower_quartile(values: Array) -> Array:
    """Returns the same as `np.quantile` along the last axis, which is several times slower."""
    ordered, (below, share) = np.sort(values), divmod(QUARTILE * (values.shape[-1] - 1), 1)
    return np.asarray((1 - share) * ordered[..., int(below)] + share * ordered[..., int(below) + 1])


def _cubed(values: Array) -> Array:
    return np.asarray(values * values * values)  # far faster than a power
