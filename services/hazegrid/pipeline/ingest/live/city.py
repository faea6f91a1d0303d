"""Replays a city's recent hours up to the present, and then hands it over to the wall clock."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from hazegrid.cityfiles.city import City
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import FeedRecording
from hazegrid.pipeline.ingest.feeds.feed import Row
from hazegrid.pipeline.ingest.replay import Replay

WARM_UP_HOURS = 14 * 24
TICK_SECONDS = 30


class LiveCity:
    """A folder's recent records and its feeds' backfilled rows, joined into one `ReplaySource`.

    `warm_up` is the range of hours to play. After `catch_up`, `skipped_hours` holds the folder's
    hours that were not sent, because they are too far behind the stored clock to be revised.
    """

    def __init__(self, client: PipelineClient, city: City, feed_rows: Sequence[Row] = ()) -> None:
        self._client, self._city, self.region = client, city, city.region
        self._feeds = FeedRecording(city.region, feed_rows)
        self.replay = Replay(client, self, None, city.photos, repeatable=False)
        self._now = city.region.hour_of(datetime.now(UTC))
        recent = [h for h in city.hours[-WARM_UP_HOURS - 2 :] if h >= self._now - WARM_UP_HOURS]
        self._own_start = min([*recent, self._now])
        feed_hours = [h for h in self._feeds.hours if h >= self._now - WARM_UP_HOURS - LATE_HOURS]
        self.skipped_hours = range(0)
        self.warm_up = range(min([self._own_start, *feed_hours]), self._now)

    def station_batches(self) -> Iterator[bytes]:
        return chain(self._city.station_batches(), self._feeds.batches(None))

    def batches(self, hour: int) -> Iterator[bytes]:
        return chain(self._city.batches(hour, self.warm_up.start), self._feeds.batches(hour))

    def catch_up(self, resumed: bool = False) -> Iterator[int]:
        """Plays the recent hours, so that the forest starts trained, and yields each hour.

        `resumed` means that the region has been live before. If such a region has no hour to play,
        only live ticks move its clock, because `grid` can hold back a live tick whose time looks
        wrong.
        """
        self._client.prepare(self._city)
        first_played = self._now
        if resumed and not self.warm_up:
            self.replay.open()
        else:
            # Rows may have been added for hours that an earlier run had already passed.
            for hour in self.replay.play(self.warm_up, revise=LATE_HOURS):
                first_played = min(first_played, hour)
                yield hour
        self.skipped_hours = range(self._own_start, first_played - LATE_HOURS)
        self._client.tick_live(self.region)
        if self.skipped_hours:  # their weather forecasts revise no map, and may be for today
            self.replay.send(self._city.forecast_batches(self.skipped_hours.stop, self._own_start))
        for hour in range(self._now, self.region.hour_of(datetime.now(UTC)) + 1):
            self.replay.send_hour(hour)
