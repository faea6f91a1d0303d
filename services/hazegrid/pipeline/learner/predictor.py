"""The forest's word on a tile or on labelled rows, first without photos and then with them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import LEVELS, MEDIAN, NORMAL, shift_by, spread_of
from hazegrid.forest import Forest, Rows
from hazegrid.messages.learner import CellFeatures, Samples
from hazegrid.pipeline.learner import residuals
from hazegrid.pipeline.learner.calibration import Calibration

FULL_GAIN = 0.1  # below it, the forest's word with photos fades into its word without
LOGISTIC = np.log(LEVELS / (1 - LEVELS)) / np.log(19)  # its 90% interval is ±1
# With no forest: how far two stations side by side differ, on the log scale, nine times in ten.
SIDE_BY_SIDE, NEAR_KM = 0.46, 8
UNFAMILIAR = 1.5  # times as far, in air or at distances beyond a forest's experience
# Two stations are each predicted from the other alone. Their errors mirror each other, and say
# nothing of a third place, which has both for neighbours.
LEAST_STATIONS = 3


class ForestOutput(NamedTuple):
    quantiles: Array  # of the residual that is left after photos
    photos: Array  # their shift
    familiarity: Array  # how far what was learned at the stations holds in each cell


class Experience(BaseModel):
    """How far the rows that a forest was built on reach."""

    prior: float = 0.0
    km: float = 0.0
    stations: int = 0  # that made labels in a usual hour

    @property
    def generalises(self) -> bool:
        """Whether a correction that was learned at the stations may move other places."""
        return self.stations >= LEAST_STATIONS


@dataclass(frozen=True)
class Predictor:
    """Photos shift an estimate by their precision, against the doubt that the stations leave.

    The forest then sees that shift, and predicts what error remains. So it can correct the
    shift, or narrow the interval, only as far as labels have borne it out.
    """

    forest: Forest | None
    calibration: Calibration
    experience: Experience

    def cells(self, tile: CellFeatures) -> ForestOutput:
        familiarity, shift = self._familiarity(tile), np.zeros(len(tile.cells))
        quantiles = self._quantiles(without_photos(tile.features), familiarity, tile.nearest_km)
        if (seen := (tile.photos.precision > 0) & ~tile.measured).any():
            gap = tile.photos.gap - tile.persistence * offsets(tile, quantiles)
            around = aged(tile, quantiles)[seen]
            photo = _photo_features(gap[seen], tile.photos.precision[seen], around)
            features = np.hstack([tile.features[seen], photo.astype(np.float16)])
            heeded = self._quantiles(features, familiarity[seen], tile.nearest_km[seen])
            quantiles[seen] += np.minimum(photo[:, 1:] / FULL_GAIN, 1) * (heeded - quantiles[seen])
            shift[seen] = photo[:, 0]
        return ForestOutput(quantiles, shift, familiarity * self.experience.generalises)

    def labels(self, samples: Samples) -> tuple[Array, Array]:
        """Each row's features, and the residual that is left after photos."""
        features = without_photos(samples.features)
        left = to_log(samples.truth) - to_log(samples.prior)
        if not samples.photos.precision.any():
            return features, left
        quantiles = wide(samples.nearest_km)
        if self.forest:
            rows = Rows(features, residuals.class_of(left), samples.stations)
            shares = self.forest.predict_out_of_bag(rows)
            if (known := np.isfinite(shares[:, 0])).any():
                quantiles[known] = self.calibrated(shares[known], samples.nearest_km[known])
        gap = samples.photos.gap - quantiles[:, MEDIAN]
        photo = _photo_features(gap, samples.photos.precision, quantiles - quantiles[:, [MEDIAN]])
        features[:, -2:] = photo
        return features, left - photo[:, 0]

    def calibrated(self, shares: Array, nearest_km: Array) -> Array:
        quantiles = residuals.quantiles(shares, self.calibration.levels_for(LEVELS))
        median = quantiles[:, [MEDIAN]]
        # A few sites cannot show how far sites differ, so the forest's interval counts in part.
        share = 1 - (2 / max(self.experience.stations, 2)) ** 3
        around = share * (quantiles - median) + (1 - share) * wide(nearest_km)
        return np.asarray(around + (1 - self._unearned) * median)

    def calibrate(self, shares: Array, left: Array, biases: Array, stations: Array) -> None:
        """Adds out-of-bag predictions to the record. A lasting bias is a site's own."""
        medians = residuals.quantiles(shares, LEVELS)[:, MEDIAN]
        self.calibration.add(residuals.ranks(shares, left + self._unearned * medians), stations)
        self.calibration.add_errors(medians, left - biases)

    @property
    def _unearned(self) -> float:
        """The share of the forest's median that its record does not bear out."""
        return 1 - self.calibration.median_weight * self.experience.generalises

    def _quantiles(self, features: Array, familiarity: Array, nearest_km: Array) -> Array:
        quantiles = wide(nearest_km)
        if self.forest:
            quantiles *= UNFAMILIAR
            learned = self.calibrated(self.forest.predict(features), nearest_km)
            quantiles += familiarity[:, None] * (learned - quantiles)
        return quantiles

    def _familiarity(self, tile: CellFeatures) -> Array:
        """1 within the forest's experience, falling to 0 at twice its concentration or distance."""
        known = self.experience
        beyond = np.maximum(
            to_log(tile.prior) - to_log(known.prior), np.log((tile.nearest_km + 1) / (known.km + 1))
        )
        return np.asarray(np.clip(1 - beyond / np.log(2), 0, 1))


def without_photos(features: Array) -> Array:
    return np.hstack([features, np.zeros((len(features), 2), features.dtype)])


def wide(nearest_km: Array) -> Array:
    """Residuals with no forest to say better."""
    reach = (1 + nearest_km.astype(float) / NEAR_KM) ** 0.4
    return np.asarray(SIDE_BY_SIDE * reach[:, None] * LOGISTIC)


def offsets(tile: CellFeatures, quantiles: Array) -> Array:
    """From the prior to the median: the forest's word, or that of a station in the cell."""
    measured = to_log(tile.reading) - to_log(tile.prior)
    return np.where(np.isnan(measured), quantiles[:, MEDIAN], measured)


def aged(tile: CellFeatures, quantiles: Array) -> Array:
    """About the median, with the spread of what may have happened since the readings."""
    around = tile.persistence[:, None] * (quantiles - quantiles[:, [MEDIAN]])
    return np.asarray(np.sign(LEVELS - 0.5) * np.hypot(around, tile.drift[:, None] * NORMAL))


def _photo_features(gap: Array, precision: Array, around: Array) -> Array:
    """The shift, and the share of the variance that photos explain."""
    gain = 1 - 1 / (1 + precision * spread_of(around) ** 2)
    return np.column_stack([shift_by(gap, precision, around), gain])
