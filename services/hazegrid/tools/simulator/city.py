"""A made-up city whose true air is known, with its stations, roads and people."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.tools.simulator.air import Air
from hazegrid.tools.simulator.batches import batch
from hazegrid.tools.simulator.chance import chance, seed_of
from hazegrid.tools.simulator.habits import Habits
from hazegrid.tools.simulator.land import Land
from hazegrid.tools.simulator.people import People
from hazegrid.tools.simulator.setting import CROWD, THICK_ABOVE, Rows, Visit
from hazegrid.tools.simulator.traffic import RED, Roads
from hazegrid.tools.simulator.weather import Climate

REGION = Region(
    name="demo",
    timezone="UTC",
    bbox=(-30.25, 29.82, -29.75, 30.18),  # mid-Atlantic, where it cannot pass for a real place
    scale="us-2024",
    simulated=True,
)
START = datetime(2025, 1, 6, tzinfo=UTC)
SILENT_SHARE = 0.03
PHOTOS_AN_HOUR = 0.5  # of daylight, from someone of average keenness
ANNOYANCE = 4  # smoke or a jam makes a report this much more likely


class SimulatedCity:
    """Any hour can be asked for in any order, and always gives the same answer.

    Another name for its `crowd` gives other people, in the same city.
    """

    def __init__(
        self,
        region: Region = REGION,
        stations: int = 24,
        seed: int = 0,
        participants: int = 100,
        crowd: str = CROWD,
    ) -> None:
        self.region, self.participants, self.crowd = region, participants, crowd
        self._seed, self._crowd_seed = seed, seed_of(seed, crowd)
        size = np.array(region.cells.size_km)
        self._climate = Climate(seed)
        self._land = Land(size, seed)
        self._roads = Roads(region, seed)
        self._air = Air(self._climate, self._land, self._roads, seed)
        # A golden-ratio lattice covers the box evenly, whatever the count.
        index = np.arange(stations) + 0.5
        lattice = np.column_stack([index / stations, index * 0.618 % 1])
        astray = chance(seed, "stations").normal(0, 0.015, lattice.shape)
        self.station_km = self._land.inside((0.06 + 0.88 * lattice + astray) * size)
        self._people = People(
            participants, region.cells, self._land, self._roads, self.station_km, self._crowd_seed
        )
        self._habits = Habits(participants, self._crowd_seed)

    def truth(self, hour: int, km: Array) -> Array:
        """PM2.5 at positions given in km."""
        return self._air.pm25(hour, km)

    def stations(self) -> Rows:
        return [
            {"station_id": f"S{number}", "name": f"Station {number}", **self._degrees(km)}
            for number, km in enumerate(self.station_km)
        ]

    def pois(self) -> Rows:
        kinds = self._land.pois.items()
        return [{**self._degrees(km), "category": kind} for kind, each in kinds for km in each]

    def readings(self, hour: int) -> Rows:
        random = np.random.default_rng([self._seed, hour])
        values = self.truth(hour, self.station_km) * random.lognormal(0, 0.06, len(self.station_km))
        return [
            {"station_id": f"S{number}", "time": self._time(hour), "pm25": round(value, 1)}
            for number, value in enumerate(values.tolist())
            if random.random() > SILENT_SHARE
        ]

    def weather(self, hour: int) -> Rows:
        middle = self._degrees(self._land.size_km / 2)
        return [{"time": self._time(hour), **middle, **self._climate.measures(hour)}]

    def traffic(self, hour: int) -> Rows:
        time = self._time(hour)
        stretches = zip(self._roads.km, self._roads.statuses(hour), strict=True)
        return [{"time": time, **self._degrees(km), "status": status} for km, status in stretches]

    def points(self) -> Rows:
        return [{"id": f"P{n}", **self._degrees(km)} for n, km in enumerate(self._point_km)]

    def truth_at_points(self, hour: int) -> Rows:
        return [
            {"id": f"P{number}", "time": self._time(hour), "pm25": round(value, 1)}
            for number, value in enumerate(self.truth(hour, self._point_km).tolist())
        ]

    def usual_air(self) -> Array:
        first = self.region.hour_of(START)
        places = self._people.gathering_km[:: self.participants // 200 + 1]
        return np.concatenate([self.truth(hour, places) for hour in range(first, first + 1400, 7)])

    def visits(self, hour: int) -> list[Visit]:
        start, random = self.region.start_of(hour), chance(self._crowd_seed, "visits", hour)
        local = start.astimezone(self.region.zone)
        km, doing, seconds = self._people.whereabouts(hour, local)
        pm25, humidity = self.truth(hour, km), self._climate.humidity(hour)
        congestion = self._roads.congestion(hour)[self._people.junction]
        jammed = (doing == "commuting") & (congestion >= RED)
        urge = np.where(jammed | (pm25 > self._thick_air), ANNOYANCE, 1)
        reports = random.random(len(km)) < self._habits.chance_of_a_report(local, urge)
        snaps = random.exponential(size=len(km)) < PHOTOS_AN_HOUR * self._habits.keenness
        views = {"home": "home", "work": "work", "strolling": f"snapshot {hour}"}
        return [
            Visit(
                person,
                start + timedelta(seconds=int(seconds[person])),
                **self._degrees(km[person]),
                pm25=float(pm25[person]),
                humidity=humidity,
                view=views.get(doing[person]) if snaps[person] else None,
                reports=bool(reports[person]),
                jammed=bool(jammed[person]),
            )
            for person in np.flatnonzero(reports | snaps).tolist()
        ]

    def station_batches(self) -> Iterator[bytes]:
        yield batch(self.region, "stations", stations=self.stations())

    def batches(self, hour: int) -> Iterator[bytes]:
        """The stations and the weather alone."""
        yield batch(
            self.region, str(hour), readings=self.readings(hour), weather=self.weather(hour)
        )

    @cached_property
    def _thick_air(self) -> float:
        return float(np.quantile(self.usual_air(), THICK_ABOVE))

    @cached_property
    def _point_km(self) -> Array:
        """Where people gather away from the stations; failing that, as far away as any do."""
        places = self._people.gathering_km
        nearest = np.linalg.norm(places[:, None] - self.station_km, axis=2).min(axis=1)
        return np.asarray(places[nearest >= min(2 * self.region.label_radius_km, nearest.max())])

    def _time(self, hour: int) -> str:
        return self.region.start_of(hour).isoformat()

    def _degrees(self, km: Array) -> dict[str, float]:
        east, north = (km / self.region.cells.km_per_degree).tolist()
        west, south, _, _ = self.region.bbox
        return {"lat": round(south + north, 5), "lon": round(west + east, 5)}
