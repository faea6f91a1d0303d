"""How far a feed has got, as kept in the store."""

from datetime import datetime, timedelta

from pydantic import BaseModel, PrivateAttr

from hazegrid.formats import Document, Format
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

CLOCK_SKEW = timedelta(minutes=5)  # between replicas whose clocks count as right

Values = dict[str, float]


class Cursor(BaseModel):
    """A source is one of the feed's stations, or a part of the box."""

    tried: datetime | None = None
    succeeded: datetime | None = None
    newest: datetime | None = None  # of the readings or the weather that it has given
    asked: dict[str, datetime] = {}  # by source
    answered: dict[str, datetime] = {}  # by source
    sent: dict[str, Values] = {}  # by source; only what differs is sent again
    samples: dict[str, Values] = {}  # by source and time; those still to be averaged

    _key: str = PrivateAttr("")
    _tag: str | None = PrivateAttr(None)

    @classmethod
    def load(cls, store: Store, region: str, feed: str) -> "Cursor":
        key = region_key(region, "feeds", f"{feed}.json")
        stored, tag = store.get_tagged(key) or (b"{}", None)
        with reading(key):
            cursor = CURSOR.load(stored)
        cursor._key, cursor._tag = key, tag
        return cursor

    def save(self, store: Store) -> None:
        """Raises `Conflict` if another replica has moved it since."""
        self._tag = store.swap(self._key, CURSOR.dump(self), self._tag)

    def drop_times_after(self, now: datetime) -> None:
        """They came from a clock that was ahead, and would keep the feed waiting until then."""
        latest = now + CLOCK_SKEW
        self.tried, self.succeeded, self.newest = (
            time if time and time <= latest else None
            for time in (self.tried, self.succeeded, self.newest)
        )
        self.asked, self.answered = (
            {source: time for source, time in times.items() if time <= latest}
            for times in (self.asked, self.answered)
        )

    def is_failing(self, source: str) -> bool:
        """Whether it gave no answer when it was last asked."""
        return self.answered[source] < self.asked[source]

    def changed(self, source: str, values: Values) -> Values:
        sent = self.sent.get(source, {})
        return {key: value for key, value in values.items() if sent.get(key) != value}


def drop_version(document: Document) -> None:
    """It is now written around the document."""
    document.pop("version", None)


CURSOR = Format("feed cursor", Cursor, {2: [drop_version]})
