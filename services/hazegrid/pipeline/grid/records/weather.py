"""The weather of recent hours, at each site that reports it."""

import math

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import CONDITIONS, Weather
from hazegrid.geostat.evidence import CONDITION, HUMIDITY, WEATHER_COLUMNS, WeatherSites
from hazegrid.geostat.humidity import SATURATED
from hazegrid.pipeline.grid.records.measurements import MeasurementLog
from hazegrid.storage.readings.hours import Values, nan_to_none

CARRIED_HOURS = 3  # many sites report only this often
MAX_SITES = 2000  # in one hour
# A site's number is its latitude and longitude, each in steps from -180°, side by side in binary.
STEPS_PER_DEGREE, DEGREE_BITS = 10_000, 22


class WeatherLog(BaseModel):
    """A log of weather records, whose sources are sites and whose values are `WEATHER_COLUMNS`."""

    log: MeasurementLog = MeasurementLog()

    def add(self, hour: int, second: int, weather: Weather, now: float) -> bool:
        """Logs a weather record, and returns whether it changed anything.

        Raises `Refused` if the hour is full.
        """
        site = _site_number(weather.lat, weather.lon)
        sites = self.log.hours[hour].unpacked.counts if hour in self.log.hours else {}
        if len(sites) == MAX_SITES and site not in sites:
            raise Refused("limit", f"an hour holds at most {MAX_SITES} sites")
        # Wind is logged as a vector, because the mean of 350° and 10° is not 180°.
        east = north = None
        if (speed := weather.wind_speed) is not None and weather.wind_direction is not None:
            angle = math.radians(weather.wind_direction)
            east, north = -speed * math.sin(angle), -speed * math.cos(angle)
        code = CONDITIONS.index(weather.condition) if weather.condition else None
        values = (weather.temperature, weather.humidity, weather.pressure, speed, east, north, code)
        return self.log.add(hour, site, second, values, None, now)

    def sites(self, hour: int, cells: Cells) -> WeatherSites:
        """Returns each site's latest hourly means, from this hour or the `CARRIED_HOURS` before."""
        tables = filter(None, map(self.log.table, range(hour, hour - CARRIED_HOURS - 1, -1)))
        if not (hourly := [table.means() for table in tables]):
            return WeatherSites(np.zeros((0, 2)), np.zeros((0, len(WEATHER_COLUMNS))))
        numbers, means = map(np.concatenate, zip(*hourly, strict=True))
        numbers, latest = np.unique(numbers, return_index=True)
        values = means[latest]
        known = [each for each in values[:, HUMIDITY].tolist() if not math.isnan(each)]
        by_fog = SATURATED if CONDITIONS.index("foggy") in values[:, CONDITION] else None
        lat, lon = np.array(np.divmod(numbers, 2**DEGREE_BITS)) / STEPS_PER_DEGREE - 180
        return WeatherSites(
            cells.km(lat, lon), values, sum(known) / len(known) if known else by_fog
        )

    def means(self, hour: int) -> dict[str, Values]:
        """Returns an hour's own means as the archive holds them, by each site's "lat,lon"."""
        if not (table := self.log.table(hour)):
            return {}
        numbers, means = (each.tolist() for each in table.means())
        return dict(zip(map(_site_name, numbers), map(nan_to_none, means), strict=True))

    def restore(self, hour: int, means: dict[str, Values]) -> None:
        """Replaces an hour with what `means` once returned for it."""
        numbered = {_site_number(*map(float, n.split(","))): each for n, each in means.items()}
        self.log.restore(hour, len(WEATHER_COLUMNS), numbered)


def _site_number(lat: float, lon: float) -> int:
    north, east = (round((round(each, 4) + 180) * STEPS_PER_DEGREE) for each in (lat, lon))
    return north << DEGREE_BITS | east


def _site_name(number: int) -> str:
    return ",".join(f"{n / STEPS_PER_DEGREE - 180:.4f}" for n in divmod(number, 2**DEGREE_BITS))
