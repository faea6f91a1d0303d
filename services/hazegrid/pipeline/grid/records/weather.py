"""The weather of recent hours, at each site that reports it."""

import math

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.cells import Cells
from hazegrid.domain.records import CONDITIONS, Weather
from hazegrid.geostat.evidence import CONDITION, HUMIDITY, WEATHER_COLUMNS, WeatherSites
from hazegrid.geostat.humidity import SATURATED
from hazegrid.pipeline.grid.records.measurements import MeasurementLog, mean_values

CARRIED_HOURS = 3  # many sites report only this often


class WeatherLog(BaseModel):
    """A log of weather records, with "lat,lon" as the source and `WEATHER_COLUMNS` as values."""

    log: MeasurementLog = MeasurementLog()

    def add(self, hour: int, second: int, weather: Weather, now: float) -> bool:
        """Logs a weather record, and returns whether it changed anything.

        Raises `Refused` if the hour is full.
        """
        # Wind is logged as a vector, because the mean of 350° and 10° is not 180°.
        east = north = None
        if (speed := weather.wind_speed) is not None and weather.wind_direction is not None:
            angle = math.radians(weather.wind_direction)
            east, north = -speed * math.sin(angle), -speed * math.cos(angle)
        code = CONDITIONS.index(weather.condition) if weather.condition else None
        values = (weather.temperature, weather.humidity, weather.pressure, speed, east, north, code)
        return self.log.add(hour, f"{weather.lat:.4f},{weather.lon:.4f}", second, values, None, now)

    def sites(self, hour: int, cells: Cells) -> WeatherSites:
        """Returns each site's latest hourly means, from this hour or the `CARRIED_HOURS` before."""
        sites = {}
        for recent in range(hour - CARRIED_HOURS, hour + 1):
            sites.update(self.log.hours.get(recent, {}))
        names = sorted(sites)
        lat, lon = np.array([name.split(",") for name in names], float).reshape(-1, 2).T
        values = np.reshape(
            [mean_values(sites[name]) for name in names], (-1, len(WEATHER_COLUMNS))
        )
        known = [each for each in values[:, HUMIDITY].tolist() if not math.isnan(each)]
        by_fog = SATURATED if CONDITIONS.index("foggy") in values[:, CONDITION] else None
        return WeatherSites(
            cells.km(lat, lon), values, sum(known) / len(known) if known else by_fog
        )
