"""Cleans low-cost sensors' readings for the rivals, in the simple way that an analyst would.

It does not use the map's own screening, so that the comparison is independent.
"""

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.distances import distance_matrix
from hazegrid.tools.evaluation.map.records import HourlyData

NEIGHBOURS, MIN_NEIGHBOURS = 12, 3  # how many sensors a reading is compared with: most and fewest
MAX_RATIO = 3  # an outlier is over this factor from its neighbours' median, with 10 µg/m³ added
GAIN_HALF_LIFE_HOURS = 72
MIN_INLIER_SHARE = 0.99  # a sensor with a smaller share of inliers counts as faulty


def cleaned(records: HourlyData, visible: Array) -> Array:
    """Returns the visible PM2.5 as [hour, site], with sensors' outliers dropped and gain corrected.

    An hour's values depend on no hidden reading, and on no later hour.
    """
    pm25, reference = np.where(visible, records.pm25, np.nan), records.sites.reference
    medians, outliers = _against_neighbours(records, pm25)
    # If every sensor disagrees with the rest, nothing tells which are wrong.
    outliers &= (np.isfinite(pm25) & ~reference & ~outliers).any(axis=1, keepdims=True)
    gains = _fleet_gains(pm25[:, reference], medians[:, reference])
    return np.where(outliers, np.nan, np.where(reference, pm25, pm25 * gains[:, None]))


def faulty_sensors(records: HourlyData) -> list[str]:
    """Returns the ids of the sensors with too many outliers over the whole period.

    This uses hidden and future readings, so it only decides what is scored. No method is given the
    result.
    """
    _, outliers = _against_neighbours(records, records.pm25)
    ids, station = np.unique(records.sites.stations, return_inverse=True)
    bad, read = (np.bincount(station, x.sum(axis=0)) for x in (outliers, np.isfinite(records.pm25)))
    return [*ids[read - bad < MIN_INLIER_SHARE * read].tolist()]


def nearest_medians(km: Array, pm25: Array, count: int) -> Array:
    """Returns, for each row of distances in `km`, the median PM2.5 of the nearest `count` sites.

    Sites at an infinite distance are skipped, and the result is NaN if none is left.
    """
    order = km.argsort(axis=1, kind="stable")[:, :count]
    near = np.ma.masked_array(pm25[order], np.isinf(np.take_along_axis(km, order, axis=1)))
    return np.asarray(np.ma.median(near, axis=1).filled(np.nan))  # type: ignore[no-untyped-call]


def _against_neighbours(records: HourlyData, pm25: Array) -> tuple[Array, Array]:
    """Returns the median of the nearest other sensors, and a mask of outliers, as [hour, site]."""
    km = distance_matrix(records.sites.km, records.sites.km)
    np.fill_diagonal(km, np.inf)
    sensed, medians = np.isfinite(pm25) & ~records.sites.reference, np.full(pm25.shape, np.nan)
    for hour in np.flatnonzero(sensed.any(axis=1)):
        medians[hour] = nearest_medians(km[:, sensed[hour]], pm25[hour, sensed[hour]], NEIGHBOURS)
    judged = sensed & (sensed.sum(axis=1, keepdims=True) > MIN_NEIGHBOURS)
    return medians, judged & (abs(to_log(pm25) - to_log(medians)) > np.log(MAX_RATIO))


def _fleet_gains(references: Array, sensors: Array) -> Array:
    """Returns, for each hour, the factor that scales all low-cost sensors to the references.

    It is the sum of the reference stations' earlier readings, divided by the sum of the nearby
    sensors' medians in the same hours. Both sums decay exponentially with age.
    """
    paired = np.isfinite(references) & np.isfinite(sensors)
    totals = np.where(paired, np.maximum([references, sensors], 0), 0).sum(axis=2).T
    gains, decayed = np.ones(len(totals)), np.zeros(2)
    for hour, total in enumerate(totals):
        if decayed.all():
            gains[hour] = decayed[0] / decayed[1]
        decayed = decayed * 0.5 ** (1 / GAIN_HALF_LIFE_HOURS) + total
    return gains
