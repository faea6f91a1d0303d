"""Predicts the quantiles of the prior's residual, first without photos and then with them.

Residuals are on the log scale. Quantiles are arrays of [row, level], at the `LEVELS`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import LEVELS, MEDIAN, NORMAL_QUANTILES, scaled_quantiles, surprise
from hazegrid.forest import Forest, Rows
from hazegrid.messages.learner import CellFeatures, Samples
from hazegrid.photo.shift import GAIN, SHIFT, photo_columns, without_photos
from hazegrid.pipeline.learner import residuals
from hazegrid.pipeline.learner.calibration import ForestCalibration

# Where photos explain less than this share of the variance, the prediction with photos is blended
# with the one without.
FULL_GAIN = 0.1
# The gain assumes that the photos' errors and their correlations are known, and so is too high.
CLAIMED_GAIN = 0.75
LOGISTIC = np.log(LEVELS / (1 - LEVELS)) / np.log(19)  # quantiles whose 90% interval is ±1
# The default 90% interval's half-width: that between two stations side by side, widened by a
# power of the distance to the nearest station.
SIDE_BY_SIDE, WIDENING_KM, WIDENING_POWER = 0.46, 8, 0.4
UNFAMILIAR = 1.5  # widens the default interval for a cell outside the forest's training range
# With only two stations, each is predicted from the other. Their errors mirror each other, and
# say nothing about a third place, which has both for neighbours.
MIN_STATIONS = 3


class ForestOutput(NamedTuple):
    """The forest's prediction for each cell of a tile."""

    quantiles: Array  # of the residual that is left after the photos' shift
    photo_shift: Array
    photo_gain: Array  # the share of the variance that the photos explain
    familiarity: Array  # from 0 to 1: how far what was learned at the stations applies to the cell


class TrainingRange(BaseModel):
    """The range of the rows that a forest was trained on. Beyond it, the forest's weight fades."""

    prior: float = 0.0  # the highest, in µg/m³
    km: float = 0.0  # the greatest distance to the nearest station
    stations: int = 0  # the median number with a label in an hour

    @property
    def generalises(self) -> bool:
        """Whether the forest was trained on enough stations to correct places without one."""
        return self.stations >= MIN_STATIONS


