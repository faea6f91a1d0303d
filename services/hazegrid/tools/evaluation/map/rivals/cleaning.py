"""The simple cleaning that an analyst would give low-cost sensors, with none of `grid` in it."""

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.tools.evaluation.map.records import Records, distances

NEIGHBOURS, LEAST_NEIGHBOURS = 12, 3  # whose median judges a reading
MOST_RATIO = 3  # to that median, either way, with 10 µg/m³ added to both
GAIN_HALF_LIFE_HOURS = 72
SOUND_SHARE = 0.99  # of a sound sensor's readings are no outliers


def cleaned(records: Records, visible: Array) -> Array:
    """Visible PM2.5 by [hour, site], with the sensors' outliers dropped and their gain corrected.

    An hour's values depend on no hidden reading, and on no later hour.
    """
    pm25, reference = np.where(visible, records.pm25, np.nan), records.sites.reference
    medians, outliers = _against_neighbours(records, pm25)
    # If every sensor disagrees with the rest, nothing tells which are wrong.
    outliers &= (np.isfinite(pm25) & ~reference & ~outliers).any(axis=1, keepdims=True)
    gains = _fleet_gains(pm25[:, reference], medians[:, reference])
    return np.where(outliers, np.nan, np.where(reference, pm25, pm25 * gains[:, None]))


def unsound_sensors(records: Records) -> list[str]:
    """Judged in hindsight, from all readings. This picks truths, and no method is told of it."""
    _, outliers = _against_neighbours(records, records.pm25)
    ids, station = np.unique(records.sites.stations, return_inverse=True)
    bad, read = (np.bincount(station, x.sum(axis=0)) for x in (outliers, np.isfinite(records.pm25)))
    return [*ids[read - bad < SOUND_SHARE * read].tolist()]


def nearest_medians(km: Array, pm25: Array, count: int) -> Array:
    """For each row of `km`, over the nearest `count` of those at a finite distance; or NaN."""
    order = km.argsort(axis=1, kind="stable")[:, :count]
    near = np.ma.masked_array(pm25[order], np.isinf(np.take_along_axis(km, order, axis=1)))
    return np.asarray(np.ma.median(near, axis=1).filled(np.nan))  # type: ignore[no-untyped-call]


def _against_neighbours(records: Records, pm25: Array) -> tuple[Array, Array]:
    """The median of the nearest other sensors at each site, and which sensors lie far from it."""
    km = distances(records.sites.km, records.sites.km)
    np.fill_diagonal(km, np.inf)
    sensed, medians = np.isfinite(pm25) & ~records.sites.reference, np.full(pm25.shape, np.nan)
    for hour in np.flatnonzero(sensed.any(axis=1)):
        medians[hour] = nearest_medians(km[:, sensed[hour]], pm25[hour, sensed[hour]], NEIGHBOURS)
    judged = sensed & (sensed.sum(axis=1, keepdims=True) > LEAST_NEIGHBOURS)
    return medians, judged & (abs(to_log(pm25) - to_log(medians)) > np.log(MOST_RATIO))


def _fleet_gains(references: Array, sensors: Array) -> Array:
    """For each hour: what the references read before it, over what the sensors round them read."""
    paired = np.isfinite(references) & np.isfinite(sensors)
    totals = np.where(paired, np.maximum([references, sensors], 0), 0).sum(axis=2).T
    gains, faded = np.ones(len(totals)), np.zeros(2)
    for hour, total in enumerate(totals):
        if faded.all():
            gains[hour] = faded[0] / faded[1]
        faded = faded * 0.5 ** (1 / GAIN_HALF_LIFE_HOURS) + total
    return gains
