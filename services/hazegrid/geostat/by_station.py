"""A table with a row for each station, which grows as stations are added."""

from typing import Self

import numpy as np
from pydantic import BaseModel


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
