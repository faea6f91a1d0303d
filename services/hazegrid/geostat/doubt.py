"""What the air at each place would be, if a station's reading had been judged the other way."""

import numpy as np
from scipy.spatial.distance import cdist

from hazegrid.domain.arrays import Array

NEAR_KM = 1.5  # a doubt reaches this far, however many stations stand around


def influence(places: Array, doubted: Array, undoubted_km: Array, margin_km: float = 0) -> Array:
    """[place, station], from 0 to 1: full where a doubted station is much the nearest.

    `undoubted_km` is each place's distance to the nearest other station. A doubted one must be
    nearer than that by `margin_km`; with no margin, it also reaches `NEAR_KM` in any case.
    """
    distance = cdist(places, doubted)
    nearer = (1.5 * (1 - (distance + margin_km) / (undoubted_km[:, None] + 1e-9))).clip(0, 1)
    beside = (1.5 * np.exp(-((distance / NEAR_KM) ** 2))).clip(0, 1)
    return np.asarray(nearer if margin_km else np.maximum(nearer, beside))


def alternatives_at(pm25: Array, others: Array, reach: Array) -> Array:
    """[place, station]: each place's `pm25`, moved towards each of `others` by its `reach`."""
    roots = np.sqrt(pm25)[:, None]
    return np.asarray((roots + reach * (np.sqrt(others) - roots)) ** 2)
