"""The training rows that `learner` stores for `rebuild` to train a new forest on."""

from typing import Self

from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Packed
from hazegrid.formats import Format

MAX_CLASSES = 256


class TrainingSet(BaseModel):
    """The rows for one rebuild of the forest.

    `features` is [row, feature]. `classes` and `stations` give each row's label and the station
    that it came from. `unlabelled` is [row, feature], for randomly chosen cells.
    """

    features: Packed
    classes: Packed
    class_count: int
    stations: Packed
    unlabelled: Packed

    @model_validator(mode="after")
    def _rows_line_up(self) -> Self:
        features, classes, unlabelled = self.features, self.classes, self.unlabelled
        arrays = (features, unlabelled, classes, self.stations)
        if [(a.ndim, a.dtype.kind in "iuf") for a in arrays] != [(2, True)] * 2 + [(1, True)] * 2:
            raise ValueError("an array has the wrong shape or type")
        if not (features.size and len(features) == len(classes) == len(self.stations)):
            raise ValueError("each row needs features, a class and a station")
        if unlabelled.shape[1] != features.shape[1]:
            raise ValueError("the unlabelled rows have other features")
        if not 0 <= classes.min() <= classes.max() < self.class_count <= MAX_CLASSES:
            raise ValueError("a class is out of range")
        return self


SAMPLES = Format("samples", TrainingSet)
