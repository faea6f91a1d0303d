"""Runs PyKrige's ordinary kriging with a fitted variogram.

Importing this module needs the `rivals` extra.
"""

import numpy as np
from pykrige.ok import OrdinaryKriging
from pykrige.variogram_models import exponential_variogram_model
from scipy.optimize import least_squares

from hazegrid.domain.arrays import Array
from hazegrid.geostat.distances import distance_matrix
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.records import HourlyData
from hazegrid.tools.evaluation.map.rivals.models import refit_periods
from hazegrid.tools.evaluation.map.rivals.neighbours import NUGGET, RANGE_KM

MIN_PAIRS = 3


def kriged(records: HourlyData, fold: Fold, shown: Array) -> Array:
    """Predicts the fold's scored readings by kriging `shown`, the PM2.5 as [hour, site]."""
    km, (hours, sites) = records.sites.km, np.nonzero(fold.scored)
    values = np.zeros(len(hours))
    for past, due in refit_periods(fold.first_scored, hours):
        variogram = fitted(shown[past], distance_matrix(km, km))
        for hour in np.unique(hours[due]):
            known, asked = np.isfinite(shown[hour]), hours == hour
            values[asked] = _at(km[sites[asked]], km[known], shown[hour, known], variogram)
    return np.maximum(values, 0)


def fitted(readings: Array, km: Array) -> dict[str, float]:
    """Fits an exponential variogram to readings as [hour, site], given the distances between sites.

    One hour has too few stations for a fit, so each hour's readings are standardised, then pooled.
    """
    known = np.ma.masked_invalid(readings)
    scaled = (known - known.mean(axis=1, keepdims=True)) / known.std(axis=1, keepdims=True)
    z, present = scaled.filled(0), ~np.ma.getmaskarray(scaled) * 1.0
    counts, squares = present.T @ present, (z**2).T @ present
    pairs = np.triu(counts > 0, 1)
    variogram = np.array([1, 3 * RANGE_KM, NUGGET])  # PyKrige's range is three e-folds
    if pairs.sum() >= MIN_PAIRS:
        semivariances = (squares + squares.T - 2 * z.T @ z)[pairs] / counts[pairs] / 2
        weights = np.sqrt(counts[pairs] / counts.max())

        def misfits(trial: Array) -> Array:  # relative, so that near pairs count
            modelled = exponential_variogram_model(trial, km[pairs])
            return np.asarray(weights * np.log((semivariances + 1e-3) / modelled))

        variogram = least_squares(misfits, variogram, bounds=(1e-3, 1e4), x_scale=variogram).x
    return dict(zip(("psill", "range", "nugget"), variogram.tolist(), strict=True))


def _at(asked: Array, km: Array, pm25: Array, variogram: dict[str, float]) -> Array:
    # PyKrige's system is singular for two stations at one place.
    km, place = np.unique(km, axis=0, return_inverse=True)
    pm25 = np.bincount(place, pm25) / np.bincount(place)
    if len(km) < 2:
        return pm25 if len(km) else np.array([np.nan])
    model = OrdinaryKriging(*km.T, pm25, "exponential", variogram)
    return np.asarray(model.execute("points", *asked.T)[0])
