"""Models a simulated city's main roads and their congestion."""

from calendar import SATURDAY

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.tools.simulator.randomness import SmoothNoise, rng_for

ROADS_EACH_WAY = 3
STRETCH_KM = 2.0
RUSH_HOURS = (8, 17)
DAYTIME = range(6, 22)
YELLOW, RED = 0.4, 0.7  # the congestion at which traffic gets each status


class Roads:
    """A grid of roads, cut into stretches. `km` gives each stretch's position, as [stretch, 2]."""

    def __init__(self, region: Region, seed: int) -> None:
        self._region, random = region, rng_for(seed, "roads")
        size = np.array(region.cells.size_km)
        spacing = (np.arange(ROADS_EACH_WAY) + 1) / (ROADS_EACH_WAY + 1)
        easts, norths = (side * random.normal(spacing, 0.04) for side in size)
        across, up = (np.arange(STRETCH_KM / 2, side, STRETCH_KM) for side in size)
        junctions = [(east, north) for east in easts for north in norths]
        roads = [[(east, north) for north in up] for east in easts]
        roads += [[(east, north) for east in across] for north in norths]
        # Junctions come first, so a junction's index is also its index as a stretch.
        self.km = np.vstack([junctions, *roads])
        self.junctions = len(junctions)
        self._road = np.repeat(np.arange(len(roads) + 1), [len(junctions), *map(len, roads)])
        self._noises = [SmoothNoise(random, 9) for _ in range(len(roads) + 1)]
        central = np.exp(-(((self.km - size / 2) / size) ** 2).sum(axis=1) / 0.25)
        self._load = central * np.where(self._road == 0, 1.2, 1)

    def congestion(self, hour: int) -> Array:
        """Returns each stretch's congestion, from 0 for an empty road to 1 for a standstill."""
        local = self._region.start_of(hour).astimezone(self._region.zone)
        rush = sum(np.exp(-((local.hour - peak) ** 2) / 3) for peak in RUSH_HOURS)
        rush *= 0.6 if local.weekday() < SATURDAY else 0.2
        demand = 0.1 + 0.25 * (local.hour in DAYTIME) + rush
        noise = np.exp([0.25 * each(hour) for each in self._noises])
        return np.asarray((demand * self._load * noise[self._road]).clip(0, 1))

    def statuses(self, hour: int) -> list[str]:
        levels = np.digitize(self.congestion(hour), [YELLOW, RED])
        return [("green", "yellow", "red")[level] for level in levels]
