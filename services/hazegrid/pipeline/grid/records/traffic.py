"""Road congestion by hour and cell, from traffic records and from the crowd's reports of jams."""

import zlib
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Traffic

CONGESTION = {"green": 0.0, "yellow": 0.5, "red": 1.0}
BASE_LOAD = 0.25  # what any road emits, on the scale of congestion
CARRIED_HOURS = 1  # a cell with no record in an hour keeps its congestion for this long
MAX_PER_HOUR = 20_000
AROUND = np.array([(east, north) for east in (-1, 0, 1) for north in (-1, 0, 1)])
AROUND_WEIGHTS = 0.5 ** np.abs(AROUND).sum(axis=1)


class CongestionMap(NamedTuple):
    """One hour's congestion in every cell, from 0 to 1. A cell with no data has 0."""

    cells: Cells
    congestion: Array | None  # [row, column], inside a border one cell wide; None with no data

    def around(self, km: Array) -> Array:
        """Returns a weighted sum of the congestion in the 3 × 3 cells around each place.

        The result is NaN if the hour has no traffic data.
        """
        if self.congestion is None:
            return np.full(len(km), np.nan)
        index = (km // self.cells.cell_km).astype(int)[:, None] + AROUND + 1
        columns, rows = index.clip(0, [self.cells.columns + 1, self.cells.rows + 1]).T
        return np.asarray(AROUND_WEIGHTS @ self.congestion[rows, columns])


class TrafficLog(BaseModel):
    """The traffic records of recent hours. A record replaces one of the same time and position."""

    # Congestion by hour, then by cell, then by a hash of the record's time and position.
    hours: dict[int, dict[int, dict[int, float]]] = {}
    counts: dict[int, int] = {}  # of records, by hour

    def add(self, hour: int, traffic: Traffic, cells: Cells) -> bool:
        """Logs a traffic record, and returns whether it changed anything.

        Raises `Refused` if the hour is full.
        """
        cell = cells.at(traffic.lat, traffic.lon)
        assert cell is not None
        key = zlib.crc32(f"{traffic.time.timestamp()} {traffic.lat} {traffic.lon}".encode())
        if (before := self.hours.get(hour, {}).get(cell, {}).get(key)) is None:
            if self.counts.get(hour, 0) >= MAX_PER_HOUR:
                raise Refused("limit", f"an hour holds at most {MAX_PER_HOUR:,} traffic records")
            self.counts[hour] = self.counts.get(hour, 0) + 1
        self.hours.setdefault(hour, {}).setdefault(cell, {})[key] = CONGESTION[traffic.status]
        return before != CONGESTION[traffic.status]

    def means(self, hour: int) -> dict[int, float]:
        """Returns the mean congestion of each cell that has records in an hour."""
        return {cell: fmean(each.values()) for cell, each in self.hours.get(hour, {}).items()}

    def roads(self, hour: int, cells: Cells, jams: list[tuple[int, float]]) -> CongestionMap:
        """Returns an hour's congestion. Each of `jams` is a cell and the confidence of a jam in it.

        That confidence becomes the cell's congestion, unless the records give a higher one.
        """
        known: dict[int, float] = {}
        for recent in range(hour - CARRIED_HOURS, hour + 1):
            known |= self.means(recent)
        for cell, confidence in jams:
            known[cell] = max(known.get(cell, 0.0), confidence)
        if not known:
            return CongestionMap(cells, None)
        congestion = np.zeros((cells.rows + 2, cells.columns + 2), np.float32)
        rows, columns = np.divmod(list(known), cells.columns)
        congestion[rows + 1, columns + 1] = list(known.values())
        return CongestionMap(cells, congestion)

    def amounts(self, hours: range, cells: Cells) -> list[Array]:
        """Returns a list of one land-use layer: each cell's mean traffic load over `hours`.

        The list is empty if those hours have no traffic records.
        """
        loads = np.zeros(cells.count)
        for hour in hours:
            for cell, congestion in self.means(hour).items():
                loads[cell] += (BASE_LOAD + congestion) / len(hours)
        return [loads] if loads.any() else []

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: cells for kept, cells in self.hours.items() if kept >= hour}
        self.counts = {kept: self.counts[kept] for kept in self.hours}
