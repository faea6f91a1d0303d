"""The sightings that a region remembers, and the stations' word on each."""

import math
from collections import Counter

import numpy as np
from pydantic import BaseModel

from hazegrid.crowd.devices import KEPT_HOURS, Devices
from hazegrid.crowd.stations import word_at
from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.faults import Refused
from hazegrid.domain.internal import Sighting, StationHour
from hazegrid.domain.messages import LATE_HOURS
from hazegrid.domain.region import Region

SAME_VIEW_SIMILARITY = 0.45
SAME_VIEW_KM = 0.5
CROWD_KM = 1.0
MOST_AN_HOUR = 3  # of one view from one device: more would only outvote the others
MOST_LABELLED = 4000
MOST_UNLABELLED = 8000
MOST_UNPROVEN = 8  # devices within `CROWD_KM` in an hour: more would flood the album
WEATHER_HOURS = 3  # for which a humidity stands


class View(BaseModel):
    km: tuple[float, float]
    look: Packed  # the sum of its photos' unit vectors


class Snap(BaseModel):
    hour: int
    day: int  # in the region's zone
    device: str
    view: int
    km: tuple[float, float]
    look: Packed = np.zeros(0, np.int8)
    features: Packed
    sun_degrees: float
    humidity: float | None = None
    # The log concentration there, from stations alone; a label if one was within the radius.
    air: float | None = None
    labelled: bool = False


class Album(BaseModel):
    snaps: list[Snap] = []
    views: dict[int, View] = {}
    views_made: int = 0
    hours: dict[int, StationHour] = {}  # recent ones, for photos that come after their readings

    def add(self, sighting: Sighting, region: Region, devices: Devices) -> Snap:
        """Raises `Refused`."""
        hour, km = region.hour_of(sighting.time), region.cells.km(sighting.lat, sighting.lon)
        place = tuple(km.tolist())
        beside = [s for s in self.snaps if s.hour == hour and math.dist(s.km, place) <= CROWD_KM]
        unproven = {s.device for s in beside if not devices[s.device].proven} - {sighting.device}
        if len(unproven) >= MOST_UNPROVEN and not devices[sighting.device].proven:
            raise Refused("limit", "This place has enough photos this hour.")
        snap = Snap(
            hour=hour,
            day=sighting.time.astimezone(region.zone).toordinal(),
            device=sighting.device,
            view=self._view_of(sighting.view, km),
            km=place,
            look=sighting.view,
            features=sighting.features,
            sun_degrees=sighting.sun_degrees,
        )
        for earlier in range(hour - WEATHER_HOURS, hour):
            if earlier in self.hours:
                snap.humidity = self.hours[earlier].humidity
        if hour in self.hours:
            _annotate([snap], self.hours[hour])
        if sum((s.device, s.view) == (snap.device, snap.view) for s in beside) < MOST_AN_HOUR:
            self.snaps.append(snap)
        return snap

    def hear(self, stations: StationHour) -> bool:
        """Returns whether any photo was labelled by it."""
        self.hours[stations.hour] = stations
        snaps = [snap for snap in self.snaps if snap.hour == stations.hour]
        _annotate(snaps, stations)
        return any(snap.labelled for snap in snaps)

    def is_near_a_station(self, snap: Snap, radius_km: float) -> bool:
        distances = (np.linalg.norm(each.km - snap.km, axis=1) for each in self.hours.values())
        return any((each <= radius_km).any() for each in distances)

    def forget_old(self, now: int, devices: Devices) -> bool:
        """Returns whether any labelled photo went. Unproven devices cannot push out the others'."""
        oldest = now - LATE_HOURS - WEATHER_HOURS
        self.hours = {hour: each for hour, each in self.hours.items() if hour >= oldest}
        proven = {code for code, device in devices.known.items() if device.proven}
        held: Counter[tuple[bool, bool]] = Counter()
        kept = []
        for snap in reversed(self.snaps):
            held[shelf := (snap.labelled, snap.device in proven)] += 1
            room = (MOST_LABELLED if snap.labelled else MOST_UNLABELLED) // (1 if shelf[1] else 2)
            if held[shelf] <= room and snap.hour >= now - KEPT_HOURS:
                kept.append(snap)
        return self._keep(kept[::-1])

    def forget(self, gone: set[str]) -> bool:
        """Returns whether any labelled photo went."""
        touched = {snap.view for snap in self.snaps if snap.device in gone}
        went = self._keep([snap for snap in self.snaps if snap.device not in gone])
        for number in touched & self.views.keys():
            looks = [_unit(snap.look) for snap in self.snaps if snap.view == number]
            self.views[number].look = np.sum(looks, axis=0)
        return went

    def _keep(self, snaps: list[Snap]) -> bool:
        went = sum(s.labelled for s in self.snaps) > sum(s.labelled for s in snaps)
        self.snaps = snaps
        # A view stands where its oldest remaining photo does.
        self.views = {snap.view: self.views[snap.view] for snap in snaps}
        for snap in reversed(snaps):
            self.views[snap.view].km = snap.km
        return went

    def _view_of(self, look: Array, km: Array) -> int:
        look = _unit(look)
        east, north = km.tolist()
        similarity = {
            number: view.look @ look / max(np.linalg.norm(view.look), 1e-6)
            for number, view in self.views.items()
            if (view.km[0] - east) ** 2 + (view.km[1] - north) ** 2 <= SAME_VIEW_KM**2
        }
        best = max(similarity, key=similarity.__getitem__, default=None)
        if best is not None and similarity[best] >= SAME_VIEW_SIMILARITY:
            self.views[best].look = self.views[best].look + look
            return best
        self.views_made += 1
        self.views[self.views_made] = View(km=(east, north), look=look)
        return self.views_made


def _unit(look: Array) -> Array:
    return np.asarray(look / max(np.linalg.norm(look.astype(float)), 1), np.float32)


def _annotate(snaps: list[Snap], stations: StationHour) -> None:
    for snap in snaps:
        snap.humidity = stations.humidity if snap.humidity is None else snap.humidity
        snap.air, snap.labelled = None, False
    if not snaps or not len(stations.pm25):
        return
    word = word_at(stations, np.array([snap.km for snap in snaps]))
    for snap, air, labelled in zip(snaps, word.air.tolist(), word.labelled.tolist(), strict=True):
        snap.air, snap.labelled = air, labelled
