"""The archive's index: all that it takes to read the archive without `grid`'s checkpoint."""

from contextlib import suppress

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.pipeline.grid.past.hours import PastHour
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.upgrades import INDEX_UPGRADES
from hazegrid.storage.damage import Damaged, reading
from hazegrid.storage.store import Conflict, Store


class Index(BaseModel):
    writes: int = 0
    files: dict[int, int] = {}  # by day, the write that stands
    unfiled: dict[int, PastHour] = {}
    stations: Stations = Stations()  # the hours know them only by number


INDEX = Format("index", Index, INDEX_UPGRADES)


class IndexFile:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self._written = b""

    def read(self) -> Index | None:
        """None if it is missing or damaged. The next checkpoint then writes it again."""
        return self._decoded(self._store.get(self._key))

    def start(self) -> None:
        """Write an empty one, unless there is one."""
        with suppress(Conflict):
            self._store.swap(self._key, INDEX.seal(Index()), None)

    def write(self, index: Index) -> None:
        """A former owner's late write never takes it back to files that have been deleted."""
        if (sealed := INDEX.seal(index)) != self._written:
            stored, tag = self._store.get_tagged(self._key) or (None, None)
            if not (found := self._decoded(stored)) and stored:
                self._store.put(f"{self._key}.unreadable", stored)
            if (found or index).writes <= index.writes:
                self._store.swap(self._key, sealed, tag)
            self._written = sealed

    def _decoded(self, stored: bytes | None) -> Index | None:
        try:
            with reading(self._key):
                return None if stored is None else INDEX.unseal(stored)
        except Damaged:
            return None
