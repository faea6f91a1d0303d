"""Models a simulated city's weather, which is the same everywhere in the city."""

from typing import Any

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.randomness import SmoothNoise, rng_for

CLOUDY_ABOVE_HUMIDITY = 70


class WeatherModel:
    """Weather that varies smoothly with time, with a wind whose direction keeps turning."""

    def __init__(self, seed: int) -> None:
        random = rng_for(seed, "weather")
        self.stagnation = SmoothNoise(random, 60)  # high pressure, under which haze gathers
        self._veer, self._gusts, self._damp = (SmoothNoise(random, hours) for hours in (30, 25, 40))

    def wind(self, hours: float | Array) -> Array:
        """Returns the wind's velocity in km/h, with east and north along the last axis."""
        heading, speed = hours * np.pi / 17 + self._veer(hours), 3 + self._gusts(hours) / 1.5
        return np.stack([speed * np.cos(heading), speed * np.sin(heading)], axis=-1)

    def humidity(self, hour: int) -> int:
        return round(float(np.clip(60 + 18 * self._damp(hour), 10, 100)))

    def measures(self, hour: int) -> dict[str, Any]:
        """Returns the measured fields of an hour's `Weather` record."""
        east, north = self.wind(hour).tolist()
        return {
            "temperature": round(15 - 5 * float(np.cos((hour - 3) * np.pi / 12)), 1),
            "humidity": self.humidity(hour),
            "pressure": round(1013 + 6 * float(self.stagnation(hour)), 1),
            "wind_speed": round(float(np.hypot(east, north)) / 3.6, 2),
            "wind_direction": round(float(np.degrees(np.arctan2(-east, -north))) % 360),
            "condition": "cloudy" if self.humidity(hour) > CLOUDY_ABOVE_HUMIDITY else "sunny",
        }
