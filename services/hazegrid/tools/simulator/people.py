"""Models a simulated city's participants: where they are in each hour, and how much they send."""

from calendar import SATURDAY
from datetime import datetime

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.cells import Cells
from hazegrid.tools.simulator.land import LandUse
from hazegrid.tools.simulator.randomness import rng_for
from hazegrid.tools.simulator.reports.parameters import (
    BIN_HOURS,
    DAYS,
    TIME_BINS,
    CrowdParameters,
    shares,
)
from hazegrid.tools.simulator.traffic import RUSH_HOURS, Roads

# People per neighbourhood, and on average per workplace. An event needs several reports that agree.
NEIGHBOURS, COLLEAGUES = 8, 12
BY_A_STATION = 3  # one neighbourhood in this many is at a station, so that its photos get labels
COMMUTER_SHARE = 0.6  # the share of people
STROLL_SHARE = 0.1  # the share of a person's hours that are spent on a stroll
STROLL_KM = 1.5
# At PS-Sim's three reports a week, it would take thousands of people for three to agree in a cell.
REPORTS_A_DAY = 5


class People:
    """The homes, workplaces and commutes of a simulated crowd.

    `gathering_km` holds the centres of the cells in which groups of people live or work.
    """

    def __init__(
        self, count: int, cells: Cells, land: LandUse, roads: Roads, station_km: Array, seed: int
    ) -> None:
        self._land, self._seed, random = land, seed, rng_for(seed, "people")

        def blocks(km: Array, people: int) -> Array:
            """Picks enough positions from `km` to hold the crowd, and returns their cells' centres.

            Each position holds `people` people.
            """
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
        self._commutes = random.random(count) < COMMUTER_SHARE

    def positions(self, hour: int, local: datetime) -> tuple[Array, Array, Array]:
        """Returns each person's position in km, activity, and a random second within the hour.

        The activity is "home", "work", "commuting" or "strolling".
        """
        random, count = rng_for(self._seed, "whereabouts", hour), len(self._home)
        working = self._commutes & (local.weekday() < SATURDAY)
        at_work = working & (RUSH_HOURS[0] < local.hour < RUSH_HOURS[1])
        commuting = working & (local.hour in RUSH_HOURS)
        strolling = ~commuting & (random.random(count) < STROLL_SHARE)

        km = np.where(at_work[:, None], self._work, self._home)
        km[strolling] = self._land.inside(random.normal(km[strolling], STROLL_KM))
        km[commuting] = self._junction_km[commuting]
        doing = np.select(
            [commuting, strolling, at_work], ["commuting", "strolling", "work"], "home"
        )
        # People on the move are placed near the middle of the hour, so their speed stays plausible.
        leeway = np.where(commuting | strolling, 300, 1800)
        return km, doing, random.integers(1800 - leeway, 1800 + leeway)


def _nearest(km: Array, places: Array) -> Array:
    return np.array([np.linalg.norm(places - each, axis=1).argmin() for each in km], int)


class Activity:
    """How often each participant sends something, following PS-Sim's model of participation."""

    def __init__(self, participants: int, seed: int) -> None:
        crowd, random = CrowdParameters(), rng_for(seed, "keenness")
        # Each person's rate relative to the average: log-normal, with a mean of 1.
        self.factors = random.lognormal(-(crowd.sdlog**2) / 2, crowd.sdlog, participants)
        days, bins = shares(crowd.days, DAYS), shares(crowd.time_bins, TIME_BINS)
        self._hourly_share = np.outer(len(DAYS) * days, bins / BIN_HOURS)

    def report_probability(self, local: datetime, boost: Array | float = 1.0) -> Array:
        """Returns each participant's probability of a report in the hour that starts at `local`."""
        rate = REPORTS_A_DAY * self._hourly_share[local.weekday(), local.hour // BIN_HOURS]
        return np.asarray(1 - np.exp(-rate * self.factors * boost))
