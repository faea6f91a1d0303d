"""The readings archive: a region's past hours in the store, with a file for each day.

Files are not edited. A changed day is written under a new name, and the checkpoint says which
name is current. So a message that is handled again, after a crash or a roll-back, reads exactly
what it read the first time. After each checkpoint, the same list is stored as an index, so that
the archive can be read even if the checkpoint is lost.
"""

import logging
import re
from collections import defaultdict

from hazegrid.formats import Format
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.memo import Memo
from hazegrid.storage.readings.hours import ArchivedHour
from hazegrid.storage.readings.index import ArchiveIndex, Catalogue, IndexFile
from hazegrid.storage.readings.stations import Stations
from hazegrid.storage.readings.upgrades import DAY_UPGRADES
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

DAY = 24
FILE_NAME = re.compile(r"(-?\d+)\.(\d+)")  # the day, and the number of the write
DAY_FILE = Format("day", dict[int, ArchivedHour], DAY_UPGRADES)

logger = logging.getLogger(__name__)


def index_key(region: str) -> str:
    return f"{_folder(region)}/index"


def day_key(region: str, day: int, write: int) -> str:
    return f"{_folder(region)}/{day}.{write}"


def _folder(region: str) -> str:
    return region_key(region, "past")


class ReadingsArchive:
    """Reads and writes one region's archived hours, and keeps `catalogue` up to date in place.

    Opening an archive writes nothing. With an empty catalogue, it is read from the store alone.
    """

    def __init__(self, store: Store, region: str, catalogue: Catalogue) -> None:
        self._region = region
        self._store, self._folder, self._catalogue = store, _folder(region), catalogue
        self._cached: tuple[str, dict[int, ArchivedHour]] = ("", {})  # the last file that was read
        self.missing: set[str] = set()  # the keys of files that were needed, but were not there
        self._may_have_garbage = True  # an earlier process may have been killed before cleaning up
        self._index = IndexFile(store, index_key(region))
        self._last_index = Memo[None]()  # the index is large, and seldom changes
        if not (index := self._index.read()):
            # With neither a catalogue nor an index, each day's last file is the current one.
            files = {} if catalogue.files else dict(sorted(self._stored_files()))
            index = ArchiveIndex(writes=max(files.values(), default=0), files=files)
        self.indexed_stations = index.stations
        catalogue.catch_up(index)

    def days(self) -> list[int]:
        """Returns the numbers of the days that have archived hours, in order.

        A day's number is the number of any of its hours, divided by 24 and rounded down.
        """
        return sorted({*self._catalogue.files, *(hour // DAY for hour in self._catalogue.unfiled)})

    def get(self, hour: int, strict: bool = True) -> ArchivedHour:
        """Returns an archived hour, which is empty if nothing was archived for it.

        A damaged file raises `Damaged` if `strict`, and otherwise counts as empty.
        """
        found = self._catalogue.unfiled.get(hour) or self._read_day(hour // DAY, strict).get(hour)
        return found or ArchivedHour()

    def put(self, hour: int, archived: ArchivedHour) -> None:
        """Adds or replaces an archived hour.

        The hour waits in the catalogue at first. When 24 hours are already waiting there, those
        that are not of this hour's day are written to their days' files.
        """
        unfiled = self._catalogue.unfiled
        if len(unfiled) == DAY and hour not in unfiled:
            days: dict[int, dict[int, ArchivedHour]] = defaultdict(dict)
            for each in [each for each in unfiled if each // DAY != hour // DAY]:
                days[each // DAY][each] = unfiled.pop(each)
            for day, hours in sorted(days.items()):
                self._write_day(day, hours)
        unfiled[hour] = archived

    def clean_up(self, stations: Stations) -> None:
        """Writes the index, and deletes superseded files. Call it only just after a checkpoint."""
        catalogue = self._catalogue
        index = ArchiveIndex(**dict(catalogue), stations=stations)
        rest = index.model_dump_json(exclude={"unfiled"}), [*catalogue.unfiled]
        self._last_index.get([*catalogue.unfiled.values()], rest, lambda: self._index.write(index))
        for day, write in (stored := self._stored_files() if self._may_have_garbage else set()):
            current = catalogue.files.get(day)
            # A higher write number may belong to the region's next owner.
            if current != write <= catalogue.writes and (day, current) in stored:
                self._store.delete(day_key(self._region, day, write))
        self._may_have_garbage = False

    def _stored_files(self) -> set[tuple[int, int]]:
        """Lists the day and the write number of each file in the store."""
        names = filter(None, map(FILE_NAME.fullmatch, self._store.names(self._folder)))
        return {(int(name[1]), int(name[2])) for name in names}

    def _read_day(self, day: int, strict: bool) -> dict[int, ArchivedHour]:
        if day not in self._catalogue.files:
            return {}
        if (key := self._key(day)) != self._cached[0]:
            try:
                hours = find(self._store, key, DAY_FILE.unseal)
            except Damaged as error:
                if strict:
                    error.stops_region = False  # only a change to the past needs the file
                    raise
                return {}
            if hours is None:
                if key not in self.missing:
                    logger.warning("%s is missing, so its day counts as empty", key)
                self.missing.add(key)
                return {}
            self._cached = key, hours
        return self._cached[1]

    def _write_day(self, day: int, changed: dict[int, ArchivedHour]) -> None:
        """Writes a new file for a day, with the `changed` hours added to its existing ones.

        If the day's old file cannot be read, it is copied to a key that ends in `.unreadable`.
        """
        catalogue, hours = self._catalogue, self._read_day(day, strict=False)
        if not hours and day in catalogue.files and (unread := self._store.get(self._key(day))):
            self._store.put(f"{self._key(day)}.unreadable", unread)
        if not catalogue.files:
            # Without an index, a restart after a crash would take this file to be checkpointed.
            self._index.create()
        self._may_have_garbage |= day in catalogue.files
        catalogue.files[day] = catalogue.writes = catalogue.writes + 1
        self._store.put(self._key(day), DAY_FILE.seal(hours | changed))

    def _key(self, day: int) -> str:
        return day_key(self._region, day, self._catalogue.files[day])
