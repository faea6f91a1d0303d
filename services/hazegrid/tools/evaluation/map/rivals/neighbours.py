"""Computes the plain interpolations, and the features that the rival learners are given.

They come from the visible readings of reference stations and cleaned low-cost sensors, leaving out
each site's own reading. The features also include the time of day, weather, traffic and land use.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.distances import distance_matrix
from hazegrid.tools.evaluation.map.records import PM25, HourlyData, Sites, weighted_means
from hazegrid.tools.evaluation.map.rivals.cleaning import cleaned, nearest_medians
from hazegrid.tools.evaluation.map.rivals.voronoi import voronoi_neighbours

PLAIN = NEAREST, MEDIAN, INVERSE_DISTANCE, VORONOI, KRIGING = (
    "Nearest station",
    "Neighbours' median",
    "Inverse distance",
    "Voronoi neighbours",
    "Kriging, fixed variogram",
)
REFERENCES_ALONE = "Kriging, references alone"
RANGE_KM, NUGGET, SENSOR_NUGGET = 60, 0.03, 0.1  # the fixed exponential variogram's parameters
MIN_KM = 0.1  # caps an inverse-distance weight
NEIGHBOURS, MEDIAN_NEIGHBOURS = 4, 6


class Neighbourhood(NamedTuple):
    """The interpolations and features at each site, computed from the other stations' readings.

    Each array is [hour, site, ...]. An interpolation is NaN where no other station reported.
    """

    interpolated: dict[str, Array]  # PM2.5 by each plain method
    nearest_km: Array
    features: Array
    given: Array  # the cleaned PM2.5 that these come from; NaN where hidden or dropped


def neighbourhood(records: HourlyData, visible: Array) -> Neighbourhood:
    """Interpolates to every site in every hour, from the readings in the mask `visible`."""
    sites, given = records.sites, cleaned(records, visible)
    km, shown = distance_matrix(sites.km, sites.km), records.readings.copy()
    shown[:, :, PM25] = given
    hours = [_one_hour(sites, km, readings) for readings in shown]
    values, nearest_km, features = (np.array(each) for each in zip(*hours, strict=True))
    interpolated = dict(zip(PLAIN, np.moveaxis(values, 2, 0), strict=True))
    base = to_log(interpolated[KRIGING])
    gaps = [np.diff(base, axis=0, prepend=np.nan)]
    if records.has_low_cost:
        alone = [_kriged(sites, km, pm25, np.isfinite(pm25) & sites.reference) for pm25 in given]
        interpolated[REFERENCES_ALONE] = np.array(alone)
        gaps.append(to_log(interpolated[REFERENCES_ALONE]) - base)
    features = np.concatenate([features, np.dstack(gaps), records.covariates], axis=2, dtype="f4")
    return Neighbourhood(interpolated, nearest_km, features, given)


def _one_hour(sites: Sites, km: Array, readings: Array) -> tuple[Array, Array, Array]:
    """Returns one hour's interpolations, km to the nearest reading, and features, by site."""
    pm25 = readings[:, PM25]
    sources = np.isfinite(pm25)
    others = np.where(np.eye(len(km), dtype=bool), np.inf, km)
    to_sources = np.where(sources, others, np.inf)
    padded = np.pad(to_sources, ((0, 0), (0, NEIGHBOURS)), constant_values=np.inf)
    order = padded.argsort(axis=1, kind="stable")[:, :NEIGHBOURS]
    near_km = np.take_along_axis(padded, order, axis=1)
    near_km[np.isinf(near_km)] = np.nan
    near = np.where(np.isnan(near_km), np.nan, pm25.take(order, mode="clip"))

    weights, logs = np.maximum(to_sources, MIN_KM) ** -2, to_log(readings)
    inverse, kriged = weighted_means(weights, pm25), _kriged(sites, km, pm25, sources)
    base = to_log(kriged)[:, None]
    moments = np.column_stack([logs[:, PM25], logs[:, PM25] ** 2])
    gaps, spreads = [], []
    for each in (weights, np.isfinite(to_sources) * 1.0):  # near by, and over the whole city
        mean, square = weighted_means(each, moments).T
        gaps.append(mean)
        spreads.append(np.sqrt(np.maximum(square - mean**2, 0)))
    gaps += [to_log(inverse), weighted_means(weights * ~sites.trusted, logs[:, PM25])]
    features = (
        base,
        np.column_stack([to_log(near), *gaps]) - base,
        *spreads,
        np.log1p(near_km[:, 0]),
        weighted_means(weights, np.delete(logs, PM25, axis=1)),
    )
    median = nearest_medians(to_sources, pm25, MEDIAN_NEIGHBOURS)
    voronoi = weighted_means(weights * voronoi_neighbours(sites.km, sources), pm25)
    interpolated = np.column_stack([near[:, 0], median, inverse, voronoi, kriged])
    return interpolated, near_km[:, 0], np.column_stack(features).astype(np.float32)


def _kriged(sites: Sites, km: Array, pm25: Array, sources: Array) -> Array:
    """Returns ordinary kriging at every site.

    At a site with a reading, that reading is left out.
    """
    known = pm25[sources]
    if len(known) < 2:
        return np.where(sources | (not len(known)), np.nan, known.sum())
    nuggets = np.where(sites.reference[sources], NUGGET, SENSOR_NUGGET)
    covariances = np.exp(-km[:, sources] / RANGE_KM)
    system = np.ones((len(known) + 1,) * 2)
    system[:-1, :-1], system[-1, -1] = covariances[sources] + np.diag(nuggets), 0
    inverse = np.linalg.inv(system)
    dual = inverse[:, :-1] @ known
    kriged = covariances @ dual[:-1] + dual[-1]
    # Dubrule's formula for leave-one-out kriging.
    kriged[sources] = known - (dual / inverse.diagonal())[:-1]
    return np.asarray(np.maximum(kriged, 0))
