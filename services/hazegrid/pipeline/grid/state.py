"""Everything that the grid remembers of a region, and how records enter it."""

from collections import Counter
from datetime import datetime

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import READING_COLUMNS, Poi, Reading, Station, Traffic, Weather
from hazegrid.domain.region import HOUR, Region
from hazegrid.domain.status import SensorSummary
from hazegrid.messages.grid import Tick
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.evidence import Evidence
from hazegrid.pipeline.grid.outlook import Outlook
from hazegrid.pipeline.grid.prior.lessons import Lesson, Tuning
from hazegrid.pipeline.grid.records.pois import PoiLog
from hazegrid.pipeline.grid.records.readings import Readings
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.records.traffic import TrafficLog
from hazegrid.pipeline.grid.records.weather import WeatherLog
from hazegrid.pipeline.grid.review.fields import doubts_of, field_of, silent_of
from hazegrid.pipeline.grid.review.hindsight import with_hindsight
from hazegrid.pipeline.grid.review.reviewing import Reviewer
from hazegrid.pipeline.grid.review.summaries import summaries_of
from hazegrid.pipeline.grid.street.events import EventLog
from hazegrid.pipeline.grid.street.photos import PhotoLog, Photos
from hazegrid.pipeline.grid.street.street import Street
from hazegrid.pipeline.grid.street.voices import REACH_HOURS

LOOK_BACK_HOURS = REACH_HOURS  # the oldest hour that can be revised still draws on these before it

Observed = Station | Reading | Weather | Traffic | Poi


class Issue(BaseModel):
    """What was last sent for an hour."""

    revision: int = 0
    evidence: str = ""  # a fingerprint
    provisional: bool = True
    streets: dict[int, str] = {}  # a fingerprint for each tile


class Jump(BaseModel):
    """Live ticks that are far from the region's clock, and await confirmation."""

    to: datetime  # the latest of them
    since: datetime  # the first that no record has contradicted


