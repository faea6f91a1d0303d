"""The recent training rows, kept for the next rebuild."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.training_set import TrainingSet
from hazegrid.forest import Rows
from hazegrid.messages.learner import Samples
from hazegrid.pipeline.learner.predictor import without_photos
from hazegrid.pipeline.learner.residuals import CLASSES, class_of

MOST_ROWS = 50_000
MOST_ROWS_AN_HOUR = 160  # so that a dense network still remembers a fortnight
MOST_HOURS = 60 * 24
BIAS_MEMORY_ROWS = 1000
BIAS_DOUBT_ROWS = 24


class Labelled(BaseModel):
    features: Packed
    classes: Packed
    plain_classes: Packed  # had there been no photos
    stations: Packed

    @classmethod
    def joined(cls, parts: Sequence["Labelled"]) -> "Labelled":
        return cls(**{n: np.concatenate([getattr(p, n) for p in parts]) for n in cls.model_fields})

    @property
    def rows(self) -> Rows:
        return Rows(self.features, self.classes, groups=self.stations)

    def only(self, kept: Array) -> Self:
        return type(self)(**{name: array[kept] for name, array in self})


class HourRows(BaseModel):
    """One hour's rows."""

    labelled: Labelled
    residuals: Packed  # of those rows
    keys: Packed  # to their biases
    unlabelled: Packed
    heard: Packed  # every station that has made a label for this hour
    top_prior: float
    top_km: float


class TrainingBuffer(BaseModel):
    pages: dict[int, HourRows] = {}
    # By station and by whether the row is thinned: a fading sum of residuals, and their count.
    biases: dict[int, tuple[float, float]] = {}

    @property
    def row_count(self) -> int:
        return sum(len(page.labelled.classes) for page in self.pages.values())

    def add(
        self, samples: Samples, features: Array, residuals: Array, biases: Array
    ) -> tuple[Labelled, Array]:
        """Replace an hour's page. Returns its rows, and which of them are labels not yet seen."""
        before = self.pages.get(samples.hour)
        heard = before.heard if before else samples.stations[:0]
        new = ~np.isin(samples.stations, heard)
        keys, random = _keys(samples), np.random.default_rng(samples.hour)
        hidden = _without_identity(residuals, biases, random)
        if not samples.past:
            self._learn_biases(keys[new], residuals[new])
        labelled = Labelled(
            features=features,
            classes=class_of(hidden),
            plain_classes=class_of(hidden + features[:, -2]),
            stations=samples.stations,
        )
        kept = random.permutation(len(new))[:MOST_ROWS_AN_HOUR]
        self.pages[samples.hour] = HourRows(
            labelled=labelled.only(kept),
            residuals=residuals[kept].astype(np.float32),
            keys=keys[kept].astype(np.uint16),
            unlabelled=without_photos(samples.unlabelled),
            heard=np.union1d(heard, samples.stations),
            top_prior=float(samples.prior.max(initial=0)),
            top_km=float(samples.nearest_km.max(initial=0)),
        )
        return labelled, new

    def biases_of(self, samples: Samples) -> Array:
        """The lasting part of each row's residual."""
        return self._biases(_keys(samples))

    def relabel(self) -> None:
        """Learn the biases afresh from the pages: replaced rows went into every later class."""
        self.biases = {}
        for hour, page in sorted(self.pages.items()):
            rows, random = page.labelled, np.random.default_rng(hour)
            hidden = _without_identity(page.residuals, self._biases(page.keys), random)
            self._learn_biases(page.keys, page.residuals)
            rows.classes = class_of(hidden)
            rows.plain_classes = class_of(hidden + rows.features[:, -2])

    def _biases(self, keys: Array) -> Array:
        sums = (self.biases.get(key, (0.0, 0.0)) for key in keys.tolist())
        return np.array([total / (count + BIAS_DOUBT_ROWS) for total, count in sums])

    def _learn_biases(self, keys: Array, residuals: Array) -> None:
        fade = 1 - 1 / BIAS_MEMORY_ROWS
        for key, residual in zip(keys.tolist(), residuals.tolist(), strict=True):
            total, count = self.biases.get(key, (0.0, 0.0))
            self.biases[key] = (total * fade + residual, count * fade + 1)

    def forget_photos(self, hours: Sequence[int]) -> None:
        for page in (self.pages[hour] for hour in hours if hour in self.pages):
            rows = page.labelled
            page.residuals = page.residuals + rows.features[:, -2]
            rows.features, rows.classes = without_photos(rows.features[:, :-2]), rows.plain_classes

    def forget_old(self) -> None:
        kept, rows = {}, 0
        for hour in sorted(self.pages, reverse=True)[:MOST_HOURS]:
            if (rows := rows + len(self.pages[hour].labelled.classes)) > MOST_ROWS:
                break
            kept[hour] = self.pages[hour]
        self.pages = kept

    def latest(self, hours: int) -> Labelled:
        return Labelled.joined([self.pages[hour].labelled for hour in sorted(self.pages)[-hours:]])

    def training_set(self) -> TrainingSet:
        rows = self.latest(len(self.pages))
        unlabelled = np.concatenate([self.pages[hour].unlabelled for hour in sorted(self.pages)])
        return TrainingSet(**dict(rows), class_count=CLASSES, unlabelled=unlabelled)


def _without_identity(residuals: Array, biases: Array, random: np.random.Generator) -> Array:
    """Residuals, with the sign of each station's lasting bias reversed in a random half.

    A forest tells stations apart by their distances, and would lend a roadside station's
    bias to every cell as far from a neighbour. This keeps the bias's size, which belongs in
    the interval, and hides its direction.
    """
    return np.asarray(residuals - 2 * biases * random.integers(2, size=len(biases)))


def _keys(samples: Samples) -> Array:
    return np.asarray(2 * samples.stations + samples.thinned)
