"""Decides when changes to the past are repaired. All times are by the region's clock.

Even a small change is costly to repair: the forest is rebuilt, and for an archived hour the four
weeks before it are replayed. So changes are batched, and the few late hours that a lagging feed
sends get one round of repair a day.
"""

from datetime import datetime, timedelta

from pydantic import BaseModel

from hazegrid.pipeline.grid.past.hour_set import HourSet

QUIET = timedelta(minutes=2)  # after this long with no change, the sender is taken to have finished
MAX_WAIT_FOR_QUIET = timedelta(hours=1)
# Changes to at most 72 hours wait until a day after the last round, unless they are urgent.
BETWEEN_SMALL_ROUNDS, MAX_SMALL_HOURS = timedelta(days=1), 72


class PendingChanges(BaseModel):
    """The changes to the past that the next round of repair will deal with."""

    first: datetime  # when the first of them was made
    last: datetime
    hours: HourSet = HourSet()  # the hours that they changed
    urgent: bool = False  # the map shows readings that are known to be wrong

    def is_quiet(self, now: datetime) -> bool:
        return abs(now - self.last) >= QUIET  # the clock may have been set back


class RepairFailure(BaseModel):
    """Why a round of repair was halted, and in which hour. It is tried again in the next hour."""

    cause: str
    hour: int


class RepairSchedule(BaseModel):
    """What is needed to decide when a region's next round of repair starts."""

    pending: PendingChanges | None = None
    last_round: datetime | None = None
    failure: RepairFailure | None = None

    def note_change(self, now: datetime) -> PendingChanges:
        """Records that the past changed just now. Returns the pending changes, to be added to."""
        self.pending = self.pending or PendingChanges(first=now, last=now)
        self.pending.last = now
        return self.pending

    def is_due(self, now: datetime, busy: bool) -> bool:
        """Returns whether a round of repair should start. `busy` says that one is under way.

        While a round is under way, only urgent changes start another. Otherwise a stream of
        backfills would never let the repair finish.
        """
        if not (pending := self.pending) or (busy and not pending.urgent):
            return False
        if not pending.is_quiet(now) and abs(now - pending.first) < MAX_WAIT_FOR_QUIET:
            return False
        long_ago = not self.last_round or abs(now - self.last_round) >= BETWEEN_SMALL_ROUNDS
        return long_ago or pending.urgent or len(pending.hours) > MAX_SMALL_HOURS
