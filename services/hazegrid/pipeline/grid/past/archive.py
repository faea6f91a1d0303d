"""Past hours in the store, a file for each day.

A file is never changed. A changed day gets a new name, and the checkpoint says which name stands.
So a message that is handled again, after a crash or a roll-back, reads just what it read before.
After each checkpoint an index in the store says the same, so the archive stands without it.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.pipeline.grid.past.hours import PastHour
from hazegrid.pipeline.grid.past.index import Index, IndexFile
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.upgrades import DAY_UPGRADES
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

DAY = 24
FILE_NAME = re.compile(r"(-?\d+)\.(\d+)")
DAY_FILE = Format("day", dict[int, PastHour], DAY_UPGRADES)

logger = logging.getLogger(__name__)


class Catalogue(BaseModel):
    """The archive's part of the checkpoint."""

    writes: int = 0
    files: dict[int, int] = {}  # by day, the write that stands
    unfiled: dict[int, PastHour] = {}  # at most a day's worth, which stand over the files

    def catch_up(self, index: Index) -> None:
        """The index is ahead only if the checkpoint was lost, reset or put back from a backup."""
        if index.writes > self.writes or not self.unfiled:
            self.unfiled = index.unfiled
        self.writes = max(self.writes, index.writes)
        for day, write in index.files.items():
            self.files[day] = max(write, self.files.get(day, 0))


class Archive:
    """Opening one only reads. With an empty catalogue, it is read from the store alone."""

    def __init__(self, store: Store, region: str, catalogue: Catalogue) -> None:
        self._store, self._folder, self._catalogue = store, region_key(region, "past"), catalogue
        self._read: tuple[str, dict[int, PastHour]] = ("", {})
        self.missing: set[str] = set()  # files that were wanted, and have been removed
        self._untidy = True  # a forerunner may have been killed before it tidied
        self._index = IndexFile(store, f"{self._folder}/index")
        index = self._index.read() or (Index() if catalogue.files else self._listed())
        self.indexed_stations = index.stations
        catalogue.catch_up(index)

    def days(self) -> list[int]:
        """Those that hold anything, in order."""
        return sorted({*self._catalogue.files, *(hour // DAY for hour in self._catalogue.unfiled)})

    def get(self, hour: int, strict: bool = True) -> PastHour:
        """Unless `strict`, a damaged file counts as empty: it must not stop the region's clock."""
        found = self._catalogue.unfiled.get(hour) or self._filed(hour // DAY, strict).get(hour)
        return found or PastHour()

    def put(self, hour: int, kept: PastHour) -> None:
        unfiled = self._catalogue.unfiled
        if len(unfiled) == DAY and hour not in unfiled:
            days: dict[int, dict[int, PastHour]] = defaultdict(dict)
            for each in [each for each in unfiled if each // DAY != hour // DAY]:
                days[each // DAY][each] = unfiled.pop(each)
            for day, hours in sorted(days.items()):
                self._file(day, self._filed_or_set_aside(day) | hours)
        unfiled[hour] = kept

    def tidy(self, stations: Stations) -> None:
        """Only once the catalogue is checkpointed."""
        own = self._catalogue
        index = Index(writes=own.writes, files=own.files, unfiled=own.unfiled, stations=stations)
        self._index.write(index)
        for day, write in self._outgrown() if self._untidy else ():
            self._store.delete(f"{self._folder}/{day}.{write}")
        self._untidy = False

    def _outgrown(self) -> Iterator[tuple[int, int]]:
        """A file goes only if another one of its day stands, and is in the store."""
        found = self._files()
        for day, write in found:
            standing = self._catalogue.files.get(day)
            # Later writes may be those of the region's next owner.
            if standing != write <= self._catalogue.writes and (day, standing) in found:
                yield day, write

    def _files(self) -> set[tuple[int, int]]:
        names = filter(None, map(FILE_NAME.fullmatch, self._store.names(self._folder)))
        return {(int(name[1]), int(name[2])) for name in names}

    def _listed(self) -> Index:
        """With neither a catalogue nor an index, each day's last file stands."""
        files = dict(sorted(self._files()))
        return Index(writes=max(files.values(), default=0), files=files)

    def _filed(self, day: int, strict: bool) -> dict[int, PastHour]:
        if day not in self._catalogue.files:
            return {}
        if (key := self._key(day)) != self._read[0]:
            try:
                hours = find(self._store, key, DAY_FILE.unseal)
            except Damaged as error:
                if strict:
                    error.stops_region = False  # only a change to the past needs it
                    raise
                return {}
            if hours is None:
                if key not in self.missing:
                    logger.warning("%s is missing, so its day counts as empty", key)
                self.missing.add(key)
                return {}
            self._read = key, hours
        return self._read[1]

    def _filed_or_set_aside(self, day: int) -> dict[int, PastHour]:
        """A file that cannot be read is about to be replaced, so its bytes are kept."""
        hours = self._filed(day, strict=False)
        if not hours and day in self._catalogue.files:
            key = self._key(day)
            if unread := self._store.get(key):
                self._store.put(f"{key}.unreadable", unread)
        return hours

    def _file(self, day: int, hours: dict[int, PastHour]) -> None:
        catalogue = self._catalogue
        if not catalogue.files:
            self._index.start()  # or after a crash, this file would pass for a checkpointed one
        self._untidy |= day in catalogue.files
        catalogue.files[day] = catalogue.writes = catalogue.writes + 1
        self._store.put(self._key(day), DAY_FILE.seal(hours))

    def _key(self, day: int) -> str:
        return f"{self._folder}/{day}.{self._catalogue.files[day]}"
