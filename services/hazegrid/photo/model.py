"""A region's photo model, which estimates the log concentration from one photo."""

from math import inf
from statistics import mode
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.photo.anomalies import Anomalies, Baselines
from hazegrid.photo.regression import PhotoRegression, Validation, fit_validated
from hazegrid.photo.table import NO_EXTRACTOR, PhotoTable

# Biases that cross-validation cannot reveal, as standard deviations on the log scale.
OTHER_CAMERA_BIAS = 0.2  # when only other devices have photographed the view
NO_STATION_BIAS = 0.2  # when the view's baseline concentration was interpolated
MIN_SCENE_BIAS = 0.1  # when the baseline comes from other scenes
MIN_COMPARED = 3  # photos in a baseline
BASELINE_SAMPLE = 400  # this many photos give a good enough baseline, and bound its cost
NEWEST_PHOTOS = 100


class PhotoMeasurement(NamedTuple):
    """A log concentration that was estimated from photos or from stations, with its error."""

    log_pm25: float
    error: float  # one standard error
    lasting: float = 0.0  # the share of the error's variance that the view's next photos repeat

    def with_bias(self, variance: float) -> "PhotoMeasurement":
        """Widens the error by the variance of a bias that later photos will have too."""
        total = self.error**2 + variance
        lasting = (self.lasting * self.error**2 + variance) / total
        return PhotoMeasurement(self.log_pm25, total**0.5, lasting)


