"""Brings a city up to the present, from where the wall clock moves its time."""

from collections.abc import Iterator
from datetime import UTC, datetime

from hazegrid.domain.messages import LATE_HOURS
from hazegrid.ingest.city import City
from hazegrid.ingest.courier import Courier
from hazegrid.ingest.replay import Replay

WARM_UP_HOURS = 14 * 24
TICK_SECONDS = 30


class LiveCity:
    def __init__(self, courier: Courier, city: City) -> None:
        self._courier, self._city = courier, city
        self.replay = Replay(courier, city, None, city.photos, repeatable=False)
        self._now = city.region.hour_of(datetime.now(UTC))
        recent = [h for h in city.hours[-WARM_UP_HOURS - 2 :] if h >= self._now - WARM_UP_HOURS]
        self.passed_over = range(0)  # behind the stored clock, and too old to revise
        self.warm_up = range(min([*recent, self._now]), self._now)

    def catch_up(self) -> Iterator[int]:
        """Play the folder's recent hours, so that the forest starts warm. Yields each one."""
        self._courier.start_fuser(self._city.region.name, self._city.network)
        first_played = self._now
        for hour in self.replay.play(self.warm_up):
            first_played = min(first_played, hour)
            yield hour
        self.passed_over = range(self.warm_up.start, min(first_played, self._now - LATE_HOURS))
        self._courier.tick_live(self._city.region)
        # Rows may have been added for hours that an earlier run had already passed.
        now = self._city.region.hour_of(datetime.now(UTC))
        for hour in (*range(now - LATE_HOURS, first_played), *range(self._now, now + 1)):
            self.replay.send_hour(hour)
