"""Compares each photo with photos that were taken on other days, of its view or by its device.

Subtracting their mean removes the effects of the scene and the camera. What remains, the photo's
anomaly, is mostly due to the air.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hazegrid.domain.arrays import Array
from hazegrid.photo.table import PhotoTable

CONDITIONS = slice(-3, None)  # an anomaly's columns for the sun's height (two) and the humidity
LOW_SUN_RADIANS = 0.15  # the light changes fastest while the sun is about this low
SWELLING_LIMIT = 1.1  # droplets swell ever faster as the humidity, as a share, nears this
DEVICE_PRIOR_PHOTOS = 3  # in a device's baseline, all devices' mean counts as this many photos
# The last column of a photo's values is its log concentration. The last column of a row of totals
# is the number of photos whose log concentration is known.
LOG_PM25 = -1


class Anomalies(NamedTuple):
    """How each photo differs from its baseline: the mean of the photos it was compared with."""

    values: Array  # [photo, feature or condition]: less the baseline's; 0 where unknown
    baseline: Array  # [photo]: the mean log concentration of the baseline's photos
    compared: Array  # [photo]: how many photos there were to compare with


class Baselines:
    """Computes the anomalies of a table's photos.

    With `learned`, a network's features are used too. All the photos must then have the same
    extractor. With `last_only`, results have a single row, for the last photo, and cost far less.
    """

    def __init__(self, photos: PhotoTable, learned: bool, last_only: bool = False) -> None:
        conditions = light_and_swelling(photos.sun_degrees, photos.humidity)
        features = [photos.features, photos.learned] if learned else [photos.features]
        self._values = np.column_stack([*features, *conditions, photos.log_pm25])
        known = np.isfinite(self._values)
        self._terms = np.hstack([np.where(known, self._values, 0), known])
        self._photos, self._last_only = photos, last_only

    def by_view(self, own_device: bool = True) -> Anomalies:
        """Compares each photo with the photos of the same view from other days.

        With `own_device`, only the photos from the same device are used.
        """
        photos = self._photos
        keys = [photos.view, photos.device] if own_device else [photos.view]
        totals = self._other_days(keys, np.isfinite(photos.log_pm25))
        return self._anomalies(totals, totals[:, LOG_PM25])

    def by_device(self) -> Anomalies:
        """Subtracts a baseline from each photo: the mean of its device's other views and days.

        Only photos that are labelled with a station's reading count towards a baseline. If the
        device has few of them, its baseline is pulled towards the mean of all devices.
        """
        photos = self._photos
        anyone, own = (
            self._other_days([key], photos.labelled)
            - self._other_days([key, photos.view], photos.labelled)
            for key in (np.zeros(len(photos)), photos.device)
        )
        weight = DEVICE_PRIOR_PHOTOS / np.maximum(anyone[:, [LOG_PM25]], 1)
        return self._anomalies(own + weight * anyone, anyone[:, LOG_PM25])

    def _anomalies(self, totals: Array, compared: Array) -> Anomalies:
        sums, counts = np.hsplit(totals, 2)
        means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        values = self._values[-len(means) :] - means
        values = np.where(np.isnan(values), 0, values)
        return Anomalies(values[:, :LOG_PM25], means[:, LOG_PM25], compared)

    def _other_days(self, keys: list[Array], among: Array) -> Array:
        """For each photo, totals the photos of other days that share its keys and are in `among`.

        A row of the result has every column's sum, followed by every column's count of values.
        """
        day = self._photos.day
        if self._last_only:
            group = np.all([among, day != day[-1], *(key == key[-1] for key in keys)], axis=0)
            return np.asarray(group[None] @ self._terms)
        terms = self._terms * among[:, None]
        return np.asarray(_group_sums(terms, keys) - _group_sums(terms, [*keys, day]))


def light_and_swelling(sun_degrees: Array, humidity: Array) -> tuple[Array, Array, Array]:
    """Returns two measures of the sun's height, and how far humidity has swollen the particles."""
    sun = np.radians(sun_degrees)
    return np.sin(sun), np.exp(-sun / LOW_SUN_RADIANS), -np.log(SWELLING_LIMIT - humidity / 100)


def _group_sums(values: Array, keys: list[Array]) -> Array:
    """For each row of `values`, sums all the rows that have the same keys as it has."""
    groups = np.zeros(len(values), int)
    for key in keys:
        combined = groups * len(key) + np.unique(key, return_inverse=True)[1]
        groups = np.unique(combined, return_inverse=True)[1]
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return np.asarray(members @ values)[groups]
