"""Past hours in the store, a file for each day.

A file is never changed. A changed day gets a new name, and the checkpoint says which name stands.
So a message that is handled again, after a crash or a roll-back, reads just what it read before.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator

from pydantic import BaseModel

from hazegrid.grid.past.hours import PastHour
from hazegrid.grid.upgrades import DAY_UPGRADES
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.sealed import FromNewerRelease, Unreadable
from hazegrid.storage import Format

DAY = 24
FILE_NAME = re.compile(r"(-?\d+)\.(\d+)")
DAY_FILE = Format("day", dict[int, PastHour], DAY_UPGRADES)

logger = logging.getLogger(__name__)


class Catalogue(BaseModel):
    """The archive's part of the checkpoint."""

    writes: int = 0
    files: dict[int, int] = {}  # by day, the write that stands
    unfiled: dict[int, PastHour] = {}  # at most a day's worth, which stand over the files


class Archive:
    def __init__(self, store: Store, region: str, catalogue: Catalogue) -> None:
        self._store, self._folder, self._catalogue = store, region_key(region, "past"), catalogue
        self._read: tuple[str, dict[int, PastHour]] = ("", {})
        self._untidy = True  # a forerunner may have been killed before it tidied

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
                self._file(day, self._filed(day, strict=False) | hours)
        unfiled[hour] = kept

    def tidy(self) -> None:
        """Only once the catalogue is checkpointed."""
        for name in self._outgrown() if self._untidy else ():
            self._store.delete(f"{self._folder}/{name}")
        self._untidy = False

    def _outgrown(self) -> Iterator[str]:
        for name in filter(None, map(FILE_NAME.fullmatch, self._store.names(self._folder))):
            day, write = int(name[1]), int(name[2])
            # Later writes may be those of the region's next owner.
            if write <= self._catalogue.writes and write != self._catalogue.files.get(day):
                yield name[0]

    def _filed(self, day: int, strict: bool) -> dict[int, PastHour]:
        if day not in self._catalogue.files:
            return {}
        if (key := self._key(day)) != self._read[0]:
            try:
                self._read = key, DAY_FILE.unseal(self._store.get(key) or b"")
            except FromNewerRelease:
                raise
            except Unreadable as error:
                if strict:
                    raise Unreadable(f"{key}: {error}") from None
                logger.error("%s: %s", key, error)
                return {}
        return self._read[1]

    def _file(self, day: int, hours: dict[int, PastHour]) -> None:
        catalogue = self._catalogue
        self._untidy |= day in catalogue.files
        catalogue.files[day] = catalogue.writes = catalogue.writes + 1
        self._store.put(self._key(day), DAY_FILE.seal(hours))

    def _key(self, day: int) -> str:
        return f"{self._folder}/{day}.{self._catalogue.files[day]}"
