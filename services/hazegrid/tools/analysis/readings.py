"""Reads the stations' hourly means and the wind from `grid`'s checkpoint and archive."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.geostat.evidence import WEATHER_COLUMNS, WIND_EAST, WIND_NORTH, WIND_SPEED
from hazegrid.geostat.nanstats import mean_of_known
from hazegrid.pipeline.grid.checkpoint import CheckpointFiles
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.storage.readings.hours import MeanOrigin
from hazegrid.storage.store import Store

MIN_SHARE_OF_HOURS = 0.25  # of the fullest record, for a station to count as working


def open_timeline(store: Store, region: Region) -> Timeline:
    """Loads a region's records without taking it over, so a server may be running."""
    if not (saved := Checkpoint(store, "grid", region.name).state):
        raise UserError(f"{region.name} has no stored readings yet")
    state = CheckpointFiles(store).load(saved)
    return Timeline(store, state.live, state.past)


@dataclass(frozen=True)
class StationReadings:
    """A period's PM2.5 at each station that has any, as it was reported and before calibration."""

    ids: list[str]
    names: list[str]
    reference: Array
    degrees: Array  # [station, 2]: its latitude and longitude at the end of the period
    pm25: Array  # [hour, station], NaN where there is none
    flags: Array  # [hour, station]: as `domain.status.FLAGS` codes them

    @classmethod
    def read(cls, timeline: Timeline, hours: range) -> Self:
        stations = timeline.live.stations
        pm25 = np.full((len(hours), len(stations.entries)), np.nan, np.float32)
        flags = np.zeros(pm25.shape, np.uint8)
        for hour in timeline.hours(hours.start, hours.stop):
            table = timeline.means_table(hour)
            complete, flag, origin = table.attributes.reshape(-1, 3).T
            kept = (complete > 0) & (origin != MeanOrigin.WITHDRAWN)
            if kept.any():
                pm25[hour - hours.start, table.stations[kept]] = table.values[kept, 0]
                flags[hour - hours.start, table.stations[kept]] = flag[kept]
        counts = np.isfinite(pm25).sum(axis=0)
        found = sorted((name, n) for name, n in stations.numbers.items() if counts[n])
        numbers = [number for _, number in found]
        return cls(
            ids=[name for name, _ in found],
            names=[stations.entries[number].name for number in numbers],
            reference=stations.reference[numbers],
            degrees=stations.degrees(hours[-1])[numbers],
            pm25=pm25[:, numbers],
            flags=flags[:, numbers],
        )

    def are_mapped(self, region: Region) -> Array:
        """Tells for each station whether it stands in a mapped cell."""
        cells = (region.cells.at(lat, lon) for lat, lon in self.degrees)
        return np.array([cell is not None and region.maps(cell) for cell in cells], bool)

    @property
    def valid(self) -> Array:
        """`pm25` without the readings that screening flagged."""
        return np.where(self.flags, np.nan, self.pm25)

    @property
    def working(self) -> Array:
        """Tells for each station whether it has enough valid hours to be judged by."""
        hours = np.isfinite(self.valid).sum(axis=0)
        return np.asarray(hours >= max(MIN_SHARE_OF_HOURS * hours.max(initial=0), 1))


def read_wind(timeline: Timeline, hours: range) -> tuple[Array, Array]:
    """Returns each hour's wind speed in m/s, and the degrees from which it blew. NaN is unknown."""
    wind = np.full((len(hours), 3), np.nan)
    for hour in timeline.hours(hours.start, hours.stop):
        sites = timeline.weather(hour).values()
        values = np.array([*sites], float).reshape(-1, len(WEATHER_COLUMNS))
        # Each column is averaged alone, because a calm often has no direction.
        wind[hour - hours.start] = mean_of_known(values[:, [WIND_SPEED, WIND_EAST, WIND_NORTH]])
    speed, east, north = wind.T
    return speed, np.degrees(np.arctan2(-east, -north)) % 360
