"""Sends a feed's rows: as live data, or as a backfill if they are too late for that."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

from hazegrid.domain.region import HOUR
from hazegrid.messages.progress import Receipt
from hazegrid.messages.public import LATE_HOURS, Mode
from hazegrid.pipeline.ingest.client import PATIENCE_SECONDS, PipelineClient
from hazegrid.pipeline.ingest.feeds.feed import Feed, Row, batches, time_of
from hazegrid.pipeline.ingest.replies import ServiceFailed

LIVE_FOR = (LATE_HOURS - 1) * HOUR  # the hour may turn on the way to the grid

logger = logging.getLogger(__name__)


class Delivery:
    """Each method returns once the rows are durable."""

    def __init__(self, feed: Feed, courier: PipelineClient) -> None:
        self._feed, self._courier = feed, courier

    def send(self, rows: list[Row], now: datetime) -> None:
        live = [row for row in rows if (time_of(row) or now) >= now - LIVE_FOR]
        late = [row for row in rows if (time_of(row) or now) < now - LIVE_FOR]
        receipts = list(self._send(live, "live"))  # first, as it brings the stations
        if any(refusal.code == "too-late" for each in receipts for refusal in each.refusals):
            late = rows  # this clock is behind the region's; a repeat does no harm
        else:
            self._note_refusals(receipts)
        self.send_late(late)

    def send_late(self, rows: list[Row]) -> None:
        """Day by day, since a batch may reach into only so many."""
        days: dict[date, list[Row]] = defaultdict(list)
        for row in rows:
            if time := time_of(row):
                days[time.date()].append(row)
        for day in sorted(days):
            self._note_refusals(list(self._send(days[day], "backfill")))

    def _send(self, rows: list[Row], mode: Mode) -> Iterator[Receipt]:
        region, label = self._feed.region.name, f"{self._feed.name}/{secrets.token_hex(8)}"
        for batch_id, batch in batches(region, label, rows, mode):
            with suppress(TimeoutError, ServiceFailed):  # queued, or parked
                yield self._courier.send(region, batch_id, batch, PATIENCE_SECONDS)

    def _note_refusals(self, receipts: list[Receipt]) -> None:
        for receipt in receipts:
            self._feed.leave_out("refused", receipt.refused)
            for refusal in receipt.refusals[:3]:
                logger.warning("%s: %s: %s", receipt.batch, refusal.record, refusal.reason)
