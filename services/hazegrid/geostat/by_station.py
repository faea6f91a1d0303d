"""A table with a row for each station, which grows as stations are added."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array

SAME_SITE_KM = 0.2


class ByStation(BaseModel):
    """Each field is an array by station number. Its default is the row of a new station."""

    def grown(self, count: int) -> Self:
        """A copy that can be written to, with new rows up to `count`."""
        fields = type(self).model_fields
        columns = {
            name: np.concatenate([held, fields[name].default.repeat(count - len(held), axis=0)])
            for name, held in self
        }
        return self.model_copy(update={n: each.astype(np.float32) for n, each in columns.items()})

    def start_afresh(self, stations: Array, *names: str) -> None:
        """Gives the stations of this mask a new one's values: in these fields, or else in all."""
        for name in names or type(self).model_fields:
            getattr(self, name)[stations] = type(self).model_fields[name].default


def has_moved(before: Array, km: Array) -> Array:
    """What was learned of a station at one site does not hold at another."""
    return np.asarray(np.linalg.norm(km - before, axis=1) > SAME_SITE_KM)
