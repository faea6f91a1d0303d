"""A table of examined photos, held in columns because each new one is compared with thousands."""

from collections.abc import Iterable
from typing import Any, Self
from zlib import crc32

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed

LEARNED_FEATURES = 64
NO_EXTRACTOR = 0


class PhotoTable(BaseModel):
    """Examined photos, one row for each, oldest first. `+` joins two tables.

    A view is a scene that is photographed again and again from about the same spot.
    """

    hour: Packed = np.zeros(0, int)
    day: Packed = np.zeros(0, int)  # the date's ordinal, in the region's time zone
    device: Packed = np.zeros(0, np.uint64)  # see `device_number`
    view: Packed = np.zeros(0, int)  # the same number for all photos of one view
    km: Packed = np.zeros((0, 2))  # [photo, east and north]
    descriptor: Packed = np.zeros((0, 0), np.int8)  # [photo, element]: `Examination.view`
    features: Packed = np.zeros((0, 0), np.float32)  # [photo, feature]
    sun_degrees: Packed = np.zeros(0)  # the sun's height above the horizon
    humidity: Packed = np.zeros(0)  # relative, in per cent; NaN if unknown
    log_pm25: Packed = np.zeros(0)  # at the photo's place, from stations alone; NaN if unknown
    labelled: Packed = np.zeros(0, bool)  # `log_pm25` is a nearby station's own reading
    learned: Packed = np.zeros((0, LEARNED_FEATURES), np.float16)  # a network's features, or zeros
    extractor: Packed = np.zeros(0, np.uint32)  # which network gave them; see `extractor_number`

    def model_post_init(self, context: Any) -> None:
        """Fills in the last two columns for photos that no network has examined."""
        if len(self.extractor) != len(self):
            self.learned = np.zeros((len(self), LEARNED_FEATURES), np.float16)
            self.extractor = np.full(len(self), NO_EXTRACTOR, np.uint32)

    @classmethod
    def one(cls, **values: Any) -> Self:
        """Makes a table of a single photo, from a value for each column."""
        return cls(**{name: np.array([value]) for name, value in values.items()})

    def __len__(self) -> int:
        return len(self.hour)

    def __add__(self, more: Self) -> Self:
        if not len(self):
            return more
        return type(self)(**{n: np.concatenate([own, getattr(more, n)]) for n, own in self})

    def only(self, rows: Array) -> Self:
        """Returns the photos that a mask or an array of row numbers selects."""
        return type(self)(**{name: column[rows] for name, column in self})

    def examined_by(self, extractor: int) -> Array:
        """Returns a mask of the photos that have this extractor's features. All have the others."""
        return np.asarray((self.extractor == extractor) | (extractor == NO_EXTRACTOR))

    def sent_by(self, codes: Iterable[str]) -> Array:
        """Returns a mask of the photos that came from any of the devices with these codes."""
        return np.isin(self.device, np.array([*map(device_number, codes)], np.uint64))


def device_number(code: str) -> np.uint64:
    """Converts a device's code of 16 hexadecimal digits to the integer that the table stores."""
    return np.uint64(int(code, 16))


def extractor_number(version: str) -> np.uint32:
    """Converts a network's version to the integer that the table stores."""
    return np.uint32(crc32(version.encode()) | 1)  # never `NO_EXTRACTOR`
