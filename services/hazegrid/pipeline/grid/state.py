"""What `grid` remembers of a region's recent hours, and how a record is added to that."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Poi, Station, Traffic, Weather
from hazegrid.domain.region import HOUR, Region
from hazegrid.forecasting.persistence import PersistenceModel
from hazegrid.forecasting.regional import RegionalModel
from hazegrid.geostat.prior.fit import PriorFit
from hazegrid.geostat.prior.model import PriorBuilder
from hazegrid.geostat.space_time import RANGE_HOURS
from hazegrid.messages.grid import Tick, ValidReading
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.local.cameras import CameraLog
from hazegrid.pipeline.grid.local.events import EventLog
from hazegrid.pipeline.grid.local.photos import PhotoLog
from hazegrid.pipeline.grid.records.measurements import MeasurementLog
from hazegrid.pipeline.grid.records.older_hours import OlderHours
from hazegrid.pipeline.grid.records.pois import PoiLog
from hazegrid.pipeline.grid.records.readings import Readings
from hazegrid.pipeline.grid.records.traffic import TrafficLog
from hazegrid.pipeline.grid.records.weather import WeatherLog
from hazegrid.pipeline.grid.records.weather_forecasts import WeatherForecastLog
from hazegrid.storage.memo import Memo
from hazegrid.storage.readings.stations import Stations

TimedRecord = ValidReading | Weather | Traffic
GridRecord = Station | TimedRecord | Poi


class Publication(BaseModel):
    """The last revision of an hour's map that was published, and what it was computed from."""

    revision: int = 0
    fingerprint: str = ""  # of the stations' and the weather's evidence
    provisional: bool = True  # the hour was still open
    tile_fingerprints: dict[int, str] = {}  # of the photos, events and traffic near each tile
    # In a large network, the `geostat.sketches` of the evidence that each tile was computed from.
    tile_sketches: dict[int, list[float]] = {}
    readings: Packed | None = None  # while the hour is open, as `readings_in_use` gives them
    corrected: bool = False  # some of the readings behind the revision before were corrected


class ClockJump(BaseModel):
    """A run of live ticks that are far from the region's clock, and have yet to be confirmed."""

    to: datetime  # the time of the latest of those ticks
    since: datetime  # the time of the first that no record has contradicted


class LastForecast(BaseModel):
    """The last regional forecast that was sent to `forecast`."""

    origin: int
    newest: int | None  # the last hour whose readings it used
    revision: int
    time: datetime  # by the region's clock
    live: bool


