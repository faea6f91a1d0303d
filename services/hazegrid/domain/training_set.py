"""The stored rows that the learner hands to a rebuild."""

from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.storage import Format


class TrainingSet(BaseModel):
    features: Packed
    classes: Packed
    class_count: int
    stations: Packed
    unlabelled: Packed


SAMPLES = Format("samples", TrainingSet)
