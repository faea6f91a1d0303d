"""What is kept of one fixed camera, and how each of its frames adds to that."""

import math
from datetime import datetime, timedelta

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed, from_log
from hazegrid.domain.cameras import FOG_HUMIDITY, CameraFault, CameraReading, CameraRecord, Stage
from hazegrid.domain.quantiles import Z_95
from hazegrid.domain.region import Region
from hazegrid.domain.sun import sun_vector
from hazegrid.messages.crowd import CameraFrame
from hazegrid.messages.grid import CameraEstimate
from hazegrid.photo.camera.model import CameraHours, CameraModel, CameraScore
from hazegrid.photo.camera.view import View, is_repeat, light_of
from hazegrid.photo.model import PhotoMeasurement

HOURS_TO_LEARN, MAX_HOURS_TO_LEARN = 8, 24  # of which one frame each shows a new camera's view
REMEMBERED_PICTURES = 24  # a cache may serve several old pictures in turn
# Many cameras renew their picture only once an hour, and drops dry within a day.
FROZEN_AFTER, DIRTY_AFTER = timedelta(hours=2), timedelta(hours=24)
MOVED_HOURS, MOVED_SHARE = 12, 0.6  # of the frames of so many hours, after which it starts anew
SAME_PLACE_KM = 0.2
MAX_EXCESS = 0.3  # beyond this `CameraModel.excess`, only the humidity can tell smog from fog


