"""The forest's word on a tile or on labelled rows, first without photos and then with them."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.internal import CellFeatures, Samples
from hazegrid.forest import Forest, Rows
from hazegrid.learner import residuals
from hazegrid.learner.calibration import Calibration
from hazegrid.learner.estimates import HIGH, LEVELS, LOW, MEDIAN, NORMAL, aged, offsets, wide

# What photos may do to the log concentration, whatever they show.
MOST_SHIFT = np.log(2)
MOST_SPREADS = 1.5
FULL_GAIN = 0.1  # below it, the forest's word with photos fades into its word without


class Experience(BaseModel):
    """How far the rows that a forest was built on reach."""

    prior: float = 0.0
    km: float = 0.0


@dataclass(frozen=True)
class Predictor:
    """Photos shift an estimate by their precision, against the doubt that the stations leave.

    The forest then sees that shift, and predicts what error remains. So it can correct the
    shift, or narrow the interval, only as far as labels have borne it out.
    """

    forest: Forest | None
    calibration: Calibration
    experience: Experience

    def cells(self, tile: CellFeatures) -> tuple[Array, Array]:
        """Each cell's quantiles of the residual, and the shift that photos add."""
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
        return quantiles, shift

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
                levels = self.calibration.levels_for(LEVELS)
                quantiles[known] = residuals.quantiles(shares[known], levels)
        gap = samples.photos.gap - quantiles[:, MEDIAN]
        photo = _photo_features(gap, samples.photos.precision, quantiles - quantiles[:, [MEDIAN]])
        features[:, -2:] = photo
        return features, left - photo[:, 0]

    def _quantiles(self, features: Array, familiarity: Array, nearest_km: Array) -> Array:
        quantiles = wide(nearest_km)
        if self.forest:
            levels = self.calibration.levels_for(LEVELS)
            learned = residuals.quantiles(self.forest.predict(features), levels)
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
    return np.pad(features, ((0, 0), (0, 2)))


def _photo_features(gap: Array, precision: Array, around: Array) -> Array:
    """The shift of the median by Bayes' rule, and the share of the variance that photos explain.

    `around` holds quantiles about the median. Their tails are heavy, so a small gap moves the
    median less than a normal's would, and a large one more.
    """
    spread, middles = _spread(around), (around[:, 1:] + around[:, :-1]) / 2
    misfit = precision[:, None] * (middles - gap[:, None]) ** 2 / 2
    masses = np.diff(LEVELS) * np.exp(misfit.min(axis=1, keepdims=True) - misfit) + 1e-12
    below = np.pad(masses.cumsum(axis=1), ((0, 0), (1, 0))) / masses.sum(axis=1, keepdims=True)
    shift = residuals.interpolate_rows(np.array([0.5]), below, around)[:, 0]
    limit = np.minimum(MOST_SPREADS * spread, MOST_SHIFT) * (precision > 0)
    return np.column_stack([np.clip(shift, -limit, limit), 1 - 1 / (1 + precision * spread**2)])


def _spread(quantiles: Array) -> Array:
    return np.asarray((quantiles[:, HIGH] - quantiles[:, LOW]) / (NORMAL[HIGH] - NORMAL[LOW]))
