"""A simulated city's main roads, and how full they are."""

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.tools.simulator.chance import Wave, chance

ROADS_EACH_WAY = 3
STRETCH_KM = 2.0
RUSH_HOURS = (8, 17)
YELLOW, RED = 0.4, 0.7  # of a road's capacity


class Roads:
    def __init__(self, region: Region, seed: int) -> None:
        self._region, random = region, chance(seed, "roads")
        size = np.array(region.cells.size_km)
        spacing = (np.arange(ROADS_EACH_WAY) + 1) / (ROADS_EACH_WAY + 1)
        easts, norths = (side * random.normal(spacing, 0.04) for side in size)
        across, up = (np.arange(STRETCH_KM / 2, side, STRETCH_KM) for side in size)
        junctions = [(east, north) for east in easts for north in norths]
        roads = [[(east, north) for north in up] for east in easts]
        roads += [[(east, north) for east in across] for north in norths]
        # Junctions come first, so that their numbers are those of their stretches.
        self.km = np.vstack([junctions, *roads])
        self.junctions = len(junctions)
        self._road = np.repeat(np.arange(len(roads) + 1), [len(junctions), *map(len, roads)])
        self._moods = [Wave(random, 9) for _ in range(len(roads) + 1)]
        central = np.exp(-(((self.km - size / 2) / size) ** 2).sum(axis=1) / 0.25)
        self._load = central * np.where(self._road == 0, 1.2, 1)

    def congestion(self, hour: int) -> Array:
        """For each stretch; 1 is a standstill."""
        local = self._region.start_of(hour).astimezone(self._region.zone)
        rush = sum(np.exp(-((local.hour - peak) ** 2) / 3) for peak in RUSH_HOURS)
        demand = 0.1 + 0.25 * (6 <= local.hour < 22) + (0.6 if local.weekday() < 5 else 0.2) * rush
        moods = np.exp([0.25 * mood(hour) for mood in self._moods])
        return np.asarray((demand * self._load * moods[self._road]).clip(0, 1))

    def statuses(self, hour: int) -> list[str]:
        levels = np.digitize(self.congestion(hour), [YELLOW, RED])
        return [("green", "yellow", "red")[level] for level in levels]
