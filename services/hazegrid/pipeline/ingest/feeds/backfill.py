"""What the feeds gave while nothing polled them, sorted into hours for the warm-up."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hazegrid.domain.region import HOUR, Region
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.caller import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor
from hazegrid.pipeline.ingest.feeds.delivery import Delivery
from hazegrid.pipeline.ingest.feeds.feed import Feed, Row, batches, note_newest, time_of

UNPOLLED = 6 * HOUR  # a shorter stop is made good by the next poll


def was_left(feed: Feed, now: datetime) -> bool:
    """Whether no replica has been polling it."""
    tried = feed.cursor(now).tried
    return tried is None or now - tried > feed.period + UNPOLLED


class Fetched(NamedTuple):
    feed: Feed
    cursor: Cursor
    rows: list[Row]
    failure: FeedFailed | None


class Backfill:
    def __init__(self, reach: timedelta) -> None:
        self._reach = reach
        self._fetched: list[Fetched] = []

    def fetch(self, feed: Feed, now: datetime) -> FeedFailed | None:
        """If it fails or is slow, what it gave until then is kept."""
        cursor, rows, failure = feed.cursor(now), [], None
        feed.begin(cursor, now, feed.backfill_seconds)
        try:
            for part in feed.backfill(cursor, now - self._reach, now):
                rows += part
            cursor.succeeded = now
        except FeedFailed as failed:
            feed.note(failure := failed)
        note_newest(cursor, rows)
        self._fetched.append(Fetched(feed, cursor, rows, failure))
        return failure

    @property
    def rows(self) -> list[Row]:
        return [row for each in self._fetched for row in each.rows]

    def send_passed_over(self, courier: PipelineClient, before: datetime) -> None:
        """The warm-up plays no hour that is too late for the stored map."""
        for feed, _, rows, _ in self._fetched:
            late = [row for row in rows if (time_of(row) or before) < before]
            Delivery(feed, courier).send_late(late)

    def commit(self) -> None:
        """Once it has been played."""
        for feed, cursor, _, failure in self._fetched:
            feed.finish(cursor, failure)

    @property
    def hour_starts_at(self) -> int | None:
        """The UTC minute at which the references' means start, if they agree."""
        references = {r["station_id"] for _, r in self.rows if r.get("kind") == "reference"}
        minutes = Counter(
            datetime.fromisoformat(record["time"]).minute
            for field, record in self.rows
            if field == "readings" and record["station_id"] in references
        )
        return next((m for m, count in minutes.items() if count > 0.9 * minutes.total()), None)


class FedHours:
    def __init__(self, region: Region, rows: Sequence[Row]) -> None:
        self.region = region
        self._rows: dict[int | None, list[Row]] = defaultdict(list)
        for field, record in rows:
            written = record.get("time")
            hour = region.hour_written(written) if written else None
            self._rows[hour].append((field, record))
        self.hours = [hour for hour in self._rows if hour is not None]

    def station_batches(self) -> Iterator[bytes]:
        """With the points of interest."""
        return self._batches("feeds/places", self._rows[None])

    def batches(self, hour: int) -> Iterator[bytes]:
        return self._batches(f"feeds/{hour}", self._rows[hour])

    def _batches(self, label: str, rows: list[Row]) -> Iterator[bytes]:
        return (batch for _, batch in batches(self.region.name, label, rows))
