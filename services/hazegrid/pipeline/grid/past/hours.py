"""One hour as the archive keeps it: enough to estimate it again, and nothing from a phone."""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

from hazegrid.domain.arrays import Packed, to_log
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS
from hazegrid.pipeline.grid.records.ledger import Entry, Values, mean_values
from hazegrid.pipeline.grid.records.readings import HourMeans
from hazegrid.pipeline.grid.state import GridState

ALIKE = 0.05  # on the log scale; a smaller change to a corrected value is not worth a revision

InUse = dict[int, float]  # by station: PM2.5 as the map takes it, corrected and not flagged


class Origin(IntEnum):
    LIVE = 0
    LOADED = 1
    WITHDRAWN = 2


class Mean(NamedTuple):
    values: Values
    complete: bool
    flag: int
    origin: Origin


class Means(BaseModel):
    """Stations' means, in columns."""

    stations: Packed = np.zeros(0)
    values: Packed = np.zeros(0)
    marks: Packed = np.zeros(0)  # [station, the rest of a `Mean`]

    @model_validator(mode="after")
    def _columns_line_up(self) -> Self:
        count, stations, values, marks = self.stations.size, self.stations, self.values, self.marks
        shapes = [(count,), (count, len(READING_COLUMNS)), (count, len(Mean._fields) - 1)]
        if [each.shape for each in (stations, values, marks)] != (shapes if count else [(0,)] * 3):
            raise ValueError("its columns differ in length")
        if count and [each.dtype.kind for each in (stations, values, marks)] != ["u", "f", "u"]:
            raise ValueError("a column has the wrong type")
        if count and (marks.max(axis=0) > (True, len(FLAGS), max(Origin))).any():
            raise ValueError("a flag or an origin is unknown")
        return self

    @classmethod
    def of(cls, rows: Mapping[int, Mean]) -> Self:
        stations = sorted(rows)
        return cls(
            stations=np.array(stations, np.uint16),
            values=np.array([rows[number].values for number in stations], float),
            marks=np.array([rows[number][1:] for number in stations], np.uint8),
        )

    def rows(self) -> dict[int, Mean]:
        columns = zip(
            self.stations.tolist(), self.values.tolist(), self.marks.tolist(), strict=True
        )
        return {
            number: Mean(_known(values), bool(complete), flag, Origin(origin))
            for number, values, (complete, flag, origin) in columns
        }


class PastHour(BaseModel):
    """Replace it with a changed copy: the archive shares those that it hands out."""

    revision: int = 0  # the last that was issued
    means: Means = Means()
    in_use: InUse = {}
    weather: dict[str, Values] = {}  # by site
    roads: Packed = np.zeros(0)  # their cells
    congestion: Packed = np.zeros(0)

    @model_validator(mode="after")
    def _roads_line_up(self) -> Self:
        if self.roads.ndim != 1 or self.roads.shape != self.congestion.shape:
            raise ValueError("its roads and their congestion differ in length")
        return self

    @property
    def has_readings(self) -> bool:
        return any(mean.origin != Origin.WITHDRAWN for mean in self.means.rows().values())

    @property
    def traffic(self) -> dict[int, float]:
        return dict(zip(self.roads.tolist(), self.congestion.tolist(), strict=True))

    def with_means(self, rows: Mapping[int, Mean]) -> Self:
        return self.model_copy(update={"means": Means.of({**self.means.rows(), **rows})})

    def with_surroundings(self, state: GridState, hour: int) -> Self:
        """The state's weather and traffic, over its own."""
        sites = state.weather.ledger.hours.get(hour, {})
        weather = {site: _known(mean_values(entries)) for site, entries in sites.items()}
        cells = state.traffic.hours.get(hour, {})
        traffic = self.traffic | {cell: fmean(each.values()) for cell, each in cells.items()}
        update = {
            "weather": self.weather | weather,
            "roads": np.array([*traffic], np.int32),
            "congestion": np.array([*traffic.values()], np.float32),
        }
        return self.model_copy(update=update)

    def with_screening(self, means: HourMeans | None) -> Self:
        rows, screened = self.means.rows(), rows_of(means, Origin.LIVE)
        flagged = self.with_means({n: rows[n]._replace(flag=m.flag) for n, m in screened.items()})
        return flagged.model_copy(update={"in_use": in_use_of(means)})

    def play_into(self, state: GridState, hour: int) -> None:
        rows = {n: m for n, m in self.means.rows().items() if m.origin != Origin.WITHDRAWN}
        state.readings.ledger.hours[hour] = {str(n): _alone(m.values) for n, m in rows.items()}
        state.readings.average(hour)
        if means := state.readings.means.get(hour):
            means.complete = np.array([rows[n].complete for n in means.stations.tolist()])
        state.weather.ledger.hours[hour] = {s: _alone(v) for s, v in self.weather.items()}
        state.traffic.hours[hour] = {cell: {0: value} for cell, value in self.traffic.items()}
        state.traffic.counts[hour] = len(self.roads)


def rows_of(means: HourMeans | None, origin: Origin) -> dict[int, Mean]:
    if not means:
        return {}
    columns = (each.tolist() for each in (means.values, means.complete, means.flags))
    return {
        number: Mean(_known(values), complete, flag, origin)
        for number, values, complete, flag in zip(means.stations.tolist(), *columns, strict=True)
    }


def in_use_of(means: HourMeans | None) -> InUse:
    pairs = zip(means.stations.tolist(), means.used.tolist(), strict=True) if means else ()
    return {number: round(pm25, 1) for number, pm25 in pairs if not math.isnan(pm25)}


def are_alike(before: InUse, after: InUse) -> bool:
    if before.keys() != after.keys():
        return False
    gaps = to_log([*before.values()]) - to_log([after[number] for number in before])
    return bool((abs(gaps) < ALIKE).all())


def _known(values: Sequence[float]) -> Values:
    return tuple(None if math.isnan(value) else value for value in values)


def _alone(values: Values) -> dict[int, Entry]:
    return {0: Entry(values=values, issued=0, seen=[])}
