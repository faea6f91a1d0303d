"""Kriging takes a local peak for noise. This puts it back, as far as the stations around allow."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array

# A peak starts to count this far above the kriged surface: in µg/m³, plus a share of the surface.
LEAST_PEAK, LEAST_PEAK_SHARE = 50, 0.5
SUPPORTED = 0.2  # of that, for a peak that neighbours share
# Where all stations scatter, as in a dust storm, a peak must stand out from that or their level.
SCATTERS = 7  # times the lower quartile of their distances from the surface
CALM_TIMES, CALM_MARGIN = 3, 15  # times that of their values, plus µg/m³
# A sensor's peak comes to count over this much support, or this distance to any other station.
BORNE_OUT, ISOLATED_KM = (0.15, 0.35), (4, 8)
LONE_KM, MOST_KM = 2.0, 10.0  # how far a peak reaches, if no calm station is nearer
CALM_WEIGHT = 0.15  # between a peak and a calm station, hiding smoke is the worse error
SMOOTHING_KM = 1.0


class Peaks(NamedTuple):
    """By station."""

    pm25: Array
    surface: Array  # what kriging gives there: one row, or one for each place
    support: Array  # as in `screening.Verdicts`
    reference: Array
    proven: Array  # as in `Records`
    between: Array  # [station, station], in km


def plumes(distance: Array, stations: Peaks) -> Array:
    """The µg/m³ to add at each place, by inverse distance weighting of the stations' peaks.

    It has two rows: the whole, and the part of it from peaks that neighbours bear out.
    `distance` is in km, [place, station], and infinite for a station that is left out.
    """
    pm25, surface, support, reference, proven, between = stations
    # Kriging already follows references closely, so theirs stay the peaks of single sites.
    peaks, support = pm25 - surface, support * ~reference
    least = (LEAST_PEAK + LEAST_PEAK_SHARE * surface) * (1 - (1 - SUPPORTED) * support)
    scatter, calm = (
        np.quantile(each, 0.25, axis=1, keepdims=True) for each in (abs(peaks), pm25[None])
    )
    least = np.maximum(least, SCATTERS * scatter * (pm25 < CALM_TIMES * calm + CALM_MARGIN))
    shares = ((peaks / least - 1) * (0.25 + 1.25 * support)).clip(0, 1)
    if shares.any():
        # One sensor's peak is mostly a chimney beside it. It counts where no other could see it.
        nearest = np.partition(between, 1, axis=1)[:, 1]
        borne_out = np.maximum(np.interp(support, BORNE_OUT, (0, 1)), reference)
        shares *= np.maximum(borne_out, proven * np.interp(nearest, ISOLATED_KM, (0, 1)))
    if not (peaked := (shares > 0).any(axis=0)).any():
        return np.zeros((2, len(distance)))
    # Peaks that bear each other out are one plume, which fills the space between them.
    others = np.sort(between[np.ix_(peaked, peaked)], axis=1)[:, 1:3]
    apart = np.where(others < 2 * MOST_KM, others, 0).max(axis=1, initial=0)
    widths = np.maximum(
        LONE_KM, (2 * support[peaked]).clip(0, 1) * (apart + LONE_KM).clip(0, MOST_KM)
    )
    weights = (CALM_WEIGHT + (1 - CALM_WEIGHT) * shares) / (distance + SMOOTHING_KM) ** 3
    added = (weights * shares * peaks)[:, peaked] * np.exp(-((distance[:, peaked] / widths) ** 3))
    confirmed = added @ (support[peaked] > 0.5)
    return np.asarray(np.array([added.sum(axis=1), confirmed]) / weights.sum(axis=1))
