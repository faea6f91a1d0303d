"""A replay's hours as they were first issued, with no hindsight.

Even in a replay a closed hour can be revised: a later report has those before it in its time bin
weighed again. Only the hours that were revised are kept here; history holds the rest.
"""

from collections.abc import Iterator
from datetime import datetime

from hazegrid.domain.arrays import Array
from hazegrid.messages.public import MapMetadata
from hazegrid.storage.history.history import History
from hazegrid.storage.history.hours import ALL_FIELDS, HourMap
from hazegrid.storage.regions import replay_key
from hazegrid.storage.store import Store

FIRST_REVISION = 1


class FirstIssues:
    def __init__(self, store: Store, region: str) -> None:
        self._store, self._region = store, region
        self._history = History(store, region)
        self._replaced = History(store, region, folder="first-issues")

    def keep_before(self, coming: MapMetadata) -> None:
        """Call it before that edition is written to history. It may be repeated."""
        if coming.revision == FIRST_REVISION or not self._store.get(replay_key(self._region)):
            return
        stored = self._history.read(coming.time)
        # A live hour is first issued while it is open, and is not kept.
        if stored and stored.edition.revision == FIRST_REVISION and not stored.edition.provisional:
            self._replaced.write(stored)

    def between(self, start: datetime, end: datetime, cells: Array) -> Iterator[HourMap]:
        for day in self._history.days(start, end, cells, ALL_FIELDS):
            for row, label in enumerate(day.labels):
                revised = label.revision > FIRST_REVISION
                yield (self._replaced.read(label.time, cells) if revised else None) or day.hour(row)
