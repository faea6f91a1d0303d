"""A region's history in the store.

Each revision is first a loose file, `hours/TIME.REVISION`. Once a day has settled, its hours are
packed into `weeks/MONDAY`, and their loose files deleted. A reader takes the highest revision that
it finds in either. No write can take one backwards, whenever its writer is killed or wakes: a loose
file's name fixes its content, and a week is replaced only by `Store.swap`.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.formats.envelope import Unreadable
from hazegrid.storage import damage
from hazegrid.storage.history.files import Changed, File, Part, Period, file_of
from hazegrid.storage.history.hours import ALL_FIELDS, SUMMARY_FIELDS, HourMap, Hours
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, S3Store, Store

LOOSE_BLOCK_CELLS = 4096
PACKED_BLOCK_CELLS = 256  # smaller would pack worse, and larger would slow a cell's year
SETTLED = timedelta(hours=4)  # by then nearly all of an hour's readings are in
WEEK = timedelta(weeks=1)
INSTANT = timedelta(microseconds=1)
ALWAYS = Period(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
WEEKS_AT_ONCE = 54  # of one cell
ATTEMPTS = 10
# Anything else in the folders is not ours: a file browser's thumbnails, say.
LOOSE_NAME = re.compile(r"(\d{4}-\d\d-\d\dT\d{4}Z)\.(\d+)")
WEEK_NAME = re.compile(r"\d{4}-\d\d-\d\d")

logger = logging.getLogger(__name__)
fetchers = ThreadPoolExecutor(16, "history")  # S3 is slow to answer, but answers many at once


class Loose(NamedTuple):
    time: datetime
    revision: int


class History:
    """Any number of processes may read, while one writes and another forgets.

    `not_future` brings a time that has yet to come back to the present. An hour that a wrong clock
    issued too early is then not the newest.
    """

    def __init__(
        self,
        store: Store,
        region: str,
        folder: str = "history",
        not_future: Callable[[datetime], datetime] = lambda time: time,
    ) -> None:
        self._store, self._remote = store, isinstance(store, S3Store)
        self._region, self.not_future = region, not_future
        self._hours = region_key(region, folder, "hours")
        self._weeks = region_key(region, folder, "weeks")

    def newest(self) -> Loose | None:
        loose = self._loose()  # the last hour of all is never packed, nor forgotten
        if not loose or (present := self.not_future(loose[-1].time)) == loose[-1].time:
            return max(loose, default=None)
        found = [each for each in loose if each.time <= present]
        for monday in [each for each in self._mondays() if each <= present][-2:]:
            file = File.open(self._store, self._week_key(monday))
            labels = (label for entry in (file.entries if file else ()) for label in entry.labels)
            found += [Loose(each.time, each.revision) for each in labels if each.time <= present]
        return max(found, default=None)

    def latest(self) -> datetime | None:
        return newest.time if (newest := self.newest()) else None

    def earliest(self) -> datetime | None:
        times = [each.time for each in self._loose()[:1]]
        for monday in self._mondays():
            try:
                file = File.open(self._store, self._week_key(monday))
            except Unreadable as error:  # only those who ask for that week need fail
                logger.error("%s", error)
                continue
            if file and file.entries:
                return min([*times, file.entries[0].labels[0].time])
        return min(times, default=None)

    def read(self, time: datetime, cells: Array | None = None) -> HourMap | None:
        """The hour that starts then: all its cells, or those of a sorted list that it has."""
        found = next(self.days(time, time + INSTANT, cells, ALL_FIELDS), None)
        return found.hour(0) if found else None

    def days(
        self,
        start: datetime,
        end: datetime,
        cells: Array | None = None,
        fields: int = SUMMARY_FIELDS,
    ) -> Iterator[Hours]:
        """The stored hours of a period, a UTC day at a time."""
        weeks = WEEKS_AT_ONCE if cells is not None and len(cells) == 1 else 1
        while start < end:
            period = Period(start, min(_monday(start) + weeks * WEEK, end))
            for parts in _by_day(self._fetch(period, cells)):
                yield Hours.joined([part.expand(period, cells, fields) for part in parts])
            start = period.end

    def write(self, hour: HourMap) -> None:
        """An hour's revision never goes backwards. Cells that it leaves out stay as they were."""
        own, loose = Loose(hour.edition.time.astimezone(UTC), hour.edition.revision), self._loose()
        newest = not loose or loose[-1].time < own.time
        stored = None if newest else self.read(own.time)
        if not stored or stored.edition.revision < own.revision:
            part = Part.of([Hours.of(hour.over(stored) if stored else hour)], LOOSE_BLOCK_CELLS)
            self._store.put(self._key(own), file_of([part]))
        self._delete([each for each in loose if each.time == own.time and each < own])
        # The open hour counts too, as a wrong clock may have left later ones.
        if newest or (hour.edition.provisional and not stored):
            settled = (own.time - SETTLED).date()
            self._pack([each for each in loose if each.time.date() < settled])

    def pack_days_before(self, time: datetime) -> None:
        """Of a stored hour that has long settled."""
        day = time.astimezone(UTC).date()
        self._pack([each for each in self._loose() if each.time.date() < day])

    def forget_before(self, time: datetime) -> None:
        """Delete the hours that start before then, except the newest."""
        loose = self._loose()
        if not loose:
            return
        kept = Period(min(time, loose[-1].time), ALWAYS.end)
        self._delete([each for each in loose if each.time < kept.start])
        for monday in self._mondays():
            if monday + WEEK <= kept.start:
                self._store.delete(self._week_key(monday))
            elif monday < kept.start:
                with suppress(Conflict):  # the archive came first; the next call will do it
                    self._trim(self._week_key(monday), kept)

    def _fetch(self, period: Period, cells: Array | None) -> list[Part]:
        def parts_of(key: str) -> list[Part]:
            if file := File.open(self._store, key):
                return file.parts(period, cells)
            if key.startswith(self._hours):
                raise Changed(f"{key} is gone")
            return []

        first = _monday(period.start)
        count = (period.end - INSTANT - first) // WEEK + 1
        weeks = [self._week_key(first + number * WEEK) for number in range(count)]
        attempts = ATTEMPTS
        while True:
            # Listed before the weeks are read, or an hour could move between them unseen.
            within = (each for each in self._loose() if period.start <= each.time < period.end)
            loose = {each.time: self._key(each) for each in within}
            keys = [*loose.values(), *weeks]
            try:
                found = fetchers.map(parts_of, keys) if self._remote else map(parts_of, keys)
                return [part for parts in found for part in parts]
            except Changed as error:
                if not (attempts := attempts - 1):
                    damage.note(self._region, damage.reader.get(), str(error), error)
                    raise

    def _pack(self, loose: Sequence[Loose]) -> None:
        days: dict[date, list[Loose]] = defaultdict(list)
        for each in loose:
            days[each.time.date()].append(each)
        for day, files in days.items():
            try:
                self._pack_day(files)
            except Conflict:
                pass  # they stay loose, and the next hour tries again
            except Unreadable as error:  # new hours must still be stored
                logger.error("the history of %s cannot be packed: %s", day, error)

    def _pack_day(self, loose: Sequence[Loose]) -> None:
        key, day = self._week_key(loose[0].time), loose[0].time.date()
        parts, tag = self._whole(key)
        for each in loose:
            parts += self._whole(self._key(each))[0]
        days = [
            _packed(each, ALWAYS) if each[0].time.date() == day else each[0]
            for each in _by_day(parts)
        ]
        if days:
            self._store.swap(key, file_of(days), tag)
        self._delete(loose)

    def _trim(self, key: str, kept: Period) -> None:
        parts, tag = self._whole(key)
        if parts and parts[0].time < kept.start:
            parts = [part for part in parts if part.entry.labels[-1].time >= kept.start]
            first = [_packed(parts[:1], kept)] if parts else []
            # Even if it is empty: a delete could lose a day that the archive has just added.
            self._store.swap(key, file_of([*first, *parts[1:]]), tag)

    def _whole(self, key: str) -> tuple[list[Part], str | None]:
        if not (found := self._store.get_tagged(key)):
            return [], None
        return File(self._store, key, found[0]).parts(ALWAYS, None), found[1]

    def _loose(self) -> list[Loose]:
        names = filter(None, map(LOOSE_NAME.fullmatch, self._store.names(self._hours)))
        return sorted(Loose(time, int(name[2])) for name in names if (time := _time_named(name[1])))

    def _mondays(self) -> list[datetime]:
        names = filter(WEEK_NAME.fullmatch, self._store.names(self._weeks))
        return [*filter(None, map(_time_named, names))]

    def _delete(self, loose: Sequence[Loose]) -> None:
        for each in loose:
            self._store.delete(self._key(each))

    def _key(self, loose: Loose) -> str:
        return f"{self._hours}/{loose.time:%Y-%m-%dT%H%MZ}.{loose.revision}"

    def _week_key(self, time: datetime) -> str:
        return f"{self._weeks}/{_monday(time).date()}"


def _time_named(name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(name).replace(tzinfo=UTC)
    except ValueError:
        return None


def _monday(time: datetime) -> datetime:
    day = time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return day - timedelta(days=day.weekday())


def _by_day(parts: Sequence[Part]) -> list[list[Part]]:
    days: dict[date, list[Part]] = defaultdict(list)
    for part in parts:
        days[part.time.date()].append(part)
    return [days[day] for day in sorted(days)]


def _packed(parts: Sequence[Part], period: Period) -> Part:
    """One day's parts as one. It goes a stripe of cells at a time, to bound the memory."""
    cells = np.unique(np.concatenate([*{p.entry.cells: p.cells for p in parts}.values()]))
    stripes = np.split(cells, range(LOOSE_BLOCK_CELLS, len(cells), LOOSE_BLOCK_CELLS))
    joined = (Hours.joined([p.expand(period, each, ALL_FIELDS) for p in parts]) for each in stripes)
    return Part.of(joined, PACKED_BLOCK_CELLS)
