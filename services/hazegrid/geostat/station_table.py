"""The base class of the tables in which calibration and screening remember each station."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed

SAME_SITE_KM = 0.2


class StationTable(BaseModel):
    """A table whose fields are float32 arrays, each with a row for every station number.

    A field's default is a single row, and gives the values of a new station.
    """

    km: Packed = np.full((1, 2), np.nan)  # where the station last stood

    def grown(self, count: int) -> Self:
        """Returns a writable copy, with default rows added until there are `count` stations."""
        fields = type(self).model_fields
        columns = {
            name: np.concatenate([rows, fields[name].default.repeat(count - len(rows), axis=0)])
            for name, rows in self
        }
        return self.model_copy(update={n: each.astype(np.float32) for n, each in columns.items()})

    def reset(self, stations: Array, *names: str) -> None:
        """Sets the named fields, or else all fields, to their defaults for a mask of stations."""
        for name in names or type(self).model_fields:
            getattr(self, name)[stations] = type(self).model_fields[name].default

    def has_moved(self, km: Array) -> Array:
        """Returns a mask of the stations whose position in `km` differs from the stored one.

        A move of up to `SAME_SITE_KM` does not count.
        """
        return np.asarray(np.linalg.norm(km - self.km, axis=1) > SAME_SITE_KM)
