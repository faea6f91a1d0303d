"""What every feed is."""

import json
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from hazegrid import metrics
from hazegrid.domain.feeds import FeedStatus
from hazegrid.domain.records import Station
from hazegrid.domain.region import Region
from hazegrid.messages.public import Mode
from hazegrid.pipeline.ingest.feeds.allowance import Allowance, Policy
from hazegrid.pipeline.ingest.feeds.caller import Caller, FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.roster import Roster
from hazegrid.storage.feeds import save_feed
from hazegrid.storage.store import Store

ROWS_A_BATCH = 2000  # keeps the longest rows under the limit on bytes

logger = logging.getLogger(__name__)

Row = tuple[str, dict[str, Any]]  # a batch's field, and a record for it
LeftOut = Literal[
    "unreadable", "no-value", "invalid", "out-of-period", "outside", "refused",
    # Of hours and samples.
    "flagged", "incomplete", "not-hourly", "replaced", "saturated",
    # Of stations.
    "no-pm25", "mobile", "closed", "indoor", "uncalibrated", "not-admitted",
]  # fmt: skip
Model = TypeVar("Model", bound=BaseModel)


class Access(NamedTuple):
    url: str
    key: str = ""
    archive_url: str = ""


class Feed(ABC):
    name: ClassVar[str]
    policy: ClassVar[Policy]
    is_timed: ClassVar[bool] = True  # its rows are readings or weather
    period: ClassVar[timedelta]  # between polls
    backfill_seconds: ClassVar[float]  # the longest that it may hold up a start

    def __init__(
        self, region: Region, access: Access, store: Store, roster: Roster, over: threading.Event
    ) -> None:
        self.region, self.access, self.roster = region, access, roster
        self.caller = Caller(Allowance(store, self.name, self.policy), access.key, over)
        self._store = store
        self.left_out: Counter[str] = Counter()  # in this poll

    @abstractmethod
    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        """What is new, in parts, and no older than `since`.

        At each yield, the cursor covers just what has been yielded.
        """

    def backfill(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        return self.fetch(cursor, since, now)

    def cursor(self, now: datetime) -> Cursor:
        cursor = Cursor.load(self._store, self.region.name, self.name)
        cursor.drop_times_after(now)
        return cursor

    def begin(self, cursor: Cursor, now: datetime, seconds: float) -> None:
        """Starts a poll that may take so long."""
        self.caller.deadline, cursor.tried = time.monotonic() + seconds, now
        self.left_out.clear()

    def finish(self, cursor: Cursor, failure: FeedFailed | None) -> None:
        """Ends a poll whose rows are all durable."""
        status = FeedStatus(
            name=self.name,
            newest=cursor.newest,
            succeeded=cursor.succeeded,
            failure=failure.reason if failure else None,
            left_out=dict(self.left_out.most_common()),
        )
        save_feed(self._store, self.region.name, status)
        cursor.save(self._store)

    def leave_out(self, reason: LeftOut, rows: int = 1) -> None:
        if rows:
            self.left_out[reason] += rows
            metrics.FEED_LEFT_OUT.labels(self.region.name, self.name, reason).inc(rows)

    def admit(self, sites: list[Station], now: datetime) -> dict[str, Station]:
        taken = self.roster.admit(self.name, sites, now)
        self.leave_out("not-admitted", len(sites) - len(taken))
        return taken

    def nothing(self, detail: str) -> FeedFailed:
        """The failure of a poll that was answered, but has nothing to use."""
        counts = ", ".join(f"{rows:,} {reason}" for reason, rows in self.left_out.most_common())
        return FeedFailed("empty", f"{detail}; left out: {counts}" if counts else detail)

    def note(self, failure: FeedFailed) -> None:
        metrics.FEED_FAILURES.labels(self.region.name, self.name, failure.reason).inc()
        logger.warning("%s: %s failed: %s", self.region.name, self.name, failure)

    def sound(self, model: type[Model], rows: list[Any]) -> list[Model]:
        """One faulty row loses no other; but with none sound, the format has changed."""
        found = []
        for row in rows:
            with suppress(ValidationError):
                found.append(model.model_validate(row))
        if faulty := len(rows) - len(found):
            self.leave_out("unreadable", faulty)
            metrics.FEED_FAULTY_ROWS.labels(self.region.name, self.name).inc(faulty)
            if not found:
                raise FeedFailed("reply", f"none of its {faulty:,} rows can be read")
        return found


def station_row(station: Station) -> Row:
    return "stations", station.model_dump(exclude_none=True)


def readings(station_id: str, means: Values, now: datetime) -> list[Row]:
    """With the time of issue, so that a value which is corrected back again still wins."""
    common = {"station_id": station_id, "issued_at": now.isoformat()}
    return [
        ("readings", common | {"time": start, "pm25": pm25, "ref": f"{station_id} at {start}"})
        for start, pm25 in means.items()
    ]


def time_of(row: Row) -> datetime | None:
    """None for a station or a point of interest."""
    return datetime.fromisoformat(row[1]["time"]) if "time" in row[1] else None


def note_newest(cursor: Cursor, rows: list[Row]) -> None:
    cursor.newest = max(filter(None, (cursor.newest, *map(time_of, rows))), default=None)


def batches(
    region: str, label: str, rows: list[Row], mode: Mode = "live"
) -> Iterator[tuple[str, bytes]]:
    """Each with its id."""
    for first in range(0, len(rows), ROWS_A_BATCH):
        batch: dict[str, Any] = {"region": region, "id": f"{label}/{first}", "mode": mode}
        for field, record in rows[first : first + ROWS_A_BATCH]:
            batch.setdefault(field, []).append(record)
        yield batch["id"], json.dumps(batch, ensure_ascii=False).encode(errors="replace")
