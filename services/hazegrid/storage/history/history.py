"""Reads and writes a region's hourly maps in the object store.

Each revision is first written as a loose file, `hours/TIME.REVISION`. A few hours after a UTC day
ends, its loose files are packed into `weeks/MONDAY` and deleted. A reader takes the highest
revision that it finds in either place.

A writer that is killed, or that resumes late, cannot lower a revision. A loose file's name
determines its content, and a week's file is replaced only by compare-and-swap.
"""

import logging
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.formats.envelope import Unreadable
from hazegrid.storage import damage
from hazegrid.storage.history.files import DayPart, FileChanged, HistoryFile, TimeRange, encode_file
from hazegrid.storage.history.hours import ALL_FIELDS, SUMMARY_FIELDS, HourMap, HourStack
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, S3Store, Store

LOOSE_BLOCK_CELLS = 4096
PACKED_BLOCK_CELLS = 256  # smaller blocks compress worse; larger ones slow reading a cell's year
PACKING_DELAY = timedelta(hours=4)  # nearly all of an hour's readings have arrived after this long
WEEK = timedelta(weeks=1)
INSTANT = timedelta(microseconds=1)
ALWAYS = TimeRange(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
WEEKS_AT_ONCE = 54  # when reading a single cell
CHECKSUM_BYTES = 128  # at the start of a file, these hold the checksum of its header
ATTEMPTS = 10  # to read files that are being packed or replaced
# Other files in the folders, such as a file browser's thumbnails, are ignored.
LOOSE_NAME = re.compile(r"(\d{4}-\d\d-\d\dT\d{4}Z)\.(\d+)")
WEEK_NAME = re.compile(r"\d{4}-\d\d-\d\d")

logger = logging.getLogger(__name__)
fetchers = ThreadPoolExecutor(16, "history")  # S3 has high latency, but serves requests in parallel


class HourRevision(NamedTuple):
    """Identifies one version of an hourly map, by the hour's start and the revision number."""

    time: datetime
    revision: int


class History:
    """The stored maps of one region.

    Any number of processes may read, while one process writes and another deletes old hours.

    `clamp_to_now` returns the present in place of a time in the future. It keeps a map that a wrong
    clock issued too early from counting as the newest.
    """

    def __init__(
        self,
        store: Store,
        region: str,
        folder: str = "history",
        clamp_to_now: Callable[[datetime], datetime] = lambda time: time,
    ) -> None:
        self._store, self._remote = store, isinstance(store, S3Store)
        self._region, self.clamp_to_now = region, clamp_to_now
        self._hours = region_key(region, folder, "hours")
        self._weeks = region_key(region, folder, "weeks")

    def newest(self) -> HourRevision | None:
        """Returns the time and revision of the newest map that is not in the future, if any."""
        loose = self._loose()  # the last stored hour is never packed or deleted
        if not loose or (present := self.clamp_to_now(loose[-1].time)) == loose[-1].time:
            return max(loose, default=None)
        found = [each for each in loose if each.time <= present]
        for monday in [each for each in self._mondays() if each <= present][-2:]:
            file = HistoryFile.open(self._store, self._week_key(monday))
            labels = (label for entry in (file.entries if file else ()) for label in entry.labels)
            found += [
                HourRevision(each.time, each.revision) for each in labels if each.time <= present
            ]
        return max(found, default=None)

    def latest(self) -> datetime | None:
        """Returns the start of the newest hour that has a map, if any."""
        return newest.time if (newest := self.newest()) else None

    def earliest(self) -> datetime | None:
        """Returns the start of the oldest hour that has a readable map, if any."""
        times = [each.time for each in self._loose()[:1]]
        for monday in self._mondays():
            try:
                file = HistoryFile.open(self._store, self._week_key(monday))
            except Unreadable as error:  # only queries for that week should fail
                logger.error("%s", error)
                continue
            if file and file.entries:
                return min([*times, file.entries[0].labels[0].time])
        return min(times, default=None)

    def read(self, time: datetime, cells: Array | None = None) -> HourMap | None:
        """Returns the map of the hour that starts at `time`, or None if there is none.

        `cells` is an ascending array that limits the map to those cells.
        """
        return found.hour(0) if (found := self._read_stack(time, cells)) else None

    def version(self, time: datetime) -> Hashable:
        """Returns a value that changes whenever the hour that starts at `time` does.

        It is far quicker to find than the hour's revision. It may also change with other hours.
        """
        loose = [each.revision for each in self._loose() if each.time == time]
        week = self._store.get_ranges(self._week_key(time), [(0, CHECKSUM_BYTES)])
        return *loose, *(week or ())

    def days(
        self,
        start: datetime,
        end: datetime,
        cells: Array | None = None,
        fields: int = SUMMARY_FIELDS,
    ) -> Iterator[HourStack]:
        """Yields the stored hours from `start` up to `end`, one UTC day at a time.

        Only the first `fields` of `FIELDS` are read. Raises `Unreadable` for a damaged file.
        """
        weeks = WEEKS_AT_ONCE if cells is not None and len(cells) == 1 else 1
        while start < end:
            period = TimeRange(start, min(_monday(start) + weeks * WEEK, end))
            for parts in _by_day(self._fetch(period, cells)):
                yield _joined(parts, period, cells, fields)
            start = period.end

    def write(self, hour: HourMap) -> None:
        """Stores an hour's map, unless the same or a higher revision is already stored.

        Cells that the map omits keep their stored values. Writing a new latest hour also packs the
        hourly files of finished days into their weekly files.
        """
        own = HourRevision(hour.metadata.time.astimezone(UTC), hour.metadata.revision)
        loose = self._loose()
        newest = not loose or loose[-1].time < own.time
        period = TimeRange(own.time, own.time + INSTANT)
        stored = [] if newest else self._fetch(period, cells=np.zeros(0, int))  # only the headers
        labels = (label for part in stored for label in part.entry.labels[part.rows(period)])
        if all(label.revision < own.revision for label in labels):
            stack = HourStack.of(hour)
            is_whole = all(np.array_equal(part.cells, stack.cells) for part in stored)
            older = None if is_whole else self._read_stack(own.time)
            part = DayPart.of([stack.over(older) if older else stack], LOOSE_BLOCK_CELLS)
            self._store.put(self._key(own), encode_file([part]))
        self._delete([each for each in loose if each.time == own.time and each < own])
        # A new provisional hour also starts packing, as a wrong clock may have stored later hours.
        if newest or (hour.metadata.provisional and not stored):
            self._pack(loose, before=own.time - PACKING_DELAY)

    def pack_days_before(self, time: datetime) -> None:
        """Packs the hourly files of all UTC days before the day of `time` into weekly files.

        `time` must be an hour that has a stored map, so that the newest hour is never packed.
        """
        self._pack(self._loose(), before=time.astimezone(UTC))

    def forget_before(self, time: datetime) -> None:
        """Deletes the hours that start before `time`, but always keeps the newest hour."""
        loose = self._loose()
        if not loose:
            return
        kept = TimeRange(min(time, loose[-1].time), ALWAYS.end)
        self._delete([each for each in loose if each.time < kept.start])
        for monday in self._mondays():
            if monday + WEEK <= kept.start:
                self._store.delete(self._week_key(monday))
            elif monday < kept.start:
                with suppress(Conflict):  # the writer changed the file; the next call will retry
                    self._trim(self._week_key(monday), kept)

    def _read_stack(self, time: datetime, cells: Array | None = None) -> HourStack | None:
        return next(self.days(time, time + INSTANT, cells, ALL_FIELDS), None)

    def _fetch(self, period: TimeRange, cells: Array | None) -> list[DayPart]:
        def parts_of(key: str) -> list[DayPart]:
            if file := HistoryFile.open(self._store, key):
                return file.parts(period, cells)
            if key.startswith(self._hours):
                raise FileChanged(f"{key} is gone")
            return []

        first = _monday(period.start)
        count = (period.end - INSTANT - first) // WEEK + 1
        weeks = [self._week_key(first + number * WEEK) for number in range(count)]
        attempts = ATTEMPTS
        while True:
            # List loose files before reading weeks, or an hour being packed could be missed.
            within = (each for each in self._loose() if period.start <= each.time < period.end)
            loose = {each.time: self._key(each) for each in within}
            keys = [*loose.values(), *weeks]
            try:
                found = fetchers.map(parts_of, keys) if self._remote else map(parts_of, keys)
                return [part for parts in found for part in parts]
            except FileChanged as error:
                if not (attempts := attempts - 1):
                    damage.report_damage(
                        self._region, damage.current_service.get(), str(error), error
                    )
                    raise

    def _pack(self, loose: Sequence[HourRevision], before: datetime) -> None:
        older = (each for each in loose if each.time.date() < before.date())
        for day, files in groupby(older, lambda each: each.time.date()):
            try:
                self._pack_day([*files])
            except Conflict:
                pass  # they stay loose, and the next hour tries again
            except Unreadable as error:  # new hours must still be stored
                logger.error("the history of %s cannot be packed: %s", day, error)

    def _pack_day(self, loose: Sequence[HourRevision]) -> None:
        key, day = self._week_key(loose[0].time), loose[0].time.date()
        parts, tag = self._read_whole(key)
        for each in loose:
            parts += self._read_whole(self._key(each))[0]
        days = [
            _packed(each, ALWAYS) if each[0].time.date() == day else each[0]
            for each in _by_day(parts)
        ]
        if days:
            self._store.swap(key, encode_file(days), tag)
        self._delete(loose)

    def _trim(self, key: str, kept: TimeRange) -> None:
        parts, tag = self._read_whole(key)
        if parts and parts[0].time < kept.start:
            parts = [part for part in parts if part.entry.labels[-1].time >= kept.start]
            first = [_packed(parts[:1], kept)] if parts else []
            # Write the file even if it is empty: a delete could lose a day that was just added.
            self._store.swap(key, encode_file([*first, *parts[1:]]), tag)

    def _read_whole(self, key: str) -> tuple[list[DayPart], str | None]:
        """Reads all the days in a history file, and returns them with its tag for `Store.swap`."""
        if not (found := self._store.get_tagged(key)):
            return [], None
        return HistoryFile(self._store, key, found[0]).parts(ALWAYS, None), found[1]

    def _loose(self) -> list[HourRevision]:
        names = filter(None, map(LOOSE_NAME.fullmatch, self._store.names(self._hours)))
        found = ((_parse_name(name[1]), int(name[2])) for name in names)
        return sorted(HourRevision(time, revision) for time, revision in found if time)

    def _mondays(self) -> list[datetime]:
        names = filter(WEEK_NAME.fullmatch, self._store.names(self._weeks))
        return [*filter(None, map(_parse_name, names))]

    def _delete(self, loose: Sequence[HourRevision]) -> None:
        for each in loose:
            self._store.delete(self._key(each))

    def _key(self, loose: HourRevision) -> str:
        return f"{self._hours}/{loose.time:%Y-%m-%dT%H%MZ}.{loose.revision}"

    def _week_key(self, time: datetime) -> str:
        return f"{self._weeks}/{_monday(time).date()}"


def _parse_name(name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(name).replace(tzinfo=UTC)
    except ValueError:
        return None


def _monday(time: datetime) -> datetime:
    day = time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return day - timedelta(days=day.weekday())


def _by_day(parts: Sequence[DayPart]) -> list[list[DayPart]]:
    parts = sorted(parts, key=lambda part: part.time.date())
    return [[*same_day] for _, same_day in groupby(parts, lambda part: part.time.date())]


def _joined(
    parts: Sequence[DayPart], period: TimeRange, cells: Array | None, fields: int
) -> HourStack:
    return HourStack.joined([part.decompress(period, cells, fields) for part in parts])


def _packed(parts: Sequence[DayPart], period: TimeRange) -> DayPart:
    """Merges one day's stored parts into one part, which keeps only the hours in `period`.

    It works on `LOOSE_BLOCK_CELLS` cells at a time, to limit the memory that it uses.
    """
    cells = np.unique(np.concatenate([*{p.entry.cells: p.cells for p in parts}.values()]))
    stripes = np.split(cells, range(LOOSE_BLOCK_CELLS, len(cells), LOOSE_BLOCK_CELLS))
    joined = (_joined(parts, period, stripe, ALL_FIELDS) for stripe in stripes)
    return DayPart.of(joined, PACKED_BLOCK_CELLS)
