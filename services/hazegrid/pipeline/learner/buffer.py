"""The recent training rows, which are kept for the next rebuild of the forest."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.retention import TRAINING_RETENTION_HOURS
from hazegrid.domain.training_set import TrainingSet
from hazegrid.forest import Rows
from hazegrid.messages.learner import Samples
from hazegrid.photo.shift import SHIFT, without_photos
from hazegrid.pipeline.learner.residuals import CLASSES, class_of

MAX_ROWS, MAX_ROWS_PER_HOUR = 50_000, 160  # so a full buffer spans at least 13 days
BIAS_MEMORY_ROWS = 1000  # a station's bias mostly reflects this many of its latest labels
BIAS_PRIOR_ROWS = 24  # imaginary labels with no residual, which shrink a new station's bias


class LabelledRows(BaseModel):
    """Rows of features, each with the class of its station's residual."""

    features: Packed  # [row, feature], ending with the two photo columns
    classes: Packed  # of the residual that is left after the photos' shift
    classes_without_photos: Packed  # these replace `classes` if the photos are erased
    stations: Packed  # the number of each row's station

    @property
    def rows(self) -> Rows:
        """The rows as the forest takes them, with a group for each station."""
        return Rows(self.features, self.classes, groups=self.stations)

    def only(self, rows: Array) -> Self:
        """Returns the rows that a mask or an array of row numbers selects."""
        return type(self)(**{name: array[rows] for name, array in self})


class HourRows(BaseModel):
    """The training rows of one hour."""

    labelled: LabelledRows
    residuals: Packed  # of the labelled rows, so that their classes can be recomputed
    bias_keys: Packed  # each labelled row's key in `TrainingBuffer.biases`
    unlabelled: Packed  # [row, feature], for a few random cells
    seen_stations: Packed  # all that have ever had a label for this hour, so none is learned twice
    max_prior: float  # in µg/m³
    max_km: float  # from a row's station to the nearest other one


class TrainingBuffer(BaseModel):
    """The training rows of recent hours, and each station's bias: its mean residual."""

    hours: dict[int, HourRows] = {}
    # An exponentially weighted sum of residuals, and their weighted count. See `_bias_keys`.
    biases: dict[int, tuple[float, float]] = {}

    @property
    def row_count(self) -> int:
        """The number of labelled rows."""
        return sum(len(each.residuals) for each in self.hours.values())

    def add(
        self, samples: Samples, features: Array, residuals: Array, biases: Array
    ) -> tuple[LabelledRows, Array]:
        """Stores an hour's rows, or a random sample of them, in place of any earlier ones.

        Returns all the rows, and a mask of those whose station had no label for that hour before.
        """
        before = self.hours.get(samples.hour)
        seen = before.seen_stations if before else samples.stations[:0]
        new = ~np.isin(samples.stations, seen)
        keys, random = _bias_keys(samples), np.random.default_rng(samples.hour)
        if not samples.past:
            self._learn_biases(keys[new], residuals[new])
        labelled = _label(features, samples.stations, residuals, biases, random)
        kept = random.permutation(len(new))[:MAX_ROWS_PER_HOUR]
        self.hours[samples.hour] = HourRows(
            labelled=labelled.only(kept),
            residuals=residuals[kept].astype(np.float32),
            bias_keys=keys[kept].astype(np.uint32),
            unlabelled=without_photos(samples.unlabelled),
            seen_stations=np.union1d(seen, samples.stations),
            max_prior=float(samples.prior.max(initial=0)),
            max_km=float(samples.nearest_km.max(initial=0)),
        )
        return labelled, new

    def biases_of(self, samples: Samples) -> Array:
        """Returns the bias of each row's station, on the log scale."""
        return self._biases(_bias_keys(samples))

    def relabel(self) -> None:
        """Recomputes the stations' biases, and every row's class, from the rows now in the buffer.

        Call this after replacing rows. The old rows affected the biases, and so the classes of all
        later hours.
        """
        self.biases = {}
        for hour, each in sorted(self.hours.items()):
            rows, biases = each.labelled, self._biases(each.bias_keys)
            random = np.random.default_rng(hour)
            each.labelled = _label(rows.features, rows.stations, each.residuals, biases, random)
            self._learn_biases(each.bias_keys, each.residuals)

    def _biases(self, keys: Array) -> Array:
        sums = (self.biases.get(key, (0.0, 0.0)) for key in keys.tolist())
        return np.array([total / (count + BIAS_PRIOR_ROWS) for total, count in sums])

    def _learn_biases(self, keys: Array, residuals: Array) -> None:
        decay = 1 - 1 / BIAS_MEMORY_ROWS
        for key, residual in zip(keys.tolist(), residuals.tolist(), strict=True):
            total, count = self.biases.get(key, (0.0, 0.0))
            self.biases[key] = (total * decay + residual, count * decay + 1)

    def forget_photos(self, hours: Sequence[int]) -> None:
        """Makes these hours' rows what they would have been without any photos."""
        for each in (self.hours[hour] for hour in hours if hour in self.hours):
            rows = each.labelled
            each.residuals = each.residuals + rows.features[:, SHIFT]
            rows.features = without_photos(rows.features[:, :SHIFT])
            rows.classes = rows.classes_without_photos

    def hours_with_photos(self, before: int) -> list[int]:
        """Returns the hours earlier than `before` in which a photo affected any labelled row."""
        old = (hour for hour in self.hours if hour < before)
        return [hour for hour in old if self.hours[hour].labelled.features[:, SHIFT:].any()]

    def forget_old(self) -> None:
        """Drops the oldest hours, until the buffer is within its limits on hours and on rows."""
        newest = sorted(self.hours, reverse=True)[:TRAINING_RETENTION_HOURS]
        fits = np.cumsum([len(self.hours[hour].residuals) for hour in newest]) <= MAX_ROWS
        self.hours = {hour: self.hours[hour] for hour in newest[: fits.sum()]}

    def latest(self, hours: int) -> LabelledRows:
        """Returns the labelled rows of the newest `hours` hours in the buffer, oldest first."""
        parts = [dict(self.hours[hour].labelled) for hour in sorted(self.hours)[-hours:]]
        return LabelledRows(**{name: np.concatenate([p[name] for p in parts]) for name in parts[0]})

    def training_set(self) -> TrainingSet:
        """Returns all the labelled and unlabelled rows, in the form that a rebuild reads."""
        rows = self.latest(len(self.hours))
        unlabelled = np.concatenate([self.hours[hour].unlabelled for hour in sorted(self.hours)])
        return TrainingSet(**dict(rows), class_count=CLASSES, unlabelled=unlabelled)


def _label(
    features: Array, stations: Array, residuals: Array, biases: Array, random: np.random.Generator
) -> LabelledRows:
    """Bins residuals into classes, after reversing the station's bias in a random half of rows.

    A station's bias is its mean residual. A forest can recognise a station by its distances to the
    others, and would give a roadside station's bias to every cell at such distances. Reversing
    hides the bias's sign, but its size still widens the predicted interval.
    """
    target = residuals - 2 * biases * random.integers(2, size=len(biases))
    classes, plain = class_of(target), class_of(target + features[:, SHIFT])
    return LabelledRows(
        features=features, classes=classes, classes_without_photos=plain, stations=stations
    )


def _bias_keys(samples: Samples) -> Array:
    """Returns each row's key in `TrainingBuffer.biases`.

    A station has two keys, because its bias differs in thinned rows, which are built with other
    stations hidden too.
    """
    return np.asarray(2 * samples.stations + samples.thinned)
