"""Keeps the first estimate of each replayed hour, so that it can be scored without hindsight.

Even a replay can revise a finished hour, because a contributor's new report causes the earlier
reports of the same three-hour bin to be weighed again. Only hours that were revised are copied
here. For all other hours, the history still holds the first revision.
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
    """Saves and reads the first revision of each hour of a replayed region."""

    def __init__(self, store: Store, region: str) -> None:
        self._store, self._region = store, region
        self._history = History(store, region)
        self._replaced = History(store, region, folder="first-issues")

    def keep_before(self, coming: MapMetadata) -> None:
        """Saves a copy of a replayed hour's first revision, if the map `coming` will replace it.

        Call this before writing `coming` to the history. Repeating the call is harmless.
        """
        if coming.revision == FIRST_REVISION or not self._store.get(replay_key(self._region)):
            return
        stored = self._history.read(coming.time)
        # A live hour's first revision is provisional, so it is not kept.
        if (
            stored
            and stored.metadata.revision == FIRST_REVISION
            and not stored.metadata.provisional
        ):
            self._replaced.write(stored)

    def between(self, start: datetime, end: datetime, cells: Array) -> Iterator[HourMap]:
        """Yields the first revision of each stored hour in a period, for the given cells."""
        for day in self._history.days(start, end, cells, ALL_FIELDS):
            for row, label in enumerate(day.labels):
                revised = label.revision > FIRST_REVISION
                yield (self._replaced.read(label.time, cells) if revised else None) or day.hour(row)
