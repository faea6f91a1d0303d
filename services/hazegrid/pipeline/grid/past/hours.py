"""The archive's form of one hour: its stations' means, weather and traffic.

A repair computes the hour's map again from these, without contributors' photos and reports.
"""

from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Array, Packed, to_log
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS
from hazegrid.pipeline.grid.records.measurements import Values, nan_to_none
from hazegrid.pipeline.grid.records.readings import HourMeans
from hazegrid.pipeline.grid.state import GridState

MIN_CHANGE = 0.05  # on the log scale; calibrated values that differ by less count as unchanged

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
        columns = _as_lists(stations, self.stations, self.values, self.attributes)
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

    def with_live_means(self, means: HourMeans | None) -> Self:
        """Returns a copy in which the live state's means of this hour are added or replaced."""
        if self.means.stations.size or not means:
            return self.with_means(mean_rows(means, MeanOrigin.LIVE))
        origins = np.full_like(means.flags, MeanOrigin.LIVE)
        table = MeansTable(
            stations=means.stations.astype(np.uint16),
            values=means.values,
            attributes=np.column_stack([means.complete, means.flags, origins]),
        )
        return self.model_copy(update={"means": table})

    def with_weather_and_traffic(self, state: GridState, hour: int) -> Self:
        """Returns a copy that also has the weather and traffic which `state` holds for `hour`."""
        traffic = self.traffic | state.traffic.means(hour)
        update = {
            "weather": self.weather | state.weather.means(hour),
            "roads": np.array([*traffic], np.int32),
            "congestion": np.array([*traffic.values()], np.float32),
        }
        return self.model_copy(update=update)

    def with_qc(self, means: HourMeans | None) -> Self:
        """Returns a copy with the flags and calibrated values that quality control gave `means`."""
        rows, checked = self.means.rows(), mean_rows(means, MeanOrigin.LIVE)
        flagged = self.with_means({n: rows[n]._replace(flag=m.flag) for n, m in checked.items()})
        return flagged.model_copy(update={"in_use": values_in_use(means)})

    def restore_into(self, state: GridState, hour: int) -> None:
        """Puts this hour's records into `state` as `hour`, without the withdrawn readings."""
        rows = {n: m for n, m in self.means.rows().items() if m.origin != MeanOrigin.WITHDRAWN}
        values = {number: mean.values for number, mean in rows.items()}
        state.readings.log.restore(hour, len(READING_COLUMNS), values)
        state.readings.average(hour)
        if means := state.readings.means.get(hour):
            means.complete = np.array([rows[n].complete for n in means.stations.tolist()])
        state.weather.restore(hour, self.weather)
        state.traffic.hours[hour] = {cell: {0: value} for cell, value in self.traffic.items()}
        state.traffic.counts[hour] = len(self.roads)


def mean_rows(
    means: HourMeans | None, origin: MeanOrigin, stations: Collection[int] | None = None
) -> dict[int, ArchivedMean]:
    """Converts the live state's means to the archive's form, as `MeansTable.rows` gives it."""
    if not means:
        return {}
    columns = _as_lists(stations, means.stations, means.values, means.complete, means.flags)
    return {
        number: ArchivedMean(nan_to_none(values), complete, flag, origin)
        for number, values, complete, flag in zip(*columns, strict=True)
    }


def _as_lists(wanted: Collection[int] | None, stations: Array, *others: Array) -> list[Any]:
    rows = slice(None) if wanted is None else np.isin(stations, [*wanted])
    return [column[rows].tolist() for column in (stations, *others)]


def values_in_use(means: HourMeans | None) -> InUse:
    """Returns the calibrated PM2.5 of each reading that the map uses, to 0.1 µg/m³."""
    if not means:
        return {}
    known = np.isfinite(pm25 := means.used.astype(float).round(1))
    return dict(zip(means.stations[known].tolist(), pm25[known].tolist(), strict=True))


def are_alike(before: InUse, after: InUse) -> bool:
    """Returns whether both use the same stations, with values that differ by under `MIN_CHANGE`."""
    if before.keys() != after.keys():
        return False
    gaps = to_log([*before.values()]) - to_log([after[number] for number in before])
    return bool((abs(gaps) < MIN_CHANGE).all())
