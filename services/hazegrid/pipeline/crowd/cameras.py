"""A region's fixed cameras: their frames come in, and the stations' readings label them."""

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.cameras import MAX_CAMERAS, CameraFault, CameraRecord
from hazegrid.domain.errors import RefusalCode, Refused
from hazegrid.domain.region import Region
from hazegrid.geostat.distances import distance_matrix
from hazegrid.messages.crowd import CameraFrame, StationHour
from hazegrid.messages.grid import CameraEstimate
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.crowd.camera import Camera
from hazegrid.pipeline.crowd.history import PhotoHistory
from hazegrid.pipeline.crowd.stations import estimate_at

KEPT_HOURS = 180 * 24  # for a camera's hours, and for a camera that sends nothing more
MAX_LABELLED_HOURS = 400  # that a camera learns from; fitting takes time by their cube
LISTED_HOURS = 7 * 24  # after its last frame, so that a camera that was removed is soon not shown
MAX_FRAMES_AN_HOUR = 120

REFUSALS: dict[CameraFault, tuple[RefusalCode, str]] = {
    "frozen": ("seen-before", "The camera's picture has not changed."),
    "moved": ("new-view", "The camera does not show its usual view."),
    "wet": ("blurred", "The camera's lens seems to be wet or covered."),
    "dirty": ("blurred", "The camera's lens has been obscured for over a day. Clean it."),
    "fog": ("no-sky", "The air is so humid that fog cannot be told from PM2.5."),
    "unreadable": ("unreadable", "The camera's file is damaged, cut short or not a picture."),
}


class Cameras(BaseModel):
    """The cameras that have sent frames, by name."""

    known: dict[str, Camera] = {}
    # By camera and hour, the Unix times of the frames that could still be delivered again.
    received: dict[str, dict[int, list[float]]] = {}

    def delivered_before(self, frame: CameraFrame, hour: int) -> bool:
        return frame.time.timestamp() in self.received.get(frame.camera, {}).get(hour, [])

    def add(self, frame: CameraFrame, history: PhotoHistory, region: Region) -> CameraEstimate:
        """Adds a frame, and returns its camera's estimate for that hour.

        Raises `Refused` if the frame is left out, or is kept but gives no estimate yet.
        """
        hour, camera = region.hour_of(frame.time), self._camera_of(frame, region)
        times = self.received.setdefault(frame.camera, {}).setdefault(hour, [])
        if len(times) >= MAX_FRAMES_AN_HOUR:
            raise Refused("limit", f"A camera may send {MAX_FRAMES_AN_HOUR} frames an hour.")
        times.append(frame.time.timestamp())
        if cause := camera.add(frame, history.humidity_before(hour), region):
            raise Refused(*REFUSALS[cause])
        if hour in history.hours:
            _label(camera, history.hours[hour])
        if not (estimate := camera.estimate(hour, region)):
            raise Refused("no-photo-model", "The camera is still learning, from this frame too.")
        return estimate

    def add_readings(self, stations: StationHour) -> None:
        for camera in self.known.values():
            _label(camera, stations)

    def forget_old(self, now: int, region: Region) -> None:
        """Drops the cameras that have long been silent, and the hours that are of no more use."""
        oldest = region.start_of(now - KEPT_HOURS)
        self.known = {name: each for name, each in self.known.items() if each.last_frame >= oldest}
        self.received = {
            name: {hour: times for hour, times in hours.items() if hour >= now - LATE_HOURS}
            for name, hours in self.received.items()
            if name in self.known
        }
        for camera in (each for each in self.known.values() if each.view):
            # Hours that were compared with the map are kept too, in case the station never returns.
            hours, compared = camera.hours, camera.hours.hour[np.isfinite(camera.hours.log_pm25)]
            newest = [*hours.labelled().hour[-MAX_LABELLED_HOURS:], *compared[-MAX_LABELLED_HOURS:]]
            is_useful = np.isin(hours.hour, newest) & (hours.hour >= now - KEPT_HOURS)
            camera.hours = hours.only(is_useful | (hours.hour >= now - LATE_HOURS))

    def faulty_in(self, frame: CameraFrame, region: Region) -> int | None:
        """Returns a frame's hour, if it is its camera's newest and that camera has a fault."""
        camera = self.known.get(frame.camera)
        is_faulty = camera and camera.fault and camera.last_frame == frame.time
        return region.hour_of(frame.time) if is_faulty else None

    def records(self, now: int, region: Region) -> list[CameraRecord]:
        oldest, cameras = region.start_of(now - LISTED_HOURS), sorted(self.known.items())
        return [camera.record(name) for name, camera in cameras if camera.last_frame >= oldest]

    def _camera_of(self, frame: CameraFrame, region: Region) -> Camera:
        """Returns a frame's camera. One that has been moved for good starts anew."""
        if not (camera := self.known.get(frame.camera)) and len(self.known) >= MAX_CAMERAS:
            self._make_room(frame, region)
        if not camera or camera.has_moved_for_good:
            camera = Camera(lat=frame.lat, lon=frame.lon, last_frame=frame.time)
        self.known[frame.camera] = camera
        return camera

    def _make_room(self, frame: CameraFrame, region: Region) -> None:
        """Drops the camera that has been silent longest, unless all of them are still sending."""
        name, camera = min(self.known.items(), key=lambda each: each[1].last_frame)
        if region.hour_of(camera.last_frame) >= region.hour_of(frame.time) - LATE_HOURS:
            raise Refused("limit", f"A map may have {MAX_CAMERAS} cameras.")
        del self.known[name]


def _label(camera: Camera, stations: StationHour) -> None:
    """Gives a camera's row for an hour the concentration that the stations imply, and humidity."""
    hours, log_pm25, at_station = camera.hours, np.nan, False
    if not (row := hours.hour == stations.hour).any():
        return
    if len(stations.pm25):
        km = stations.settings.cells.km([camera.lat], [camera.lon])
        (log_pm25,), _, (at_station,) = estimate_at(stations, km)
        if at_station:
            nearest = stations.km[distance_matrix(km, stations.km).argmin()]
            camera.station_cell = stations.settings.cells.at_km(*nearest)
    hours.log_pm25 = np.where(row, log_pm25, hours.log_pm25)
    hours.at_station = np.where(row, at_station, hours.at_station)
    if stations.humidity is not None:
        hours.humidity = np.where(row, stations.humidity, hours.humidity)
