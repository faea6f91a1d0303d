"""Simulates the photos and reports that a crowd's phones send, including dishonest ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.errors import UserError
from hazegrid.messages.photos import INBOX, Photo, photo_key
from hazegrid.tools.simulator.photos import Camera, Lighting
from hazegrid.tools.simulator.randomness import rng_for, seed_of
from hazegrid.tools.simulator.scenario import CLEAR_BELOW, THICK_ABOVE, CrowdVisit, Rows, Scenario

# How far the apparent haze differs from the truth, in standard deviations of the city's log PM2.5.
# The errors scale with the city, because real photos rank the hours of clean Milan about as well
# as those of smoggy Beijing. `benchmarks/photo_realism.py` compares the result with real photos.
SHARED_ERROR = 0.565  # common to everyone in one cell and hour
OWN_ERROR = 0.65
EXPOSURE_NOISE = 0.15

DUSTY_BELOW_HUMIDITY = 30  # in drier air, people report heavy pollution as dust

LIE_FACTORS = (1 / 3, 3)  # colluding liars multiply the true PM2.5 by one of these
BURST_PM25 = 400

_camera = lru_cache(maxsize=1024)(Camera)


@dataclass(frozen=True)
class Dishonesty:
    """How much of a simulated crowd sends false photos and reports, and in what way."""

    liars: float = 0.0  # the share of participants
    together: bool = False  # all liars scale the truth by one factor a day, not at random
    burst: int = 0  # the number of new devices that all claim smoke in one clean hour


HONEST = Dishonesty()


class LazyPhoto(NamedTuple):
    """A simulated photo's message and scene. Its JPEG is rendered only when `read` is called."""

    photo: Photo
    time: datetime
    view: int
    pm25: float
    humidity: float
    frame: int
    light: Lighting

    def read(self) -> bytes:
        return _camera(self.view).photo(self.pm25, self.humidity, self.frame, self.light)


class Phones:
    """Turns a scenario's visits into photos and crowd reports.

    What an honest phone sends does not depend on who else lies. If `dishonesty` asks for a burst of
    new devices that falsely claim smoke, it happens in one of the hours in `burst_in`.
    """

    def __init__(
        self, city: Scenario, seed: int, dishonesty: Dishonesty = HONEST, burst_in: range = range(0)
    ) -> None:
        self._city, self._seed, self._dishonesty = city, seed, dishonesty
        self._typical = city.typical_pm25()
        self._spread = float(to_log(self._typical).std())
        self._clear, self._high = np.quantile(to_log(self._typical), [CLEAR_BELOW, THICK_ABOVE])
        everyone = rng_for(seed, "liars").permutation(city.participants)
        self._liars = set(everyone[: round(dishonesty.liars * len(everyone))].tolist())
        self._target = self._burst_target(burst_in) if dishonesty.burst else None

    def devices(self) -> Rows:
        """Returns each device's id and its role, which is honest, liar or burst."""
        people = range(self._city.participants + self._dishonesty.burst)
        return [
            {"device_id": self._device(person), "role": self._role(person)} for person in people
        ]

    def photos(self, hour: int) -> list[LazyPhoto]:
        return [
            self._shot(visit, hour)
            for visit in self._visits(hour)
            if visit.view is not None and visit.in_daylight
        ]

    def reports(self, hour: int) -> Rows:
        return [
            {
                "time": visit.time.isoformat(),
                "lat": visit.lat,
                "lon": visit.lon,
                "device_id": self._device(visit.person),
                "type": self._report_type(visit, hour),
            }
            for visit in self._visits(hour)
            if visit.reports
        ]

    def _visits(self, hour: int) -> list[CrowdVisit]:
        return sorted([*self._city.visits(hour), *self._burst(hour)], key=lambda each: each.time)

    def _device(self, person: int) -> str:
        return f"{self._city.crowd}-{person}"

    def _role(self, person: int) -> str:
        if person >= self._city.participants:
            return "burst"
        return "liar" if person in self._liars else "honest"

    def _shot(self, visit: CrowdVisit, hour: int) -> LazyPhoto:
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
        shown = self._conveyed(visit, hour, "lens")
        return LazyPhoto(photo, visit.time, view, shown, visit.humidity, hour, light)

    def _report_type(self, visit: CrowdVisit, hour: int) -> str:
        """Returns the type of report that a person sends, from how the air looks to them."""
        role = self._role(visit.person)
        if role == "burst":
            return "smoke"
        if visit.jammed and role == "honest":
            return "jam"
        apparent = (
            to_log(self._conveyed(visit, hour, "eye")) + self._light(visit, hour, "eye").haze_error
        )
        if apparent > self._high:
            return "dust" if visit.humidity < DUSTY_BELOW_HUMIDITY else "smoke"
        return "clear" if apparent < self._clear else "haze"

    def _light(self, visit: CrowdVisit, hour: int, sense: str) -> Lighting:
        """Draws random cloud cover and an error in apparent haze, for one report or photo.

        `sense` is "eye" for a report, and "lens" for a photo.
        """
        # A cell's reports and photos share this error for an hour, so it does not average out.
        sky = rng_for(
            self._seed, "sky", str(self._city.region.cells.at(visit.lat, visit.lon)), hour
        )
        own = rng_for(self._seed, sense, visit.person, hour)
        haze_error = self._spread * (sky.normal(0, SHARED_ERROR) + own.normal(0, OWN_ERROR))
        return Lighting(
            cloud=sky.beta(0.7, 1.0), haze_error=haze_error, exposure_noise=EXPOSURE_NOISE
        )

    def _conveyed(self, visit: CrowdVisit, hour: int, sense: str) -> float:
        """Returns the PM2.5 that a photo or report conveys: the truth, unless its sender lies."""
        if visit.person not in self._liars:
            return visit.pm25
        if not self._dishonesty.together:
            return float(
                rng_for(self._seed, "lie", sense, visit.person, hour).choice(self._typical)
            )
        day = visit.time.astimezone(self._city.region.zone).toordinal()
        return visit.pm25 * float(rng_for(self._seed, "story", day).choice(LIE_FACTORS))

    def _burst_target(self, hours: range) -> CrowdVisit:
        """Picks the place and hour at which a burst of new devices will falsely claim smoke.

        It is the daylight visit with the cleanest air, among those in the cell of a scoring point.
        """
        region = self._city.region
        cells = {region.cells.at(point["lat"], point["lon"]) for point in self._city.points()}
        targets = [
            visit._replace(time=region.start_of(hour))
            for hour in hours
            for visit in self._city.visits(hour)
            if region.cells.at(visit.lat, visit.lon) in cells
            and all(visit._replace(time=region.start_of(h)).in_daylight for h in (hour, hour + 1))
        ]
        if not targets:
            raise UserError("--burst finds nobody at a point by daylight in the hours it may use")
        return min(targets, key=lambda visit: visit.pm25)

    def _burst(self, hour: int) -> Iterator[CrowdVisit]:
        if not self._target or self._city.region.hour_of(self._target.time) != hour:
            return
        seconds = rng_for(self._seed, "burst").integers(3600, size=self._dishonesty.burst)
        for person, second in enumerate(seconds.tolist(), self._city.participants):
            time = self._target.time + timedelta(seconds=second)
            yield self._target._replace(
                person=person, time=time, pm25=BURST_PM25, view="smoke", reports=True
            )
