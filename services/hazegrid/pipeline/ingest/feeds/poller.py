"""Polls one region's feed whenever it is due, unless another replica does."""

from datetime import datetime, timedelta

from hazegrid import metrics
from hazegrid.domain.region import EPOCH
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.caller import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import CLOCK_SKEW, Cursor
from hazegrid.pipeline.ingest.feeds.delivery import Delivery
from hazegrid.pipeline.ingest.feeds.feed import Feed, note_newest
from hazegrid.runtime.lease import Leases

REACH = timedelta(days=14)  # no poll asks for anything older
FIRST_RETRY = timedelta(minutes=1)  # doubled after each failed poll, up to the feed's period
MOST_POLL_SECONDS = 1800


class Poller:
    def __init__(self, feed: Feed, courier: PipelineClient, leases: Leases) -> None:
        self._feed, self._store, self._leases = feed, courier.store, leases
        self._delivery = Delivery(feed, courier)
        self._due, self._retry = EPOCH, FIRST_RETRY

    def look(self, now: datetime) -> None:
        feed = self._feed
        # A longer wait than a period was set by a clock that has since stepped back.
        is_waiting = now < self._due <= now + feed.period + CLOCK_SKEW
        if is_waiting or not self._is_due(feed.cursor(now), now):
            return
        with self._leases.holding(feed.region.name, feed.name) as held:
            if held and self._is_due(cursor := feed.cursor(now), now):
                # First, so that any kind of failure backs off.
                self._due, self._retry = now + self._retry, min(2 * self._retry, feed.period)
                self._poll(cursor, now)
                self._is_due(cursor, now)

    def _is_due(self, cursor: Cursor, now: datetime) -> bool:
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
        feed.begin(cursor, now, MOST_POLL_SECONDS)
        try:
            for rows in feed.fetch(cursor, now - REACH, now):
                self._delivery.send(rows, now)
                note_newest(cursor, rows)
                cursor.save(self._store)
        except FeedFailed as failure:
            feed.note(failure)
            feed.finish(cursor, failure)
        else:
            cursor.succeeded = now
            feed.finish(cursor, None)
