"""Traffic by hour and cell."""

import zlib
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Traffic

CONGESTION = {"green": 0.0, "yellow": 0.5, "red": 1.0}
OPEN_ROAD = 0.25  # what a green road gives off, beside its congestion
CARRIED_HOURS = 1
MOST_AN_HOUR = 20_000
AROUND = np.array([(east, north) for east in (-1, 0, 1) for north in (-1, 0, 1)])
NEARNESS = 0.5 ** np.abs(AROUND).sum(axis=1)


@dataclass(frozen=True)
class Roads:
    """One hour's congestion, from 0 to 1."""

    cells: Cells
    congestion: Array | None  # [row, column], inside a border; 0 where there is no road

    def around(self, km: Array) -> Array:
        """Summed over each place's cell and the eight beside it; NaN in an hour with no word."""
        if self.congestion is None:
            return np.full(len(km), np.nan)
        index = (km // self.cells.cell_km).astype(int)[:, None] + AROUND + 1
        columns, rows = index.clip(0, [self.cells.columns + 1, self.cells.rows + 1]).T
        return np.asarray(NEARNESS @ self.congestion[rows, columns])


class TrafficLog(BaseModel):
    # By hour and cell, then by a hash of the record's time and position. The latest stands.
    hours: dict[int, dict[int, dict[int, float]]] = {}
    counts: dict[int, int] = {}

    def add(self, hour: int, traffic: Traffic, cells: Cells) -> bool:
        """Returns whether it changed anything. Raises `Refused`."""
        cell = cells.at(traffic.lat, traffic.lon)
        assert cell is not None
        key = zlib.crc32(f"{traffic.time.timestamp()} {traffic.lat} {traffic.lon}".encode())
        before = self.hours.get(hour, {}).get(cell, {}).get(key)
        if before is None:
            if self.counts.get(hour, 0) >= MOST_AN_HOUR:
                raise Refused("limit", f"an hour holds at most {MOST_AN_HOUR:,} traffic records")
            self.counts[hour] = self.counts.get(hour, 0) + 1
        self.hours.setdefault(hour, {}).setdefault(cell, {})[key] = CONGESTION[traffic.status]
        return before != CONGESTION[traffic.status]

    def roads(self, hour: int, cells: Cells, jams: list[tuple[int, float]]) -> Roads:
        """A reported jam makes its cell as red as the event is sure."""
        known: dict[int, float] = {}
        for recent in range(hour - CARRIED_HOURS, hour + 1):
            known |= {c: fmean(each.values()) for c, each in self.hours.get(recent, {}).items()}
        for cell, confidence in jams:
            known[cell] = max(known.get(cell, 0.0), confidence)
        if not known:
            return Roads(cells, None)
        congestion = np.zeros((cells.rows + 2, cells.columns + 2), np.float32)
        rows, columns = np.divmod(list(known), cells.columns)
        congestion[rows + 1, columns + 1] = list(known.values())
        return Roads(cells, congestion)

    def amounts(self, hours: range, cells: Cells) -> list[Array]:
        """Each cell's mean load over these hours; none, with no word of any road."""
        loads = np.zeros(cells.count)
        for hour in hours:
            for cell, records in self.hours.get(hour, {}).items():
                loads[cell] += (OPEN_ROAD + fmean(records.values())) / len(hours)
        return [loads] if loads.any() else []

    def forget_before(self, hour: int) -> None:
        self.hours = {kept: cells for kept, cells in self.hours.items() if kept >= hour}
        self.counts = {kept: self.counts[kept] for kept in self.hours}
