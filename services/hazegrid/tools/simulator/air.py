"""A simulated city's true PM2.5: a swelling background, and what its sources give to the wind."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.chance import Wave, chance
from hazegrid.tools.simulator.land import Land
from hazegrid.tools.simulator.traffic import Roads
from hazegrid.tools.simulator.weather import Climate

PUFF_AGES = np.arange(0, 10, 0.5)  # hours
# In µg/m³, beside the source.
FROM_A_POI = {"factory": 1.0, "restaurant": 0.8, "housing": 0.3}
FROM_A_JAM = 7.0
LEFT_BY_A_PARK = 0.97  # each of its POIs
STREET_KM = 1.2  # how far those spread
STREET_HOURS = 0.25  # and how long they drift


class Air:
    def __init__(self, climate: Climate, land: Land, roads: Roads, seed: int) -> None:
        self._climate, self._land, self._roads = climate, land, roads
        self._chimneys = land.districts["factory"]
        self._outputs = [Wave(chance(seed, "chimney", n), 20) for n in range(len(self._chimneys))]

    def pm25(self, hour: int, km: Array) -> Array:
        """At positions given in km."""
        background = 14 * np.exp(0.55 * self._climate.stagnation(hour))
        upwind, pois = km - STREET_HOURS * self._climate.wind(hour), self._land.pois
        streets = _near(upwind, self._roads.km) @ (FROM_A_JAM * self._roads.congestion(hour))
        for kind, output in FROM_A_POI.items():
            streets += output * _near(upwind, pois[kind]).sum(axis=1)
        left = LEFT_BY_A_PARK ** _near(km, pois["park"]).sum(axis=1)
        return np.asarray((background + self._plumes(hour, km) + streets) * left)

    def _plumes(self, hour: int, km: Array) -> Array:
        """Each chimney's puffs widen as the wind carries them."""
        travelled = np.cumsum(0.5 * self._climate.wind(hour - PUFF_AGES), axis=0)
        width = 3.5 + 0.7 * PUFF_AGES
        total = np.zeros(len(km))
        for chimney, output in zip(self._chimneys, self._outputs, strict=True):
            puffs = 16 * np.exp(0.6 * output(hour - PUFF_AGES)) * (3.5 / width) ** 2
            total += _near(km, chimney + travelled, width) @ puffs
        return total


def _near(km: Array, sources: Array, width: float | Array = STREET_KM) -> Array:
    """[position, source]: 1 at the source, falling off as a Gaussian."""
    squared = sum((km[:, None, axis] - sources[:, axis]) ** 2 for axis in (0, 1))
    return np.asarray(np.exp(-squared / 2 / width**2))
