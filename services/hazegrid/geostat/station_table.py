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
        columns = {name: rows.astype(np.float32) for name, rows in vars(self).items()}
        for name, rows in columns.items():
            if len(rows) < count:
                added = fields[name].default.repeat(count - len(rows), axis=0)
                columns[name] = np.concatenate([rows, added], dtype=np.float32)
        return self.model_copy(update=columns)

    def reset(self, stations: Array, *names: str) -> None:
        """Sets the named fields, or else all fields, to their defaults for a mask of stations."""
        for name in names or type(self).model_fields:
            getattr(self, name)[stations] = type(self).model_fields[name].default

    def has_moved(self, km: Array) -> Array:
        """Returns a mask of the stations whose position in `km` differs from the stored one.

        A move of up to `SAME_SITE_KM` does not count.
        """
        east, north = (km - self.km).T
        return np.asarray(east * east + north * north > SAME_SITE_KM**2)
