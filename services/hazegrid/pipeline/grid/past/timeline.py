"""Joins a region's live and archived hours, and tracks which of them have to be recomputed."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.geostat.history import HISTORY_HOURS
from hazegrid.geostat.prior.fit import RECENT_HOURS
from hazegrid.messages.grid import ValidReading
from hazegrid.messages.public import MAX_PAST_DAYS, Message
from hazegrid.pipeline.grid.past.hour_set import HourSet
from hazegrid.pipeline.grid.past.hours import (
    are_alike,
    mean_rows,
    values_in_use,
    with_live_means,
    with_weather_and_traffic,
)
from hazegrid.pipeline.grid.past.schedule import RepairSchedule
from hazegrid.pipeline.grid.publishing import publish_or_retract
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.readings.archive import DAY, ReadingsArchive
from hazegrid.storage.readings.hours import ArchivedMean, InUse, MeanOrigin, MeansTable, Values
from hazegrid.storage.readings.index import Catalogue
from hazegrid.storage.store import Store

PAGE_HOURS = MAX_PAST_DAYS * DAY  # one message deals with at most this many hours


class PastState(BaseModel):
    """What `grid` checkpoints about a region's past: its archive, and the work left to do."""

    catalogue: Catalogue = Catalogue()
    withdrawn: dict[int, HourSet] = {}  # by station number
    former_stations: list[int] = []  # the numbers of those that are known only from a backfill
    schedule: RepairSchedule = RepairSchedule()
    to_withdraw: dict[int, HourSet] = {}  # the part of `withdrawn` that is yet to be carried out
    # The next six fields belong to the round of repair that is under way.
    changes: int = 0  # counts the changed periods, in all rounds so far
    retrained: int = 0  # the value of `changes` that the forest was last rebuilt for
    map_in_flight: bool = False  # the last step's map may not be in the history yet
    # These hours get new quality control, and new training rows if they are in `to_issue` too.
    to_sample: HourSet = HourSet()
    to_issue: HourSet = HourSet()  # these get a new map
    needs_refit: bool = False  # the live state's means of archived hours have changed
    backfill: GridState | None = None  # a backfill's last hours, which its next batch may continue
    scratch: GridState | None = None  # a repair's replay of the archive, up to its own open hour