@dataclass(frozen=True)
class Predictor:
    """Combines the forest, its calibration and the photos into predictions.

    Photos shift an estimate by Bayes' rule. The forest is then given that shift as a feature, and
    predicts the error that remains. So it corrects the shift only as far as labels have supported
    doing so. `fuser` narrows the interval, once it has decided how much of the shift to apply.
    """

    forest: Forest | None
    calibration: ForestCalibration
    training_range: TrainingRange

    def cells(self, tile: CellFeatures) -> ForestOutput:
        """Predicts each cell of a tile. Photos do not move the tile's `measured` cells."""
        familiarity, (shift, gain) = self._familiarity(tile), np.zeros((2, len(tile.cells)), "f4")
        quantiles = self._quantiles(without_photos(tile.features), familiarity, tile.nearest_km)
        if (near := (tile.photos.precision > 0) & ~tile.measured).any():
            gap, around = (
                tile.photos.residual - median_offsets(tile, quantiles),
                aged(tile, quantiles),
            )
            photo = photo_columns(gap[near], tile.photos.precision[near], around[near])
            features = np.hstack([tile.features[near], photo.astype(np.float16)])
            refined = self._quantiles(features, familiarity[near], tile.nearest_km[near])
            weight = np.minimum(photo[:, [GAIN]] / FULL_GAIN, 1)
            quantiles[near] += weight * (refined - quantiles[near])[:, [MEDIAN]]
            shift[near], gain[near] = photo[:, SHIFT], photo[:, GAIN]
            # Photos that are far from the map leave it no surer than it was.
            variance = 1 / (tile.photos.precision[near] * (1 - gain[near]))
            gain[near] *= CLAIMED_GAIN / surprise(gap[near], variance) ** 2
        return ForestOutput(quantiles, shift, gain, familiarity * self.training_range.generalises)

    def labels(self, samples: Samples) -> tuple[Array, Array]:
        """Returns each labelled row's features, with the photo columns, and its target.

        The target is the residual that is left after the photos' shift.
        """
        features = without_photos(samples.features)
        residual = to_log(samples.truth) - to_log(samples.prior)
        if not samples.photos.precision.any():
            return features, residual
        quantiles = self.out_of_bag(samples)
        gap, around = (
            samples.photos.residual - quantiles[:, MEDIAN],
            quantiles - quantiles[:, [MEDIAN]],
        )
        features[:, SHIFT:] = photo = photo_columns(gap, samples.photos.precision, around)
        return features, residual - photo[:, SHIFT]

    def out_of_bag(self, samples: Samples) -> Array:
        """Returns each row's quantiles without photos, from the trees that lack its station."""
        quantiles = _default_quantiles(samples.nearest_km)
        if self.forest:
            classes = residuals.class_of(to_log(samples.truth) - to_log(samples.prior))
            rows = Rows(without_photos(samples.features), classes, samples.stations)
            shares = self.forest.predict_out_of_bag(rows)
            if (known := np.isfinite(shares[:, 0])).any():
                quantiles[known] = self.calibrated(shares[known], samples.nearest_km[known])
        return quantiles

    def calibrated(self, shares: Array, nearest_km: Array) -> Array:
        """Converts the forest's class probabilities, [row, class], to calibrated quantiles."""
        quantiles = residuals.quantiles(shares, self.calibration.levels_for(LEVELS))
        median = quantiles[:, [MEDIAN]]
        # A few sites cannot show how much sites differ, so blend in the default interval.
        share = 1 - (2 / max(self.training_range.stations, 2)) ** 3
        around = share * (quantiles - median) + (1 - share) * _default_quantiles(nearest_km)
        return np.asarray(around + (1 - self._shrinkage) * median)

    def calibrate(self, shares: Array, targets: Array, biases: Array, stations: Array) -> None:
        """Updates the calibration with out-of-bag class probabilities and the true targets.

        The median is scored without the stations' biases, as those belong to their own sites.
        """
        medians = residuals.quantiles(shares, LEVELS)[:, MEDIAN]
        self.calibration.add(residuals.ranks(shares, targets + self._shrinkage * medians), stations)
        self.calibration.add_errors(medians, targets - biases)

    @property
    def _shrinkage(self) -> float:
        """The share, from 0 to 1, of the forest's median correction that is not applied."""
        return 1 - self.calibration.median_weight * self.training_range.generalises

    def _quantiles(self, features: Array, familiarity: Array, nearest_km: Array) -> Array:
        """Returns the residual's quantiles from the forest, or the default ones without a forest.

        As a row's `familiarity` falls from 1 to 0, the forest's quantiles give way to widened
        default ones.
        """
        quantiles = _default_quantiles(nearest_km)
        if self.forest:
            quantiles *= UNFAMILIAR
            learned = self.calibrated(self.forest.predict(features), nearest_km)
            quantiles += familiarity[:, None] * (learned - quantiles)
        return quantiles

    def _familiarity(self, tile: CellFeatures) -> Array:
        """Returns how well the forest's training rows cover each cell, from 0 to 1.

        It is 1 within the training range. It falls to 0 at about twice the highest prior, or twice
        the greatest distance to a station, that the forest was trained on.
        """
        dirtier = to_log(tile.prior) - float(to_log(self.training_range.prior))
        farther = np.log((tile.nearest_km + 1) / (self.training_range.km + 1))
        return np.asarray(np.clip(1 - np.maximum(dirtier, farther) / math.log(2), 0, 1))


def median_offsets(tile: CellFeatures, quantiles: Array) -> Array:
    """Returns how far each cell's median lies above its prior, before photos and events.

    The offset is set by a reference in the cell, or else by the forest. It fades as readings age.
    """
    own = to_log(tile.reading) - to_log(tile.prior)
    return np.asarray(tile.persistence * np.where(np.isnan(own), quantiles[:, MEDIAN], own))


def aged(tile: CellFeatures, quantiles: Array) -> Array:
    """Returns quantiles less their median, widened for the time since the last readings."""
    around = tile.persistence[:, None] * (quantiles - quantiles[:, [MEDIAN]])
    drift = scaled_quantiles(tile.drift, NORMAL_QUANTILES)
    widened: Array = np.sqrt(around * around + drift * drift)
    widened[:, :MEDIAN] *= -1
    return widened


def _default_quantiles(nearest_km: Array) -> Array:
    """Returns fixed quantiles of the log residual, [row, level], wider further from a station.

    They are used alone while there is no forest, and are otherwise blended with the forest's.
    """
    return scaled_quantiles(
        (1 + nearest_km / WIDENING_KM) ** WIDENING_POWER, SIDE_BY_SIDE * LOGISTIC
    )