class Regressions(BaseModel):
    """Up to three validated regressions on one set of features, one for each kind of photo.

    - `labelled_view`: the view has been photographed on other days, near a station.
    - `repeated_view`: the view has been photographed on other days, wherever it is.
    - `first_view`: the view is new, so the photo is compared with photos of other views.
    """

    extractor: int = NO_EXTRACTOR  # the network whose features are used beside the others
    regressions: dict[str, PhotoRegression] = {}  # by kind; only those that passed validation
    scores: dict[str, Validation] = {}  # by kind, whether it passed or not

    @classmethod
    def fit(cls, photos: PhotoTable, extractor: int) -> Self:
        """Fits and validates the three regressions. All the photos must be labelled."""
        model, photos = cls(extractor=extractor), photos.only(photos.examined_by(extractor))
        baselines = Baselines(photos, learned=extractor != NO_EXTRACTOR)
        for kind, anomalies, held_out in (
            ("labelled_view", by_view := baselines.by_view(), None),
            ("repeated_view", by_view, photos.view),
            ("first_view", baselines.by_device(), photos.device),
        ):
            rows = anomalies.compared >= MIN_COMPARED
            x, target = anomalies.values[rows], (photos.log_pm25 - anomalies.baseline)[rows]
            groups = None if held_out is None else held_out[rows]
            regression, model.scores[kind] = fit_validated(x, target, photos.only(rows), groups)
            if regression:
                model.regressions[kind] = regression
        return model

    def measure(self, photo: PhotoTable, history: PhotoTable) -> PhotoMeasurement | None:
        """Estimates the log concentration for a table of one photo, by comparison with `history`.

        Returns None if no validated regression applies to the photo.
        """
        if not (self.regressions and photo.examined_by(self.extractor)[0]):
            return None
        known = np.isfinite(history.log_pm25) & (history.day != photo.day)
        known &= history.examined_by(self.extractor)
        same_view = history.only(np.flatnonzero(known & (history.view == photo.view)))
        if by_view := self._by_view("labelled_view", photo, same_view.only(same_view.labelled)):
            return by_view
        by_view = self._by_view("repeated_view", photo, same_view)
        by_device = self._by_device(photo, history, known & history.labelled)
        if not by_view:
            return by_device
        # The estimate by view has the map's bias at this place, and the estimate by device has the
        # bias of comparing different scenes. They are weighted by the inverse of those variances.
        value, bias = by_view.log_pm25, NO_STATION_BIAS**2
        if by_device:
            share = bias / (bias + max(by_device.error**2 - by_view.error**2, MIN_SCENE_BIAS**2))
            value, bias = value + share * (by_device.log_pm25 - value), (1 - share) * bias
        return by_view._replace(log_pm25=value).with_bias(bias)

    def _by_view(self, kind: str, photo: PhotoTable, view: PhotoTable) -> PhotoMeasurement | None:
        """Estimates a photo's log concentration by comparing it with other photos of its view.

        The same device's photos are used if there are enough, and otherwise those of all devices.
        Returns None if there are still too few, or if the model has no regression of this `kind`.
        """
        if kind not in self.regressions or not view:
            return None
        baselines = self._baselines(view + photo)
        own = self._apply(kind, baselines.by_view())
        return own or self._apply(kind, baselines.by_view(own_device=False), OTHER_CAMERA_BIAS)

    def _by_device(
        self, photo: PhotoTable, history: PhotoTable, usable: Array
    ) -> PhotoMeasurement | None:
        """Compares a photo with a sample of the history's `usable` photos of other views."""
        if "first_view" not in self.regressions:
            return None
        is_own = history.device == photo.device
        own, others = np.flatnonzero(usable & is_own), np.flatnonzero(usable & ~is_own)
        sample = np.r_[own[-BASELINE_SAMPLE:], others[:: len(others) // BASELINE_SAMPLE + 1]]
        return self._apply("first_view", self._baselines(history.only(sample) + photo).by_device())

    def _baselines(self, photos: PhotoTable) -> Baselines:
        return Baselines(photos, learned=self.extractor != NO_EXTRACTOR, last_only=True)

    def _apply(self, kind: str, anomalies: Anomalies, bias: float = 0.0) -> PhotoMeasurement | None:
        """Applies a regression to one photo's anomaly, unless its baseline has too few photos."""
        (anomaly,), (baseline,), (compared,) = anomalies
        if compared < MIN_COMPARED:
            return None
        change, error = (regression := self.regressions[kind]).measure(anomaly)
        measured = PhotoMeasurement(float(baseline) + change, error, regression.lasting)
        return measured.with_bias(bias**2)


class PhotoModel(BaseModel):
    """Regressions on the features that every photo has, and others that add a network's features.

    The first serve the photos that had no network or another one, so a change of network loses
    neither the stored photos nor the model.

    Here one camera's only feature falls as the air gets worse:

    >>> def photo(day, log_pm25, noise=0.0):
    ...     return PhotoTable.one(
    ...         hour=24 * day, day=day, device=1, view=1, km=(0, 0), descriptor=[], humidity=50,
    ...         sun_degrees=30, features=[noise - log_pm25], log_pm25=log_pm25, labelled=True,
    ...     )
    >>> truths, noises = np.random.default_rng(0).normal([4, 0], [0.5, 0.1], (60, 2)).T
    >>> history = sum(map(photo, range(60), truths, noises), PhotoTable())
    >>> model = PhotoModel.fit(history)
    >>> model.kinds
    {'labelled_view'}
    >>> measured = model.measure(photo(61, 4.0), history)
    >>> round(measured.log_pm25, 1), round(measured.error, 1)
    (4.0, 0.1)
    """

    basic: Regressions = Regressions()
    learned: Regressions = Regressions()

    @classmethod
    def fit(cls, photos: PhotoTable) -> Self:
        """Fits both sets. The network is the one that examined most of the newest photos."""
        model, newest = cls(basic=Regressions.fit(photos, NO_EXTRACTOR)), photos.extractor
        if len(newest := newest[newest != NO_EXTRACTOR][-NEWEST_PHOTOS:]):
            model.learned = Regressions.fit(photos, int(mode(newest.tolist())))
        return model

    @property
    def kinds(self) -> set[str]:
        """The kinds of photo that have a validated regression."""
        return self.basic.regressions.keys() | self.learned.regressions.keys()

    @property
    def scores(self) -> dict[str, Validation]:
        """The scores of each kind's better regression."""
        return {
            kind: min(own, self.learned.scores.get(kind, own), key=lambda s: s.error_factor or inf)
            for kind, own in self.basic.scores.items()
        }

    def measure(self, photo: PhotoTable, history: PhotoTable) -> PhotoMeasurement | None:
        """Returns the more certain of the two sets' estimates, or None if neither has one."""
        found = (each.measure(photo, history) for each in (self.basic, self.learned))
        return min(filter(None, found), key=lambda each: each.error, default=None)
