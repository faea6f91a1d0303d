"""How far a feed has got, as kept in the store."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, PrivateAttr

from hazegrid.domain.faults import UserError
from hazegrid.runtime.regions import region_key
from hazegrid.runtime.store import Store
from hazegrid.sealed import Unreadable
from hazegrid.storage import Format

Values = dict[str, float]


class Cursor(BaseModel):
    """A source is one of the feed's stations, or a part of the box."""

    version: Literal[1] = 1
    tried: datetime | None = None
    succeeded: datetime | None = None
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
        try:
            cursor = CURSOR.load(stored)
        except Unreadable:
            raise UserError(f"{key} is damaged or from a newer release; delete it") from None
        cursor._key, cursor._tag = key, tag
        return cursor

    def save(self, store: Store) -> None:
        """Raises `Conflict` if another replica has moved it since."""
        self._tag = store.swap(self._key, CURSOR.dump(self), self._tag)

    def changed(self, source: str, values: Values) -> Values:
        sent = self.sent.get(source, {})
        return {key: value for key, value in values.items() if sent.get(key) != value}


CURSOR = Format("feed cursor", Cursor)
