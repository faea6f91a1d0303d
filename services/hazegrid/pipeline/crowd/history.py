"""A region's stored photos, grouped into views and labelled with the stations' readings."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import Region
from hazegrid.geostat.distances import distance_matrix
from hazegrid.messages.crowd import PhotoFeatures, StationHour
from hazegrid.messages.public import LATE_HOURS
from hazegrid.photo.table import PhotoTable, device_number, extractor_number
from hazegrid.pipeline.crowd.devices import RETENTION_HOURS, Devices
from hazegrid.pipeline.crowd.stations import estimate_at

SAME_VIEW_SIMILARITY, SAME_VIEW_KM = 0.45, 0.5  # the least cosine, and the greatest distance
MAX_REPEATS = 3  # of one view by one device in an hour; more would only outweigh other devices
# The most photos kept from proven devices. Unproven devices have separate quotas of half the size.
MAX_LABELLED, MAX_UNLABELLED = 4000, 8000
MAX_UNPROVEN, NEARBY_KM = 8, 1.0  # unproven devices that may send photos nearby in one hour
HUMIDITY_HOURS = 3  # for which a humidity reading is used


class View(BaseModel):
    """A scene that has been photographed from about one spot."""

    km: tuple[float, float]  # the position of its oldest stored photo
    descriptor: Packed  # the sum of its photos' descriptors, each scaled to unit length


class PhotoHistory(BaseModel):
    """The photos that a region keeps, to train its photo model and to compare new photos with."""

    photos: PhotoTable = PhotoTable()
    views: dict[int, View] = {}
    last_view: int = 0  # the highest number that a view has been given
    hours: dict[int, StationHour] = {}  # recent readings, for photos that arrive after them

    def add(self, new: PhotoFeatures, region: Region, devices: Devices) -> tuple[PhotoTable, bool]:
        """Stores a photo, unless its device has sent `MAX_REPEATS` of that view this hour.

        Returns the photo as a table of one row, and whether it was stored. Raises `Refused` if the
        device is unproven, and too many other unproven devices have sent photos nearby this hour.
        """
        hour, km = region.hour_of(new.time), region.cells.km(new.lat, new.lon)
        nearby = self.photos.only(np.flatnonzero(self.photos.hour == hour))
        nearby = nearby.only(np.hypot(*(nearby.km - km).T) <= NEARBY_KM)
        others = {f"{number:016x}" for number in nearby.device.tolist()} - {new.device}
        unproven = sum(not devices[code].proven for code in others)
        if unproven >= MAX_UNPROVEN and not devices[new.device].proven:
            raise Refused("limit", "This place has enough photos this hour.")
        photo = PhotoTable.one(
            hour=hour,
            day=new.time.astimezone(region.zone).toordinal(),
            device=device_number(new.device),
            view=self._assign_view(_unit(new.view), *km.tolist()),
            km=km,
            descriptor=new.view,
            features=new.features,
            sun_degrees=new.sun_degrees,
            humidity=self.humidity_before(hour),
            log_pm25=np.nan,
            labelled=False,
        )
        if new.extractor and new.learned is not None:
            photo.learned = new.learned[None].astype(np.float16)
            photo.extractor = np.array([extractor_number(new.extractor)])
        if hour in self.hours:
            _label(photo, self.hours[hour])
        repeats = int(((nearby.device == photo.device) & (nearby.view == photo.view)).sum())
        if is_stored := repeats < MAX_REPEATS:
            self.photos += photo
        return photo, is_stored

    def humidity_before(self, hour: int) -> float:
        """Returns the humidity of the last of the few hours before `hour` that has one, or NaN."""
        recent = (self.hours.get(hour - age) for age in range(1, HUMIDITY_HOURS + 1))
        return next(
            (each.humidity for each in recent if each and each.humidity is not None), np.nan
        )

    def add_readings(self, stations: StationHour) -> bool:
        """Stores an hour's readings, and labels its photos. Returns whether any got a label."""
        self.hours[stations.hour] = stations
        return _label(self.photos, stations)

    def is_near_a_station(self, photo: PhotoTable, radius_km: float) -> bool:
        """Returns whether any station within `radius_km` of the photo has a recent reading."""
        distances = (distance_matrix(each.km, photo.km) for each in self.hours.values())
        return any((each <= radius_km).any() for each in distances)

    def forget_old(self, now: int, devices: Devices) -> bool:
        """Drops expired photos and readings, and the oldest photos beyond the quotas.

        Returns whether a labelled photo was dropped. Proven and unproven devices have separate
        quotas, so new devices cannot displace the photos of proven ones.
        """
        oldest = now - LATE_HOURS - HUMIDITY_HOURS
        self.hours = {hour: each for hour, each in self.hours.items() if hour >= oldest}
        if not len(photos := self.photos):
            return False
        kept = photos.hour >= now - RETENTION_HOURS
        proven = photos.sent_by(code for code, device in devices.known.items() if device.proven)
        for kind, quota in ((photos.labelled, MAX_LABELLED), (~photos.labelled, MAX_UNLABELLED)):
            kept[np.flatnonzero(kind & proven)[:-quota]] = False
            kept[np.flatnonzero(kind & ~proven)[: -quota // 2]] = False
        return self._keep(kept)

    def forget(self, codes: set[str]) -> bool:
        """Removes these devices' photos, and their share of each view's descriptor.

        Returns whether a labelled photo was removed.
        """
        theirs = self.photos.sent_by(codes)
        affected, lost_labels = set(self.photos.view[theirs].tolist()), self._keep(~theirs)
        for number in affected & self.views.keys():
            remaining = self.photos.descriptor[self.photos.view == number]
            self.views[number].descriptor = np.sum([_unit(each) for each in remaining], axis=0)
        return lost_labels

    def _keep(self, kept: Array) -> bool:
        """Keeps only the photos that `kept` selects, and the views that still have a photo.

        Returns whether a labelled photo was dropped.
        """
        lost_labels, self.photos = self.photos.labelled[~kept].any(), self.photos.only(kept)
        numbers, oldest = np.unique(self.photos.view, return_index=True)
        self.views = {
            number: View(km=km, descriptor=self.views[number].descriptor)
            for number, km in zip(numbers.tolist(), self.photos.km[oldest].tolist(), strict=True)
        }
        return bool(lost_labels)

    def _assign_view(self, unit: Array, east: float, north: float) -> int:
        """Adds a unit descriptor to the nearby view that it matches best, or else to a new view.

        Returns that view's number.
        """
        similarity = {
            number: view.descriptor @ unit / max(np.linalg.norm(view.descriptor), 1e-6)
            for number, view in self.views.items()
            if (view.km[0] - east) ** 2 + (view.km[1] - north) ** 2 <= SAME_VIEW_KM**2
        }
        best = max(similarity, key=similarity.__getitem__, default=None)
        if best is not None and similarity[best] >= SAME_VIEW_SIMILARITY:
            self.views[best].descriptor = self.views[best].descriptor + unit
            return best
        self.last_view += 1
        self.views[self.last_view] = View(km=(east, north), descriptor=unit)
        return self.last_view


def _unit(descriptor: Array) -> Array:
    return np.asarray(descriptor / max(np.linalg.norm(descriptor.astype(float)), 1), np.float32)


def _label(photos: PhotoTable, stations: StationHour) -> bool:
    """Gives the photos taken in the readings' hour the concentration that the stations imply.

    A photo counts as labelled only if it was taken near a station. Photos with no humidity also get
    the hour's humidity. Returns whether any of the hour's photos is now labelled.
    """
    if not (rows := photos.hour == stations.hour).any():
        return False
    if stations.humidity is not None:
        unknown = rows & np.isnan(photos.humidity)
        photos.humidity = np.where(unknown, stations.humidity, photos.humidity)
    # New arrays, because those that were loaded from a checkpoint are read-only.
    photos.log_pm25 = np.where(rows, np.nan, photos.log_pm25)
    photos.labelled = photos.labelled & ~rows
    if len(stations.pm25):
        photos.log_pm25[rows], _, photos.labelled[rows] = estimate_at(stations, photos.km[rows])
    return bool(photos.labelled[rows].any())
