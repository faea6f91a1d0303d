"""Brings a city up to the present, from where the wall clock moves its time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from hazegrid.cityfiles.city import City
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.feeds.backfill import FedHours
from hazegrid.pipeline.ingest.feeds.feed import Row
from hazegrid.pipeline.ingest.replay import Replay

WARM_UP_HOURS = 14 * 24
TICK_SECONDS = 30


class LiveCity:
    """A folder's recent records and the rows that its feeds gave, as one recording."""

    def __init__(self, courier: PipelineClient, city: City, fed: Sequence[Row] = ()) -> None:
        self._courier, self._city, self.region = courier, city, city.region
        self._fed = FedHours(city.region, fed)
        self.replay = Replay(courier, self, None, city.photos, repeatable=False)
        self._now = city.region.hour_of(datetime.now(UTC))
        recent = [h for h in city.hours[-WARM_UP_HOURS - 2 :] if h >= self._now - WARM_UP_HOURS]
        self._own_start = min([*recent, self._now])
        fed_hours = [h for h in self._fed.hours if h >= self._now - WARM_UP_HOURS - LATE_HOURS]
        self.passed_over = range(0)  # of the folder: behind the stored clock, and too old to revise
        self.warm_up = range(min([self._own_start, *fed_hours]), self._now)

    def station_batches(self) -> Iterator[bytes]:
        return chain(self._city.station_batches(), self._fed.station_batches())

    def batches(self, hour: int) -> Iterator[bytes]:
        return chain(self._city.batches(hour), self._fed.batches(hour))

    def catch_up(self, resumed: bool = False) -> Iterator[int]:
        """Play the recent hours, so that the forest starts warm. Yields each one.

        A region that is `resumed` has had a live clock. With no hour to play, only live ticks may
        move that, as `grid` can hold those if this machine's clock is wrong.
        """
        self._courier.start_fuser(self.region.name, self._city.network)
        first_played = self._now
        hours = range(0) if resumed and not self.warm_up else self.warm_up
        # Rows may have been added for hours that an earlier run had already passed.
        for hour in self.replay.play(hours, revise=LATE_HOURS):
            first_played = min(first_played, hour)
            yield hour
        self.passed_over = range(self._own_start, first_played - LATE_HOURS)
        self._courier.tick_live(self.region)
        for hour in range(self._now, self.region.hour_of(datetime.now(UTC)) + 1):
            self.replay.send_hour(hour)
