"""Models the true PM2.5 of a simulated city: a varying background, plus local sources."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.land import LandUse
from hazegrid.tools.simulator.randomness import SmoothNoise, rng_for
from hazegrid.tools.simulator.traffic import Roads
from hazegrid.tools.simulator.weather import WeatherModel

PUFF_AGES = np.arange(0, 10, 0.5)  # hours
BACKGROUND_PM25 = 14  # the median, in µg/m³
PUFF_KM = 3.5  # the width of a puff as it leaves its chimney
# What each source adds at its own position, in µg/m³.
POI_PM25 = {"factory": 1.0, "restaurant": 0.8, "housing": 0.3}
JAM_PM25 = 7.0
PARK_FACTOR = 0.97  # the share of PM2.5 that remains beside one of a park's points of interest
STREET_KM = 1.2  # how far the pollution from street-level sources spreads
STREET_HOURS = 0.25  # how long that pollution drifts with the wind


class AirModel:
    """Computes PM2.5 as the sum of a background, factory plumes and street-level sources.

    The total is slightly reduced near parks.
    """

    def __init__(self, climate: WeatherModel, land: LandUse, roads: Roads, seed: int) -> None:
        self._climate, self._land, self._roads = climate, land, roads
        self._chimneys = land.districts["factory"]
        self._outputs = [
            SmoothNoise(rng_for(seed, "chimney", n), 20) for n in range(len(self._chimneys))
        ]

    def pm25(self, hour: int, km: Array) -> Array:
        """Returns the true PM2.5 in µg/m³ at positions given as [position, 2], in km."""
        background = BACKGROUND_PM25 * np.exp(0.55 * self._climate.stagnation(hour))
        upwind, pois = km - STREET_HOURS * self._climate.wind(hour), self._land.pois
        streets = _kernel(upwind, self._roads.km) @ (JAM_PM25 * self._roads.congestion(hour))
        for kind, output in POI_PM25.items():
            streets += output * _kernel(upwind, pois[kind]).sum(axis=1)
        left = PARK_FACTOR ** _kernel(km, pois["park"]).sum(axis=1)
        return np.asarray((background + self._plumes(hour, km) + streets) * left)

    def _plumes(self, hour: int, km: Array) -> Array:
        """Returns the PM2.5 from chimneys, modelled as Gaussian puffs that drift and widen."""
        travelled = np.cumsum(0.5 * self._climate.wind(hour - PUFF_AGES), axis=0)
        width = PUFF_KM + 0.7 * PUFF_AGES
        total = np.zeros(len(km))
        for chimney, output in zip(self._chimneys, self._outputs, strict=True):
            puffs = 16 * np.exp(0.6 * output(hour - PUFF_AGES)) * (PUFF_KM / width) ** 2
            total += _kernel(km, chimney + travelled, width) @ puffs
        return total


def _kernel(km: Array, sources: Array, width: float | Array = STREET_KM) -> Array:
    """Returns Gaussian weights as [position, source], which are 1 at the source itself."""
    squared = sum((km[:, None, axis] - sources[:, axis]) ** 2 for axis in (0, 1))
    return np.asarray(np.exp(-squared / 2 / width**2))
