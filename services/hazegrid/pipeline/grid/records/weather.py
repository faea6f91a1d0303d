"""Weather by hour and site."""

import math

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.cells import Cells
from hazegrid.domain.records import CONDITIONS, Weather
from hazegrid.pipeline.grid.evidence import Sky
from hazegrid.pipeline.grid.records.ledger import Ledger, Values, mean_values

CARRIED_HOURS = 3  # many sites report only this often
COLUMNS = 7


class WeatherLog(BaseModel):
    ledger: Ledger = Ledger()  # its sources are positions

    def add(self, hour: int, second: int, weather: Weather, now: float) -> bool:
        site = f"{weather.lat:.4f},{weather.lon:.4f}"
        return self.ledger.add(hour, site, second, _values(weather), None, now)

    def sky(self, hour: int, cells: Cells) -> Sky:
        """Each site's latest hour, up to this one."""
        sites = {}
        for recent in range(hour - CARRIED_HOURS, hour + 1):
            sites.update(self.ledger.hours.get(recent, {}))
        names = sorted(sites)
        lat, lon = np.array([name.split(",") for name in names], float).reshape(-1, 2).T
        values = np.array([mean_values(sites[name]) for name in names]).reshape(-1, COLUMNS)
        return Sky(cells.km(lat, lon), values)


def _values(weather: Weather) -> Values:
    """Wind becomes a vector, because the mean of 350° and 10° is not 180°."""
    east = north = None
    if weather.wind_speed is not None and weather.wind_direction is not None:
        whence = math.radians(weather.wind_direction)
        east, north = (-weather.wind_speed * part(whence) for part in (math.sin, math.cos))
    condition = CONDITIONS.index(weather.condition) if weather.condition else None
    return (
        *(weather.temperature, weather.humidity, weather.pressure),
        *(weather.wind_speed, east, north, condition),
    )