class Camera(BaseModel):
    """One camera's view, the measures of its past hours, and its faults."""

    lat: float
    lon: float
    last_frame: datetime
    frames: int = 0
    left_out: dict[str, int] = {}
    view: View | None = None
    first_frames: list[Packed] = []  # until it has a view: one for each row of `hours`
    hours: CameraHours = CameraHours()
    pictures: list[Packed] = []  # `light_of` the last frames that differed
    changed: datetime | None = None  # when the last of those came
    fault: CameraFault | None = None
    fault_since: datetime | None = None
    moved: dict[int, list[bool]] = {}  # by hour, whether each frame showed another view
    station_cell: int | None = None  # that of the nearby station that it was last compared with
    score: CameraScore = CameraScore(0, 0)
    reading: CameraReading | None = None

    @property
    def has_moved_for_good(self) -> bool:
        frames = [each for of_hour in self.moved.values() for each in of_hour]
        return len(self.moved) >= MOVED_HOURS and sum(frames) > MOVED_SHARE * len(frames)

    def add(self, frame: CameraFrame, humidity: float, region: Region) -> CameraFault | None:
        """Adds a frame to its hour's measures, or else returns why it is left out."""
        hour, tiles = region.hour_of(frame.time), frame.tiles
        cause, self.frames = self._cause_to_leave_out(frame, humidity, region), self.frames + 1
        if frame.time >= self.last_frame:  # a late frame says nothing of the camera's present state
            self.last_frame = frame.time
            cause = self._update_fault(cause, hour)
        if cause:
            self.left_out[cause] = self.left_out.get(cause, 0) + 1
            return cause
        assert tiles is not None
        day = frame.time.astimezone(region.zone).toordinal()
        conditions = {"sun": sun_vector(frame.time, self.lat, self.lon), "humidity": humidity}
        if self.view:
            self.view.adapt(tiles)
            haze, sky = self.view.measure(tiles)
            self.hours = self.hours.with_frame(hour, day, haze=haze, sky=sky, **conditions)
        elif hour not in self.hours.hour:
            self.hours = self.hours.with_frame(hour, day, haze=0, sky=0, **conditions)
            self.first_frames.insert(int(np.searchsorted(self.hours.hour, hour)), tiles)
            self._find_view()
        return None

    def estimate(self, hour: int, region: Region) -> CameraEstimate | None:
        """Reads an hour's air from its frames so far, by what all the other hours have taught."""
        if not (self.view and (own := self.hours.hour == hour).any()):
            return None
        model, frames = CameraModel(self.hours.only(~own), hour), self.hours.only(own)
        found = model.read(frames)
        if hour == region.hour_of(self.last_frame):
            self.score, self.reading = model.score, found and _reading(found, region.start_of(hour))
        if not found:
            return None
        (air, error, lasting), excess = found, model.excess(frames)
        may_be_fog = excess > MAX_EXCESS and np.isnan(frames.humidity[0])
        validated = model.score.validated and not may_be_fog
        return CameraEstimate(
            air=air, error=error, lasting=lasting, validated=validated, at_least=excess > 0
        )

    def cell_of_estimates(self, own: int) -> int:
        """Returns where its estimates hold: at the station that it has learned to read, if any."""
        return self.station_cell if self.score.at_station and self.station_cell is not None else own

    def record(self, name: str) -> CameraRecord:
        score, view = self.score, self.view
        return CameraRecord(
            **{field: value for field, value in self if field not in ("hours", "score")},
            name=name,
            stage=self._stage,
            masked_share=round(float(1 - (view.sky | view.ground).mean()), 2) if view else None,
            compared_with=("station" if score.at_station else "map") if score.hours else None,
            hours=score.hours,
            days=score.days,
            correlation=_rounded(score.correlation),
            error_factor=None if score.error is None else _rounded(math.exp(score.error)),
            skill=_rounded(score.skill),
        )

    @property
    def _stage(self) -> Stage:
        if not self.view:
            return "new" if len(self.first_frames) < HOURS_TO_LEARN else "no-skyline"
        if self.score.error is None:
            return "learning"
        return "validated" if self.score.validated else "in-use"

    def _cause_to_leave_out(
        self, frame: CameraFrame, humidity: float, region: Region
    ) -> CameraFault | None:
        """Checks one frame, and remembers its picture."""
        if frame.tiles is None:
            return "unreadable"
        light, km = light_of(frame.tiles), region.cells.km
        if any(is_repeat(light, each) for each in self.pictures):
            return "frozen"
        self.pictures = [*self.pictures, light.astype(np.float16)][-REMEMBERED_PICTURES:]
        if math.dist(km(self.lat, self.lon), km(frame.lat, frame.lon)) > SAME_PLACE_KM:
            return "moved"
        if humidity > FOG_HUMIDITY:
            return "fog"
        fault = self.view.fault(frame.tiles) if self.view else None
        return "wet" if fault == "obscured" else fault

    def _update_fault(self, cause: CameraFault | None, hour: int) -> CameraFault | None:
        """Sets the fault from the newest frame's cause, and returns that as it is to be counted."""
        now, since = self.last_frame, self.fault_since or self.last_frame
        if cause == "frozen":
            if self.changed and now - self.changed > FROZEN_AFTER:
                self.fault, self.fault_since = cause, self.changed
            return cause
        self.changed = now
        if cause in (None, "moved"):
            self.moved.setdefault(hour, []).append(cause == "moved")
            self.moved = dict(sorted(self.moved.items())[-MOVED_HOURS:])
        if cause == "wet" and self.fault in ("wet", "dirty"):
            self.fault = "dirty" if now - since > DIRTY_AFTER else "wet"
        elif cause != self.fault:
            self.fault, self.fault_since = cause, now if cause else None
        return self.fault

    def _find_view(self) -> None:
        """Learns the view from the first frames, if they show one, and then measures them."""
        self.first_frames = frames = self.first_frames[-MAX_HOURS_TO_LEARN:]
        self.hours = self.hours.only(slice(-MAX_HOURS_TO_LEARN, None))
        if len(frames) >= HOURS_TO_LEARN and (view := View.learn(np.array(frames))):
            measures: list[Array] = [*map(np.array, zip(*map(view.measure, frames), strict=True))]
            self.hours.haze, self.hours.sky = measures
            self.hours.extremes = np.column_stack([self.hours.depth] * 2)
            self.hours = self.hours.only(np.array([not view.fault(each) for each in frames]))
            self.view, self.first_frames = view, []


def _reading(found: PhotoMeasurement, time: datetime) -> CameraReading:
    low, pm25, high = from_log(found.log_pm25 + found.error * np.array([-Z_95, 0, Z_95])).round(1)
    return CameraReading(time=time, pm25=pm25, low=low, high=high)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)
