"""What is remembered of photos, in columns: every new one is set against thousands."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed


class Snaps(BaseModel):
    hour: Packed = np.zeros(0, int)
    day: Packed = np.zeros(0, int)  # in the region's zone
    device: Packed = np.zeros(0, np.uint64)
    view: Packed = np.zeros(0, int)
    km: Packed = np.zeros((0, 2))
    look: Packed = np.zeros((0, 0), np.int8)
    features: Packed = np.zeros((0, 0), np.float32)
    sun_degrees: Packed = np.zeros(0)
    humidity: Packed = np.zeros(0)  # NaN if unknown
    # The log concentration there, from stations alone; a label if one was within the radius.
    air: Packed = np.zeros(0)
    labelled: Packed = np.zeros(0, bool)

    @classmethod
    def one(cls, **values: Any) -> Self:
        return cls(**{name: np.array([value]) for name, value in values.items()})

    def __len__(self) -> int:
        return len(self.hour)

    def __add__(self, more: Self) -> Self:
        if not len(self):
            return more
        return type(self)(**{n: np.concatenate([own, getattr(more, n)]) for n, own in self})

    def only(self, kept: Array) -> Self:
        return type(self)(**{name: column[kept] for name, column in self})

    def by(self, codes: Iterable[str]) -> Array:
        """Which of them these devices sent."""
        return np.isin(self.device, np.array([*map(number_of, codes)], np.uint64))


def number_of(code: str) -> np.uint64:
    return np.uint64(int(code, 16))


def code_of(number: int) -> str:
    return f"{number:016x}"
