"""Polls one region's feed whenever it is due, unless another replica is doing so."""

from datetime import UTC, datetime, timedelta

from hazegrid import metrics
from hazegrid.domain.region import EPOCH
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.client import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import CLOCK_SKEW, Cursor
from hazegrid.pipeline.ingest.feeds.feed import Feed, update_newest
from hazegrid.pipeline.ingest.feeds.sender import RowSender
from hazegrid.runtime.lease import Leases

MAX_AGE = timedelta(days=14)  # no poll asks for anything older
FIRST_RETRY = timedelta(minutes=1)  # doubled after each failed poll, up to the feed's period
MAX_POLL_SECONDS = 1800


class Poller:
    """Schedules one feed's polls, and sends their rows.

    A lease ensures that only one replica polls the feed at a time.
    """

    def __init__(self, feed: Feed, client: PipelineClient, leases: Leases) -> None:
        self._feed, self._store, self._leases = feed, client.store, leases
        self._sender = RowSender(feed, client)
        self._due, self._retry = EPOCH, FIRST_RETRY

    def poll_if_due(self, now: datetime | None = None) -> None:
        """Polls the feed if its period has passed, and any back-off after a failure is over."""
        feed, now = self._feed, now or datetime.now(UTC)
        # A wait of more than one period is ignored: the clock has stepped back since it was set.
        is_waiting = now < self._due <= now + feed.period + CLOCK_SKEW
        if is_waiting or not self._is_due(feed.cursor(now), now):
            return
        with self._leases.holding(feed.region.name, feed.name) as held:
            if held and self._is_due(cursor := feed.cursor(now), now):
                # The back-off is set before the poll, so that it applies after any kind of failure.
                self._due, self._retry = now + self._retry, min(2 * self._retry, feed.period)
                self._poll(cursor, now)
                self._is_due(cursor, now)

    def _is_due(self, cursor: Cursor, now: datetime) -> bool:
        """Returns whether the feed's period has passed since its last successful poll.

        It also updates the feed's metrics and, if no poll is due, resets the back-off.
        """
        feed, succeeded = self._feed, cursor.succeeded or EPOCH
        labels = feed.region.name, feed.name
        metrics.FEED_SUCCESS.labels(*labels).set(succeeded.timestamp())
        if feed.is_timed:
            metrics.FEED_NEWEST.labels(*labels).set((cursor.newest or EPOCH).timestamp())
        if now < succeeded + feed.period:
            self._due, self._retry = succeeded + feed.period, FIRST_RETRY
        return now >= succeeded + feed.period

    def _poll(self, cursor: Cursor, now: datetime) -> None:
        feed = self._feed
        feed.begin(cursor, now, MAX_POLL_SECONDS)
        failure = None
        try:
            for rows in feed.fetch(cursor, now - MAX_AGE, now):
                self._sender.send(rows, now)
                update_newest(cursor, rows)
                cursor.save(self._store)
            cursor.succeeded = now
        except FeedFailed as failed:
            feed.log_failure(failure := failed)
        feed.finish(cursor, failure)