class GridState(BaseModel):
    """A region's clock, the records of the hours that late data can change, and fitted models."""

    tick: Tick  # the latest, but with the time of the region's clock
    jump: ClockJump | None = None
    clock_set_at: datetime | None = None  # the time that the clock started at, or was set back to
    stations: Stations = Stations()
    readings: Readings = Readings()
    weather: WeatherLog = WeatherLog()
    weather_forecasts: WeatherForecastLog = WeatherForecastLog()
    older_hours: OlderHours = OlderHours()
    traffic: TrafficLog = TrafficLog()
    pois: PoiLog = PoiLog()
    photos: PhotoLog = PhotoLog()
    cameras: CameraLog = CameraLog()
    events: EventLog = EventLog()
    dirty_hours: list[int] = []  # changed by records that are not yet on the map
    waiting_records: int = 0  # how many such records there are
    work_since_tick: int = (
        0  # the station-hours that batches have had recomputed since the last tick
    )
    receipts: dict[str, Receipt] = {}  # the receipts so far of batches whose last part is to come
    republish_from: int | None = None  # the next tick checks the maps from this hour on
    published: dict[int, Publication] = {}  # by hour
    # The hours whose training rows are yet to be sent, each with the hour in which it last changed.
    pending_samples: dict[int, int] = {}
    prior_fits: dict[int, PriorFit] = {}  # by the first hour that each one serves
    persistence_model: PersistenceModel | None = None
    persistence_key: tuple[int, int] = (0, 0)  # the model is fitted again when this changes
    regional_models: dict[int, RegionalModel] = {}  # at most one, by the hour that its fit was due
    last_forecast: LastForecast | None = None
    forecast_is_outdated: bool = False  # its map or the weather forecasts have changed since

    @cached_property
    def last_prior_builder(self) -> Memo[PriorBuilder]:
        return Memo()

    @property
    def region(self) -> Region:
        return self.tick.settings

    @property
    def open_hour(self) -> int:
        """The hour that the region's clock is in."""
        return self.region.hour_of(self.tick.time)

    @property
    def oldest_hour(self) -> int:
        """The earliest hour that late data may still change. Hours before it are archived."""
        return self.open_hour - LATE_HOURS

    @property
    def newest_hour(self) -> int:
        """The latest hour that gets a map: the open one if live, or the one before in a replay."""
        return self.open_hour if self.tick.live else self.open_hour - 1

    @property
    def hourly_logs(self) -> tuple[MeasurementLog, MeasurementLog, TrafficLog]:
        """The logs whose hours are archived: those of readings, weather and traffic."""
        return self.readings.log, self.weather.log, self.traffic

    def record_logger(self, arrived: datetime | None) -> Callable[[GridRecord], bool]:
        """Returns a function that logs one batch's records, and says if each changed anything.

        If one did, its hour is added to `dirty_hours`. The function raises `Refused` for a record
        that cannot be accepted. `arrived` is when the broker got the batch, if an outside producer
        wrote it.
        """
        find, log, now = self.stations.find_reporting, self.readings.log, self.tick.time.timestamp()
        slots: dict[float, tuple[int, int]] = {}  # most readings share a few time stamps

        def add(record: GridRecord) -> bool:
            if isinstance(record, ValidReading):
                station_id, timestamp, issued, _, values = record
                if timestamp not in slots:
                    slots[timestamp] = self._hour_and_second(record.time, arrived)
                hour, second = slots[timestamp]
                changed = log.add(hour, find(station_id, hour), second, values, issued, now)
            elif isinstance(record, Station):
                since = self.region.hour_of(record.since) if record.since else None
                first = self.stations.add(record, since, self.open_hour)
                hour, changed = max(first or 0, self.oldest_hour), first is not None
            elif isinstance(record, Poi):
                hour, changed = self.open_hour, self.pois.add(record, self.region.cells)
            elif isinstance(record, Traffic):
                hour, _ = self._hour_and_second(record.time, arrived)
                changed = self.traffic.add(hour, record, self.region.cells)
            else:
                hour, second = self._hour_and_second(record.time, arrived)
                changed = self.weather.add(hour, second, record, now)
            if changed and hour not in self.dirty_hours:
                self.dirty_hours.append(hour)
            return changed

        return add

    def discard_fits(self) -> None:
        """Discards the fitted models, so that they are fitted again when they are next needed."""
        self.persistence_model, self.prior_fits = None, {}
        self.discard_regional_model()

    def discard_regional_model(self) -> None:
        self.regional_models, self.forecast_is_outdated = {}, True

    def merge_receipt(self, part: Receipt, is_last: bool) -> Receipt | None:
        """Adds up the receipts of a batch's parts. Returns the total after the last part."""
        if receipt := self.receipts.pop(key := f"{part.half}/{part.batch}", None):
            receipt.include(part)
        if not is_last:
            self.receipts[key] = receipt or part
        return (receipt or part) if is_last else None

    def forget_old(self) -> None:
        """Drops the records and map revisions that no hour from `oldest_hour` on can need.

        Call it only after the hours before `oldest_hour` have been archived.
        """
        oldest = self.oldest_hour
        for log in (*self.hourly_logs, self.photos, self.cameras, self.events):
            log.forget_before(oldest - RANGE_HOURS)  # a map draws on this many earlier hours
        for hour, means in self.readings.forget_old(oldest).items():
            self.older_hours.put(hour, means.qc.summary if means.qc else None)
        self.weather_forecasts.forget_old(oldest)
        self.readings.compress_before(self.open_hour)
        self.published = {hour: each for hour, each in self.published.items() if hour >= oldest}

    def _hour_and_second(self, time: datetime, arrived: datetime | None) -> tuple[int, int]:
        """Returns the hour of a record's time, and the second within that hour.

        Raises `Refused` if the time is too far ahead of the region's clock, or too far behind it.
        """
        now, first_hour = self.tick.time, self.region.first_hour
        hour, into_hour = divmod(time - first_hour, HOUR)
        if time > max(now, arrived or now) + HOUR:
            raise Refused("ahead", self._compared(time, "over an hour ahead of"))
        if hour < (now - first_hour) // HOUR - LATE_HOURS:
            raise Refused("too-late", self._compared(time, f"over {LATE_HOURS} hours behind"))
        return hour, into_hour.seconds

    def _compared(self, time: datetime, relation: str) -> str:
        return f"{time:%FT%H:%MZ} is {relation} the region's clock, {self.tick.time:%FT%H:%MZ}"
