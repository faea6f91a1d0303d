"""The archive's form of one hour: its stations' means, weather and traffic.

A repair computes the hour's map again from these, without contributors' photos and reports.
"""

from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS

Values = tuple[float | None, ...]
InUse = dict[int, float]  # by station number: the calibrated PM2.5 of each reading that is used


class MeanOrigin(IntEnum):
    """Whether an archived mean came live, came from a backfill or a repair, or was withdrawn."""

    LIVE = 0
    LOADED = 1
    WITHDRAWN = 2


class ArchivedMean(NamedTuple):
    """One station's means for one hour. All but `origin` are as in `HourMeans`."""

    values: Values
    complete: bool
    flag: int
    origin: MeanOrigin


class MeansTable(BaseModel):
    """An hour's means, packed into arrays that have a row for each station."""

    stations: Packed = np.zeros(0)  # their numbers
    values: Packed = np.zeros(0)  # [station, one of `READING_COLUMNS`]
    attributes: Packed = np.zeros(0)  # [station, 3]: complete, flag and origin

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        count, arrays = self.stations.size, (self.stations, self.values, self.attributes)
        shapes = [(count,), (count, len(READING_COLUMNS)), (count, len(ArchivedMean._fields) - 1)]
        if [each.shape for each in arrays] != (shapes if count else [(0,)] * 3):
            raise ValueError("its columns differ in length")
        if count and [each.dtype.kind for each in arrays] != ["u", "f", "u"]:
            raise ValueError("a column has the wrong type")
        if count and (self.attributes.max(axis=0) > (True, len(FLAGS), max(MeanOrigin))).any():
            raise ValueError("a flag or an origin is unknown")
        return self

    @property
    def origins(self) -> Array:
        return self.attributes.reshape(-1, 3)[:, 2]

    def rows(self, stations: Collection[int] | None = None) -> dict[int, ArchivedMean]:
        """Returns the means of these stations, or by default of all, by station number."""
        columns = as_lists(stations, self.stations, self.values, self.attributes)
        return {
            number: ArchivedMean(nan_to_none(values), bool(complete), flag, MeanOrigin(origin))
            for number, values, (complete, flag, origin) in zip(*columns, strict=True)
        }


class ArchivedHour(BaseModel):
    """The readings, weather and traffic of one archived hour.

    The archive caches the objects that it returns, so change a copy and never the object itself.
    """

    revision: int = 0  # the last one that was published of the hour's map, or 0
    means: MeansTable = MeansTable()
    in_use: InUse = {}
    weather: dict[str, Values] = {}  # by site
    roads: Packed = np.zeros(0)  # the cells that have traffic data
    congestion: Packed = np.zeros(0)  # in each of those cells, from 0 to 1

    @model_validator(mode="after")
    def _check_roads(self) -> Self:
        if self.roads.ndim != 1 or self.roads.shape != self.congestion.shape:
            raise ValueError("its roads and their congestion differ in length")
        return self

    @property
    def has_readings(self) -> bool:
        """Whether the hour has any reading that has not been withdrawn."""
        return bool((self.means.origins != MeanOrigin.WITHDRAWN).any())

    @property
    def traffic(self) -> dict[int, float]:
        """The congestion by cell."""
        return dict(zip(self.roads.tolist(), self.congestion.tolist(), strict=True))

    def with_means(self, changed: Mapping[int, ArchivedMean]) -> Self:
        """Returns a copy in which these stations' means are added or replaced."""
        stations = sorted(rows := {**self.means.rows(), **changed})
        table = MeansTable(
            stations=np.array(stations, np.uint16),
            values=np.array([rows[number].values for number in stations], float),
            attributes=np.array([rows[number][1:] for number in stations], np.uint8),
        )
        return self.model_copy(update={"means": table})


def as_lists(wanted: Collection[int] | None, stations: Array, *others: Array) -> list[Any]:
    """Returns the columns as lists, with the rows of the `wanted` stations, or by default all."""
    rows = slice(None) if wanted is None else np.isin(stations, [*wanted])
    return [column[rows].tolist() for column in (stations, *others)]


def nan_to_none(values: list[float]) -> Values:
    return tuple([value if value == value else None for value in values])
