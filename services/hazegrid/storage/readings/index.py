"""The list of the archive's current files, as the checkpoint has it and as the store has it."""

from contextlib import suppress

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.storage.damage import Damaged, reading
from hazegrid.storage.readings.hours import ArchivedHour
from hazegrid.storage.readings.stations import Stations
from hazegrid.storage.readings.upgrades import INDEX_UPGRADES
from hazegrid.storage.store import Conflict, Store


class Catalogue(BaseModel):
    """The archive's part of the checkpoint, which says which file is current for each day."""

    writes: int = 0  # how many files have been written; each file is named after its number
    files: dict[int, int] = {}  # by day, the number of its current file
    # At most 24 hours that are not yet in a file. They override the same hours in the files.
    unfiled: dict[int, ArchivedHour] = {}

    def catch_up(self, index: "Catalogue") -> None:
        """Updates this catalogue with any entries that are newer in the stored `index`.

        The index is ahead only if the checkpoint was lost, reset or restored from a backup.
        """
        if index.writes > self.writes or not self.unfiled:
            self.unfiled = index.unfiled
        self.writes = max(self.writes, index.writes)
        for day, write in index.files.items():
            self.files[day] = max(write, self.files.get(day, 0))


class ArchiveIndex(Catalogue):
    """A stored copy of the catalogue, with which the archive can be read without the checkpoint."""

    stations: Stations = Stations()  # needed because archived hours know stations only by number


INDEX = Format("index", ArchiveIndex, INDEX_UPGRADES)


class IndexFile:
    """Reads and writes the archive's index in the store. Every method blocks on the store."""

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key

    def read(self) -> ArchiveIndex | None:
        """Returns the stored index, or None if it is missing or damaged."""
        return self._decoded(self._store.get(self._key))

    def create(self) -> None:
        """Writes an empty index, unless there is an index already."""
        with suppress(Conflict):
            self._store.swap(self._key, INDEX.seal(ArchiveIndex()), None)

    def write(self, index: ArchiveIndex) -> None:
        """Stores the index, unless the stored one is newer.

        Without that check, a late write by the process that formerly owned the region would name
        files that have been deleted. An unreadable index is first copied to a key that ends in
        `.unreadable`.
        """
        stored, tag = self._store.get_tagged(self._key) or (None, None)
        if (sealed := INDEX.seal(index)) == stored:
            return
        if not (found := self._decoded(stored)) and stored:
            self._store.put(f"{self._key}.unreadable", stored)
        if (found or index).writes <= index.writes:
            self._store.swap(self._key, sealed, tag)

    def _decoded(self, stored: bytes | None) -> ArchiveIndex | None:
        with suppress(Damaged), reading(self._key):
            return None if stored is None else INDEX.unseal(stored)
        return None
