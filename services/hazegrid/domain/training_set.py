"""The stored rows that the learner hands to a rebuild."""

from typing import Self

from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.sealed import seal, unseal

FORMAT = 1


class TrainingSet(BaseModel):
    features: Packed
    classes: Packed
    class_count: int
    stations: Packed
    unlabelled: Packed

    def sealed(self) -> bytes:
        return seal("samples", FORMAT, self.model_dump_json().encode())

    @classmethod
    def unsealed(cls, sealed: bytes) -> Self:
        return cls.model_validate_json(unseal("samples", FORMAT, sealed))
