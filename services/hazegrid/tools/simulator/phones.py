"""What a crowd's phones send: photos and reports of the air as people see it, or lie about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.errors import UserError
from hazegrid.messages.photos import INBOX, Photo, photo_key
from hazegrid.tools.simulator.chance import chance, seed_of
from hazegrid.tools.simulator.photos import Camera, Light
from hazegrid.tools.simulator.setting import CLEAR_BELOW, THICK_ABOVE, Rows, Setting, Visit

# How far the look of the air strays from the truth, in spreads of the city's own air: real photos
# rank clean Milan's hours about as well as smoggy Beijing's. With the camera's own faults, these
# give the figures of docs/simulated-city.md.
SHARED_ERROR = 0.565  # by all in one cell and hour
OWN_ERROR = 0.65
UNSTEADINESS = 0.15

DUSTY_BELOW_HUMIDITY = 30  # thick air passes for dust when it is dry

STORIES = (1 / 3, 3)
BURST_PM25 = 400

_camera = lru_cache(maxsize=1024)(Camera)


@dataclass(frozen=True)
class Dishonesty:
    liars: float = 0.0  # the share of participants
    together: bool = False  # they tell one story a day, rather than each its own
    burst: int = 0  # new devices


HONEST = Dishonesty()


class Shot(NamedTuple):
    """A photo that is rendered only when it is read."""

    photo: Photo
    time: datetime
    view: int
    pm25: float
    humidity: float
    frame: int
    light: Light

    def read(self) -> bytes:
        return _camera(self.view).photo(self.pm25, self.humidity, self.frame, self.light)


class Phones:
    """What an honest phone sends does not depend on who else lies."""

    def __init__(
        self, city: Setting, seed: int, dishonesty: Dishonesty = HONEST, burst_in: range = range(0)
    ) -> None:
        self._city, self._seed, self._dishonesty = city, seed, dishonesty
        self._usual = city.usual_air()
        self._spread = float(to_log(self._usual).std())
        self._clear, self._thick = np.quantile(to_log(self._usual), [CLEAR_BELOW, THICK_ABOVE])
        everyone = chance(seed, "liars").permutation(city.participants)
        self._liars = set(everyone[: round(dishonesty.liars * len(everyone))].tolist())
        self._target = self._aim(burst_in) if dishonesty.burst else None

    def devices(self) -> Rows:
        people = range(self._city.participants + self._dishonesty.burst)
        return [
            {"device_id": self._device(person), "role": self._role(person)} for person in people
        ]

    def photos(self, hour: int) -> list[Shot]:
        return [
            self._shot(visit, hour)
            for visit in self._visits(hour)
            if visit.view is not None and visit.by_daylight
        ]

    def reports(self, hour: int) -> Rows:
        return [
            {
                "time": visit.time.isoformat(),
                "lat": visit.lat,
                "lon": visit.lon,
                "device_id": self._device(visit.person),
                "type": self._word(visit, hour),
            }
            for visit in self._visits(hour)
            if visit.reports
        ]

    def _visits(self, hour: int) -> list[Visit]:
        return sorted([*self._city.visits(hour), *self._burst(hour)], key=lambda each: each.time)

    def _device(self, person: int) -> str:
        return f"{self._city.crowd}-{person}"

    def _role(self, person: int) -> str:
        if person >= self._city.participants:
            return "burst"
        return "liar" if person in self._liars else "honest"

    def _shot(self, visit: Visit, hour: int) -> Shot:
        device = self._device(visit.person)
        name = f"{device}-{hour}"
        photo = Photo(
            type="photo",
            device_id=device,
            id=name,
            region=self._city.region.name,
            time=visit.time,
            lat=visit.lat,
            lon=visit.lon,
            stored_at=f"{INBOX}/{photo_key(device, name)}",
        )
        view = seed_of(self._seed, device, visit.view or "")
        light = self._light(visit, hour, "lens")
        shown = self._shown(visit, hour, "lens")
        return Shot(photo, visit.time, view, shown, visit.humidity, hour, light)

    def _word(self, visit: Visit, hour: int) -> str:
        role = self._role(visit.person)
        if role == "burst":
            return "smoke"
        if visit.jammed and role == "honest":
            return "jam"
        seems = to_log(self._shown(visit, hour, "eye")) + self._light(visit, hour, "eye").murk
        if seems > self._thick:
            return "dust" if visit.humidity < DUSTY_BELOW_HUMIDITY else "smoke"
        return "clear" if seems < self._clear else "haze"

    def _light(self, visit: Visit, hour: int, sense: str) -> Light:
        # Eyes and lenses look through the same sky, so a report does not average its error away.
        sky = chance(self._seed, "sky", str(self._city.region.cells.at(visit.lat, visit.lon)), hour)
        own = chance(self._seed, sense, visit.person, hour)
        murk = self._spread * (sky.normal(0, SHARED_ERROR) + own.normal(0, OWN_ERROR))
        return Light(cloud=sky.beta(0.7, 1.0), murk=murk, unsteadiness=UNSTEADINESS)

    def _shown(self, visit: Visit, hour: int, sense: str) -> float:
        if visit.person not in self._liars:
            return visit.pm25
        if not self._dishonesty.together:
            return float(chance(self._seed, "lie", sense, visit.person, hour).choice(self._usual))
        day = visit.time.astimezone(self._city.region.zone).toordinal()
        return visit.pm25 * float(chance(self._seed, "story", day).choice(STORIES))

    def _aim(self, hours: range) -> Visit:
        """Where smoke is the greatest lie: the cleanest daylight hour at any of the points."""
        region = self._city.region
        cells = {region.cells.at(point["lat"], point["lon"]) for point in self._city.points()}
        targets = [
            visit._replace(time=region.start_of(hour))
            for hour in hours
            for visit in self._city.visits(hour)
            if region.cells.at(visit.lat, visit.lon) in cells
            and all(visit._replace(time=region.start_of(h)).by_daylight for h in (hour, hour + 1))
        ]
        if not targets:
            raise UserError("--burst finds nobody at a point by daylight in the hours it may use")
        return min(targets, key=lambda visit: visit.pm25)

    def _burst(self, hour: int) -> Iterator[Visit]:
        if not self._target or self._city.region.hour_of(self._target.time) != hour:
            return
        seconds = chance(self._seed, "burst").integers(3600, size=self._dishonesty.burst)
        for person, second in enumerate(seconds.tolist(), self._city.participants):
            time = self._target.time + timedelta(seconds=second)
            yield self._target._replace(
                person=person, time=time, pm25=BURST_PM25, view="smoke", reports=True
            )
