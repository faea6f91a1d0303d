"""A simulated city's participants: where they live and work, and where each is in a given hour."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.tools.simulator.chance import chance
from hazegrid.tools.simulator.land import Land
from hazegrid.tools.simulator.traffic import RUSH_HOURS, Roads

# People share cells, as an event takes several who agree.
NEIGHBOURS, COLLEAGUES = 8, 12
BY_A_STATION = 3  # one neighbourhood in this many: only their photos get labels
COMMUTERS = 0.6
OUT_AND_ABOUT = 0.1  # of anyone's hours
STROLL_KM = 1.5


class Whereabouts(NamedTuple):
    km: Array
    doing: Array  # home, work, commuting or strolling
    second: Array  # of the hour


class People:
    def __init__(
        self, count: int, cells: Cells, land: Land, roads: Roads, station_km: Array, seed: int
    ) -> None:
        self._land, self._seed, random = land, seed, chance(seed, "people")

        def blocks(km: Array, people: int) -> Array:
            """The centres of enough cells for everyone, chosen among those positions."""
            chosen = np.resize(random.permutation(km), (-(-count // people), 2))
            return np.asarray((land.inside(chosen) // cells.cell_km + 0.5) * cells.cell_km)

        neighbourhoods = blocks(land.pois["housing"], NEIGHBOURS)
        by_stations = neighbourhoods[::BY_A_STATION]
        by_stations[:] = blocks(station_km, NEIGHBOURS)[: len(by_stations)]
        workplaces = blocks(np.vstack([land.pois["factory"], land.pois["office"]]), COLLEAGUES)
        self.gathering_km = np.unique(np.vstack([neighbourhoods, workplaces]), axis=0)

        doors = random.uniform(-0.2, 0.2, (2, count, 2)) * cells.cell_km
        self._home = neighbourhoods[np.arange(count) // NEIGHBOURS] + doors[0]
        # Most work nearby, but not all at the nearest place.
        self._work = workplaces[_nearest(random.normal(self._home, 5), workplaces)] + doors[1]
        self.junction = _nearest((self._home + self._work) / 2, roads.km[: roads.junctions])
        self._junction_km = roads.km[self.junction]
        self._commutes = random.random(count) < COMMUTERS

    def whereabouts(self, hour: int, local: datetime) -> Whereabouts:
        random, count = chance(self._seed, "whereabouts", hour), len(self._home)
        working = self._commutes & (local.weekday() < 5)
        at_work = working & (RUSH_HOURS[0] < local.hour < RUSH_HOURS[1])
        commuting = working & (local.hour in RUSH_HOURS)
        strolling = ~commuting & (random.random(count) < OUT_AND_ABOUT)

        km = np.where(at_work[:, None], self._work, self._home)
        km[strolling] = self._land.inside(random.normal(km[strolling], STROLL_KM))
        km[commuting] = self._junction_km[commuting]
        doing = np.select(
            [commuting, strolling, at_work], ["commuting", "strolling", "work"], "home"
        )
        # Whoever is on the move is seen mid-hour, which leaves the time to get there and back.
        leeway = np.where(commuting | strolling, 300, 1800)
        return Whereabouts(km, doing, random.integers(1800 - leeway, 1800 + leeway))


def _nearest(km: Array, places: Array) -> Array:
    return np.array([np.linalg.norm(places - each, axis=1).argmin() for each in km], int)