class GridState(BaseModel):
    tick: Tick  # the latest, with the time of the region's clock
    jump: Jump | None = None
    clock_set_at: datetime | None = None  # the time that the clock started at, or was set back to
    stations: Stations = Stations()
    readings: Readings = Readings()
    weather: WeatherLog = WeatherLog()
    traffic: TrafficLog = TrafficLog()
    pois: PoiLog = PoiLog()
    photos: PhotoLog = PhotoLog()
    events: EventLog = EventLog()
    touched: list[int] = []  # hours changed by a batch whose last part is still to come
    receipts: dict[str, Receipt] = {}  # of those batches
    unsettled_from: int | None = None  # later hours have yet to take in a change to this one
    issues: dict[int, Issue] = {}
    unsampled: dict[int, int] = {}  # hours whose training rows wait, and when each last changed
    lessons: dict[int, Lesson] = {}
    outlook: Outlook | None = None
    outlook_basis: tuple[int, int] = (0, 0)

    @property
    def region(self) -> Region:
        return self.tick.settings

    @property
    def open_hour(self) -> int:
        return self.region.hour_of(self.tick.time)

    @property
    def oldest_hour(self) -> int:
        """The first that late data may still revise."""
        return self.open_hour - LATE_HOURS

    @property
    def newest_hour(self) -> int:
        """Of the map: a replay does not estimate the open hour."""
        return self.open_hour if self.tick.live else self.open_hour - 1

    def add(self, record: Observed, arrived: datetime | None) -> bool:
        """Returns whether it changed anything. Raises `Refused`."""
        now, newest = self.tick.time.timestamp(), max(self.tick.time, arrived or self.tick.time)
        if isinstance(record, Station):
            since = self.region.hour_of(record.since) if record.since else None
            is_new_position = self.stations.is_new_position(record)
            changed = self.stations.add(record, since, self.open_hour)
            hour = max(self.open_hour if since is None else since, self.oldest_hour)
            if self.stations.take_listing(record, since, is_new_position):
                changed, hour = True, self.oldest_hour
        elif isinstance(record, Reading):
            hour, second = self._place_in_time(record.time, newest)
            source = str(self.stations.reporting(record.station_id, hour))
            values = tuple(getattr(record, name) for name in READING_COLUMNS)
            issued = record.issued_at.timestamp() if record.issued_at else None
            changed = self.readings.ledger.add(hour, source, second, values, issued, now)
        elif isinstance(record, Poi):
            hour, changed = self.open_hour, self.pois.add(record, self.region.cells)
        elif isinstance(record, Traffic):
            hour, _ = self._place_in_time(record.time, newest)
            changed = self.traffic.add(hour, record, self.region.cells)
        else:
            hour, second = self._place_in_time(record.time, newest)
            changed = self.weather.add(hour, second, record, now)
        if changed and hour not in self.touched:
            self.touched.append(hour)
        return changed

    def relearn(self) -> None:
        """Means that were long settled have changed."""
        self.outlook, self.lessons = None, {}

    def whole_receipt(self, part: Receipt, is_last: bool) -> Receipt | None:
        """Adds up those of a batch's parts."""
        if receipt := self.receipts.pop(key := f"{part.half}/{part.batch}", None):
            receipt.include(part)
        if not is_last:
            self.receipts[key] = receipt or part
        return (receipt or part) if is_last else None

    def evidence(self, hour: int, hindsight: bool = False) -> Evidence | None:
        """None until the first reading: silence is no evidence of clean air."""
        region, readings = self.region, self.readings
        self._reviewer.catch_up(self.open_hour if hindsight else hour, self.open_hour)
        if hindsight:
            readings = with_hindsight(readings, hour)
        if (field := field_of(readings, hour, self.stations, region.cells)) is None:
            return None
        return Evidence(
            field=field,
            sky=self.weather.sky(hour, region.cells),
            local_hour=region.start_of(hour).astimezone(region.zone).hour,
            silent=silent_of(readings, hour, field, self.stations, region.cells),
            doubts=doubts_of(readings, hour, self.stations, region.cells),
        )

    def review(self) -> None:
        """Of whatever hours of the map lack one, as all do after an upgrade."""
        self._reviewer.catch_up(self.newest_hour, self.open_hour)

    def doubted_hours(self, hours: range) -> list[int]:
        """Those whose maps later evidence may revise. A replay's stand as first issued."""
        held = (
            h for h in hours if self.tick.live and h in self.issues and h in self.readings.means
        )
        return [h for h in held if (it := self.readings.means[h].review) and it.doubted.any()]

    def tuning(self, hour: int) -> Tuning:
        """For an hour whose evidence has been gathered."""
        return self._reviewer.tuning(hour)

    @property
    def _reviewer(self) -> Reviewer:
        logs = (self.readings, self.weather, self.traffic, self.pois)
        return Reviewer(self.region, self.stations, *logs, self.lessons)

    def street(self, hour: int) -> Street:
        cells = self.region.cells
        roads = self.traffic.roads(hour, cells, self.events.jams(hour))
        return Street(self._photos(hour), self.events.of_the_air(hour, cells), roads)

    def _photos(self, hour: int) -> Photos:
        ages = [age for age in range(REACH_HOURS + 1) if hour - age in self.photos.hours]
        shots = [(age, shot) for age in ages for shot in self.photos.hours[hour - age]]
        changes = {age: self.readings.change(hour - age, hour, self.stations) for age in ages}
        # A device has one voice an hour, however many cells it visits.
        cells = Counter((age, shot.device) for age, shot in shots)
        split = np.array([cells[age, shot.device] for age, shot in shots])
        return Photos(
            km=self.region.cells.centres_km(np.array([shot.cell for _, shot in shots], int)),
            ages=np.array([age for age, _ in shots]),
            # The more the air has moved since, the less a photo says of it.
            variances=split * [shot.error**2 + changes[age] ** 2 / 4 for age, shot in shots],
            doubts=split * [shot.doubt for _, shot in shots],
            lasting=np.array([shot.lasting for _, shot in shots]),
            air=np.array([shot.air + changes[age] for age, shot in shots]),
        )

    def sensor_summaries(self) -> dict[int, SensorSummary]:
        """By station number."""
        return summaries_of(self._reviewer, self.open_hour)

    def forget_old(self) -> None:
        oldest = self.oldest_hour
        logs = (self.readings.ledger, self.weather.ledger, self.traffic, self.photos, self.events)
        for log in logs:
            log.forget_before(oldest - LOOK_BACK_HOURS)
        self.readings.forget_old(oldest)
        self.issues = {hour: issue for hour, issue in self.issues.items() if hour >= oldest}

    def _place_in_time(self, time: datetime, newest: datetime) -> tuple[int, int]:
        hour = self.region.hour_of(time)
        if time > newest + HOUR:
            raise Refused("ahead", self._beside_now(time, "over an hour ahead of"))
        if hour < self.oldest_hour:
            raise Refused("too-late", self._beside_now(time, f"over {LATE_HOURS} hours behind"))
        return hour, (time - self.region.start_of(hour)).seconds

    def _beside_now(self, time: datetime, relation: str) -> str:
        return f"{time:%FT%H:%MZ} is {relation} the region's clock, {self.tick.time:%FT%H:%MZ}"
