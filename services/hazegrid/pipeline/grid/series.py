"""Stores each station's last week of raw and calibrated hourly means, for the API to serve."""

import hashlib

import numpy as np

from hazegrid.domain.series import DAY, DAYS_KEPT, SeriesDay
from hazegrid.pipeline.grid.records.readings import PM25
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.status import drop_series_day, save_series_day
from hazegrid.storage.store import Store


class SeriesWriter:
    """Writes a region's series to the store, as a document for each day."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: dict[int, bytes] = {}  # by day, a digest of what was last written

    def write(self, state: GridState) -> None:
        """Writes the days that have changed since the last call, which is usually one."""
        region, last, digests = state.region.name, state.newest_hour // DAY, {}
        for day in range(last + 1 - DAYS_KEPT, last + 1):
            series = _series_of(state, day)
            arrays = (series.pm25, series.corrected, series.flags)
            digests[day] = hashlib.sha256(b"".join(each.tobytes() for each in arrays)).digest()
            if digests[day] == self._written.get(day):
                continue
            if np.isfinite(series.pm25).any():
                save_series_day(self._store, region, series)
            else:
                drop_series_day(self._store, region, day)
        self._written = digests


def _series_of(state: GridState, day: int) -> SeriesDay:
    numbers = state.stations.numbers
    pm25, corrected = np.full((2, len(numbers), DAY), np.nan, np.float32)
    flags = np.zeros(pm25.shape, np.uint8)
    for column, hour in enumerate(range(day * DAY, (day + 1) * DAY)):
        if hour <= state.newest_hour and (means := state.readings.means.get(hour)):
            pm25[means.stations, column] = means.values[:, PM25]
            corrected[means.stations, column] = means.used
            flags[means.stations, column] = means.flags
    stations = sorted(numbers, key=numbers.__getitem__)
    return SeriesDay(day=day, stations=stations, pm25=pm25, corrected=corrected, flags=flags)