class Timeline:
    """One region's live state and archive, seen as a single run of hours."""

    def __init__(self, store: Store, live: GridState, past: PastState) -> None:
        self.store, self.live, self.past = store, live, past
        self.archive = ReadingsArchive(store, live.region.name, past.catalogue)
        # A lost or restored checkpoint must not give archived stations' numbers to others.
        if len(live.stations.entries) < len(self.archive.indexed_stations.entries):
            live.stations = self.archive.indexed_stations

    def is_live(self, hour: int) -> bool:
        """Returns whether an hour belongs to the live state. Earlier ones are in the archive."""
        return hour >= self.live.oldest_hour

    def archive_hours(self, hours: range) -> None:
        """Copies what the live state holds of these hours to the archive, as closed hours."""
        live = self.live
        held = set(live.published).union(*(log.hours for log in live.hourly_logs))
        for hour in sorted(hour for hour in held if hour in hours):
            if hour in live.dirty_hours:
                live.readings.average(hour)
                live.dirty_hours.remove(hour)
            if (means := live.readings.means.get(hour)) and not means.qc:
                run_quality_control(live, hour, closed_before=max(live.open_hour, hours.stop))
            # A damaged file must not stop the region's clock.
            archived = with_weather_and_traffic(self.archive.get(hour, strict=False), live, hour)
            archived = with_live_means(archived, means)
            archived.in_use = values_in_use(means)
            archived.revision = live.published[hour].revision if hour in live.published else 0
            self.archive.put(hour, archived)

    def means(self, hour: int, stations: Collection[int] | None = None) -> dict[int, ArchivedMean]:
        """Returns any hour's means by station number, including the withdrawn ones.

        Only the rows of `stations` are unpacked, or by default all rows.
        """
        live = self.live.readings.means.get(hour) if self.is_live(hour) else None
        archived = self.archive.get(hour).means.rows(stations)
        return archived | mean_rows(live, MeanOrigin.LIVE, stations)

    def means_table(self, hour: int) -> MeansTable:
        """Returns what `means` does for all the stations, as arrays."""
        archived, live = self.archive.get(hour), self.live.readings.means.get(hour)
        return (with_live_means(archived, live) if self.is_live(hour) else archived).means

    def weather(self, hour: int) -> dict[str, Values]:
        """Returns any hour's mean weather, by site."""
        return (
            self.live.weather.means(hour) if self.is_live(hour) else self.archive.get(hour).weather
        )

    def in_use(self, hour: int) -> InUse:
        """Returns the calibrated PM2.5 of each reading that an hour's map uses."""
        if self.is_live(hour):
            return values_in_use(self.live.readings.means.get(hour))
        return self.archive.get(hour).in_use

    def hours(self, start: int, stop: int) -> Iterator[int]:
        """Yields the hours of a period up to the open one, skipping the archive's empty days."""
        oldest = self.live.oldest_hour
        days = (range(d * DAY, (d + 1) * DAY) for d in self.archive.days() if d >= start // DAY)
        archived = (hour for hour in chain(*days) if start <= hour < min(stop, oldest))
        return chain(archived, range(max(start, oldest), min(stop, self.live.open_hour + 1)))

    def first_page(self, start: int, stop: int) -> tuple[list[int], datetime | None]:
        """Returns the first `PAGE_HOURS` hours that `hours` yields for a period.

        It also returns the time at which the next page starts, or None if this page is the last.
        """
        hours = [*islice(self.hours(start, stop), PAGE_HOURS + 1)]
        return hours, self.live.region.start_of(hours.pop()) if hours[PAGE_HOURS:] else None

    def check_not_withdrawn(self, reading: ValidReading) -> None:
        """Raises `Refused` if a reading's station is unknown, or was withdrawn for its hour."""
        withdrawn = self.past.withdrawn.get(self.live.stations.find(reading.station_id))
        if withdrawn and self.live.region.hour_of(reading.time) in withdrawn:
            raise Refused(
                "withdrawn",
                f"the readings of {reading.station_id} for {reading.time:%FT%H:%MZ} were "
                "withdrawn; `hazegrid repair --replace` takes new ones",
            )

    def note_change(self, hour: int) -> None:
        """Notes that an hour's records have changed, so that the next round of repair redoes it."""
        self.past.schedule.note_change(self.live.tick.time).hours.add(hour, hour + 1)

    def start_round(self) -> None:
        """Starts a round of repair. The pending changes join any work that the last round left."""
        past, schedule = self.past, self.past.schedule
        if not (pending := schedule.pending):
            return
        schedule.pending, schedule.last_round = None, self.live.tick.time
        for start, stop in pending.hours.spans:
            for hour in range(start, stop):
                self.queue_maps(hour)
            # Screening remembers for this long, so later readings may get other flags.
            past.to_sample.add(start, min(stop + HISTORY_HOURS, self.live.newest_hour + 1))
            past.changes += 1
            if past.scratch and start < past.scratch.open_hour:
                past.scratch = None

    def queue_maps(self, hour: int) -> None:
        """Queues an hour for new training rows and a new map, in the present round of repair.

        The next `RECENT_HOURS` are queued too, because their priors are fitted to this hour's
        errors.
        """
        for queue in (self.past.to_sample, self.past.to_issue):
            queue.add(hour, min(hour + RECENT_HOURS, self.live.newest_hour) + 1)

    def apply_live_changes(self, changed: Collection[int]) -> Iterator[Message]:
        """Recomputes the live hours whose readings a backfill or a withdrawal has changed.

        Only the last few hours' maps are published at once. The others wait for a round of repair.
        """
        if not changed:
            return
        live = self.live
        with self._rechecking(min(changed), self.note_change):
            for hour in sorted(changed):
                live.readings.average(hour)
                self.note_change(hour)
            live.readings.recompute_last_hours({*changed})
        for hour in range(
            max(min(changed), live.open_hour - STALE_AFTER_HOURS), live.newest_hour + 1
        ):
            yield from publish_or_retract(live, hour)

    def refit_live(self) -> None:
        """Redoes the live hours' quality control and fits, if a repair changed earlier means."""
        if self.past.needs_refit:
            with self._rechecking(self.live.oldest_hour, self.queue_maps):
                self.past.needs_refit = False

    @contextmanager
    def _rechecking(self, first: int, on_change: Callable[[int], None]) -> Iterator[None]:
        """After the block, discards the fits and redoes quality control from the hour `first` on.

        `on_change` is called for each hour whose values in use then differ from those before.
        """
        live, means = self.live, self.live.readings.means
        before = {h: values_in_use(means.get(h)) for h in range(first, live.newest_hour + 1)}
        yield
        live.discard_fits()
        for hour in before.keys() & means.keys():
            means[hour].qc = None
        run_quality_control(live, live.newest_hour)
        for hour, was in before.items():
            if not are_alike(was, values_in_use(means.get(hour))):
                on_change(hour)
