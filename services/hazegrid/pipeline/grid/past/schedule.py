"""When changes to the past are mended. All times are by the region's clock.

A round of mending replays four weeks and rebuilds the forest, however little has changed. So
changes are gathered, and the trickle from a lagging feed gets one round a day.
"""

from datetime import datetime, timedelta

from pydantic import BaseModel

from hazegrid.pipeline.grid.past.spans import Spans

QUIET = timedelta(minutes=2)  # with no change for so long, its sender has finished
MOST_WAIT_FOR_QUIET = timedelta(hours=1)
BETWEEN_SMALL_ROUNDS = timedelta(days=1)
MOST_SMALL_HOURS = 72


class Waiting(BaseModel):
    """The changes that the next round will take."""

    first: datetime
    last: datetime
    hours: Spans = Spans()
    urgent: bool = False  # readings that are known to be wrong are on the map

    def is_quiet(self, now: datetime) -> bool:
        return abs(now - self.last) >= QUIET  # a clock may be put back


class Failure(BaseModel):
    cause: str
    hour: int  # the next one tries again


class Schedule(BaseModel):
    waiting: Waiting | None = None
    last_round: datetime | None = None
    failure: Failure | None = None

    def note_change(self, now: datetime) -> Waiting:
        self.waiting = self.waiting or Waiting(first=now, last=now)
        self.waiting.last = now
        return self.waiting

    def is_due(self, now: datetime, busy: bool) -> bool:
        """A round that is under way finishes first, or a stream of backfills would starve it."""
        if not (waiting := self.waiting) or (busy and not waiting.urgent):
            return False
        if not waiting.is_quiet(now) and abs(now - waiting.first) < MOST_WAIT_FOR_QUIET:
            return False
        rested = not self.last_round or abs(now - self.last_round) >= BETWEEN_SMALL_ROUNDS
        return rested or waiting.urgent or len(waiting.hours) > MOST_SMALL_HOURS
