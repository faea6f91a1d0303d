"""The sightings that a region remembers, and the stations' word on each."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed, to_log
from hazegrid.domain.internal import Sighting, StationHour
from hazegrid.domain.kriging import Known, Kriging
from hazegrid.domain.messages import LATE_HOURS

SAME_VIEW_SIMILARITY = 0.45
SAME_VIEW_KM = 0.5
MOST_AN_HOUR = 3  # of one view from one device: more would only outvote the others
MOST_LABELLED = 4000
MOST_UNLABELLED = 8000
KEPT_HOURS = 180 * 24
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

    def add(self, sighting: Sighting, day: int, km: Array, radius_km: float) -> Snap:
        snap = Snap(
            hour=sighting.hour,
            day=day,
            device=sighting.device,
            view=self._view_of(sighting.view, km),
            km=tuple(km),
            features=sighting.features,
            sun_degrees=sighting.sun_degrees,
        )
        for hour in range(snap.hour - WEATHER_HOURS, snap.hour):
            if hour in self.hours:
                snap.humidity = self.hours[hour].humidity
        if snap.hour in self.hours:
            _annotate([snap], self.hours[snap.hour], radius_km)
        same = (snap.hour, snap.device, snap.view)
        if sum((s.hour, s.device, s.view) == same for s in self.snaps) < MOST_AN_HOUR:
            self.snaps.append(snap)
        return snap

    def hear(self, stations: StationHour, radius_km: float) -> bool:
        """Returns whether any photo was labelled by it."""
        self.hours[stations.hour] = stations
        snaps = [snap for snap in self.snaps if snap.hour == stations.hour]
        _annotate(snaps, stations, radius_km)
        return any(snap.labelled for snap in snaps)

    def is_near_a_station(self, snap: Snap, radius_km: float) -> bool:
        distances = (np.linalg.norm(each.km - snap.km, axis=1) for each in self.hours.values())
        return any((each <= radius_km).any() for each in distances)

    def forget_old(self, now: int) -> bool:
        """Returns whether any labelled photo went."""
        oldest = now - LATE_HOURS - WEATHER_HOURS
        self.hours = {hour: each for hour, each in self.hours.items() if hour >= oldest}
        room, kept = {True: MOST_LABELLED, False: MOST_UNLABELLED}, []
        for snap in reversed(self.snaps):
            room[snap.labelled] -= 1
            if room[snap.labelled] >= 0 and snap.hour >= now - KEPT_HOURS:
                kept.append(snap)
        labelled = sum(snap.labelled for snap in self.snaps)
        self.snaps = kept[::-1]
        # A view stands where its oldest remaining photo does.
        self.views = {s.view: self.views[s.view] for s in self.snaps}
        for snap in kept:
            self.views[snap.view].km = snap.km
        return labelled > sum(snap.labelled for snap in kept)

    def _view_of(self, look: Array, km: Array) -> int:
        look = (look / max(np.linalg.norm(look.astype(float)), 1)).astype(np.float32)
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


def _annotate(snaps: list[Snap], stations: StationHour, radius_km: float) -> None:
    for snap in snaps:
        snap.humidity = stations.humidity if snap.humidity is None else snap.humidity
        snap.air, snap.labelled = None, False
    if not snaps or not len(stations.pm25):
        return
    # The map's own prior: any other would add its lasting difference from it to every photo.
    km = np.array([snap.km for snap in snaps])
    known = Known(stations.km, stations.pm25, np.zeros(len(stations.pm25)))
    priors = np.mean([Kriging(each, known).at(km) for each in stations.variograms], axis=0)
    for snap, prior in zip(snaps, priors, strict=True):
        distances = np.linalg.norm(stations.km - snap.km, axis=1)
        snap.labelled = bool(distances.min() <= radius_km)
        snap.air = float(to_log(stations.pm25[distances.argmin()] if snap.labelled else prior))
