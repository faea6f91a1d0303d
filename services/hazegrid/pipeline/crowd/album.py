"""The sightings that a region remembers, and the stations' word on each."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import Region
from hazegrid.messages.crowd import PhotoFeatures, StationHour
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.crowd.devices import KEPT_HOURS, Devices
from hazegrid.pipeline.crowd.snaps import Snaps, code_of, number_of
from hazegrid.pipeline.crowd.stations import word_at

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


class Album(BaseModel):
    snaps: Snaps = Snaps()
    views: dict[int, View] = {}
    views_made: int = 0
    hours: dict[int, StationHour] = {}  # recent ones, for photos that come after their readings

    def add(self, sighting: PhotoFeatures, region: Region, devices: Devices) -> Snaps:
        """Returns the one. Raises `Refused`."""
        hour, km = region.hour_of(sighting.time), region.cells.km(sighting.lat, sighting.lon)
        beside = self.snaps.only(np.flatnonzero(self.snaps.hour == hour))
        beside = beside.only(np.hypot(*(beside.km - km).T) <= CROWD_KM)
        others = {*map(code_of, beside.device.tolist())} - {sighting.device}
        unproven = sum(not devices[code].proven for code in others)
        if unproven >= MOST_UNPROVEN and not devices[sighting.device].proven:
            raise Refused("limit", "This place has enough photos this hour.")
        recent = (self.hours.get(hour - age) for age in range(1, WEATHER_HOURS + 1))
        snap = Snaps.one(
            hour=hour,
            day=sighting.time.astimezone(region.zone).toordinal(),
            device=number_of(sighting.device),
            view=self._view_of(sighting.view, km),
            km=km,
            look=sighting.view,
            features=sighting.features,
            sun_degrees=sighting.sun_degrees,
            humidity=next((h.humidity for h in recent if h and h.humidity is not None), np.nan),
            air=np.nan,
            labelled=False,
        )
        if hour in self.hours:
            _annotate(snap, self.hours[hour])
        if ((beside.device == snap.device) & (beside.view == snap.view)).sum() < MOST_AN_HOUR:
            self.snaps += snap
        return snap

    def hear(self, stations: StationHour) -> bool:
        """Returns whether any photo was labelled by it."""
        self.hours[stations.hour] = stations
        return _annotate(self.snaps, stations)

    def is_near_a_station(self, snap: Snaps, radius_km: float) -> bool:
        distances = (np.linalg.norm(each.km - snap.km, axis=1) for each in self.hours.values())
        return any((each <= radius_km).any() for each in distances)

    def forget_old(self, now: int, devices: Devices) -> bool:
        """Returns whether any labelled photo went. Unproven devices cannot push out the others'."""
        oldest = now - LATE_HOURS - WEATHER_HOURS
        self.hours = {hour: each for hour, each in self.hours.items() if hour >= oldest}
        if not len(snaps := self.snaps):
            return False
        kept = snaps.hour >= now - KEPT_HOURS
        proven = snaps.by(code for code, device in devices.known.items() if device.proven)
        for kind, room in ((snaps.labelled, MOST_LABELLED), (~snaps.labelled, MOST_UNLABELLED)):
            kept[np.flatnonzero(kind & proven)[:-room]] = False
            kept[np.flatnonzero(kind & ~proven)[: -room // 2]] = False
        return self._keep(kept)

    def forget(self, gone: set[str]) -> bool:
        """Returns whether any labelled photo went."""
        theirs = self.snaps.by(gone)
        touched = set(self.snaps.view[theirs].tolist())
        went = self._keep(~theirs)
        for number in touched & self.views.keys():
            looks = self.snaps.look[self.snaps.view == number]
            self.views[number].look = np.sum([_unit(look) for look in looks], axis=0)
        return went

    def _keep(self, kept: Array) -> bool:
        went, self.snaps = self.snaps.labelled[~kept].any(), self.snaps.only(kept)
        # A view stands where its oldest remaining photo does.
        numbers, oldest = np.unique(self.snaps.view, return_index=True)
        self.views = {
            number: View(km=km, look=self.views[number].look)
            for number, km in zip(numbers.tolist(), self.snaps.km[oldest].tolist(), strict=True)
        }
        return bool(went)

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


def _annotate(snaps: Snaps, stations: StationHour) -> bool:
    """Returns whether any photo of that hour has a label."""
    if not (then := snaps.hour == stations.hour).any():
        return False
    if stations.humidity is not None:
        unknown = then & np.isnan(snaps.humidity)
        snaps.humidity = np.where(unknown, stations.humidity, snaps.humidity)
    snaps.air, snaps.labelled = np.where(then, np.nan, snaps.air), snaps.labelled & ~then
    if len(stations.pm25):
        snaps.air[then], _, snaps.labelled[then] = word_at(stations, snaps.km[then])
    return bool(snaps.labelled[then].any())
