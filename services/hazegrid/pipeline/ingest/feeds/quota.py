"""Keeps the calls to a public service within its rate limits.

The counts are kept in the store, so that all cities and replicas share one quota.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.pipeline.ingest.feeds.cursor import drop_version
from hazegrid.storage.damage import reading
from hazegrid.storage.store import Conflict, Store

SLICES = 20  # a limit's sliding window is counted in this many time slices
DAY = 86_400
MIN_WAIT_SECONDS = 0.001
FIRST_BAN_SECONDS = 3600  # doubled, up to a day, each time that the ban is found to last

Slices = dict[int, int]  # the amount used, by the number of each time slice
Result = TypeVar("Result")


class RatePolicy(NamedTuple):
    """A public service's rate limits, and how to react when it refuses a call."""

    calls: Mapping[int, int]  # the calls allowed, by the length of the window in seconds
    bytes_per_day: int | None = None
    bytes_per_reply: int = 64 * 2**20  # after decompression
    attempts: int = 4
    pauses_on: tuple[int, ...] = (429,)  # the HTTP statuses that ask for a pause
    min_pause_seconds: float = 0
    bans_on: tuple[int, ...] = ()  # the HTTP statuses that mean a ban
    redirects: int = 0  # following one would send a key in the headers elsewhere
    quotes_errors: bool = True  # false if an error's text could repeat a short password
    max_age_seconds: float = math.inf  # of a reply's content, by its `Last-Modified`


class Banned(Exception):
    """The service has banned this key or address, and the wait for the next try is not over."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"it has banned this key or address; the next try is in {seconds:.0f} s")


class QuotaUsage(BaseModel):
    """The stored record of how much of a service's quota is used. Times are Unix seconds."""

    calls: dict[int, Slices] = {}  # by the length of the window in seconds
    received: Slices = {}  # bytes, over a day
    paused_until: float = 0
    pause_seconds: float = 3600  # the pause's length; caps `paused_until` if a clock was ahead
    banned: bool = False  # whether the pause is for a ban

    def take(self, policy: RatePolicy, calls: int, now: float) -> float:
        """Reserves `calls` calls and returns 0, or returns the seconds to wait before trying again.

        If the policy also limits bytes, this reserves the size of the largest reply allowed.
        """
        self.paused_until = min(self.paused_until, now + self.pause_seconds)
        wanted = [(self.calls.setdefault(s, {}), s, calls, n) for s, n in policy.calls.items()]
        if policy.bytes_per_day:
            wanted.append((self.received, DAY, policy.bytes_per_reply, policy.bytes_per_day))
        wait = self.paused_until - now
        for used, seconds, amount, limit in wanted:
            _keep_window(used, current := _slice_of(now, seconds))
            if sum(used.values()) + amount > limit:
                freed = (min(used, default=current) + SLICES + 1) * seconds / SLICES
                wait = max(wait, freed - now, MIN_WAIT_SECONDS)
        if wait > 0:
            return wait
        for used, seconds, amount, _ in wanted:
            current = _slice_of(now, seconds)
            used[current] = used.get(current, 0) + amount
        return 0

    def refund(self, unused_bytes: int) -> None:
        """Returns to the quota the reserved bytes that a reply did not use."""
        if self.received:
            newest = max(self.received)
            self.received[newest] = max(self.received[newest] - unused_bytes, 0)

    def pause(self, seconds: float, now: float, banned: bool = False) -> None:
        if now + seconds > self.paused_until:
            self.paused_until, self.pause_seconds, self.banned = now + seconds, seconds, banned

    def ban(self, now: float) -> None:
        """Pauses for a ban: an hour at first, and twice as long while it persists, up to a day."""
        if self.banned and now < self.paused_until:
            return  # another call met the same ban
        persists = self.banned and now < self.paused_until + self.pause_seconds
        self.pause(min(2 * self.pause_seconds, DAY) if persists else FIRST_BAN_SECONDS, now, True)


def _slice_of(now: float, seconds: int) -> int:
    return int(now * SLICES / seconds)


def _keep_window(used: Slices, current: int) -> None:
    """Removes from `used` the time slices that have left a rate limit's sliding window.

    One extra slice is kept, so that the limit holds wherever within a slice the window starts.
    Usage in future slices, which was recorded by a clock that ran ahead, is moved to the `current`
    slice.
    """
    kept: Counter[int] = Counter()
    for part, amount in used.items():
        if part >= current - SLICES:
            kept[min(part, current)] += amount
    used.clear()
    used.update(kept)


QUOTA_USAGE = Format("feed calls", QuotaUsage, {2: [drop_version]})


class Quota:
    """One service's quota. Each change is a compare-and-swap in the store, retried on conflict."""

    def __init__(self, store: Store, service: str, policy: RatePolicy) -> None:
        self._store, self._key, self.policy = store, f"feeds/{service}.json", policy

    def take(self, calls: int, now: float) -> float:
        """Reserves `calls` calls and returns 0, or returns the seconds to wait before trying again.

        Raises `Banned` while the service's ban is in force.
        """
        wait, banned = self._change(
            lambda usage: (
                usage.take(self.policy, calls, now),
                usage.banned and now < usage.paused_until,
            )
        )
        if banned:
            raise Banned(wait)
        return wait

    def calls_left(self, seconds: int, now: float) -> float:
        """Returns the calls that any limit over `seconds` still allows. It reserves none."""
        with reading(self._key):
            used = QUOTA_USAGE.load(self._store.get(self._key) or b"{}").calls.get(seconds, {})
        _keep_window(used, _slice_of(now, seconds))
        return self.policy.calls.get(seconds, math.inf) - sum(used.values())

    def settle(self, received: int) -> None:
        """Refunds the bytes that were reserved for a finished call, less the `received` bytes."""
        if self.policy.bytes_per_day:
            self._change(lambda usage: usage.refund(self.policy.bytes_per_reply - received))

    def pause(self, seconds: float, now: float) -> None:
        """Stops every replica from calling for `seconds`, or for the policy's minimum if longer."""
        self._change(lambda usage: usage.pause(max(seconds, self.policy.min_pause_seconds), now))

    def ban(self, now: float) -> None:
        self._change(lambda usage: usage.ban(now))

    def _change(self, change: Callable[[QuotaUsage], Result]) -> Result:
        while True:
            stored, tag = self._store.get_tagged(self._key) or (b"{}", None)
            with reading(self._key):
                usage = QUOTA_USAGE.load(stored)
            result = change(usage)
            with suppress(Conflict):
                if (changed := QUOTA_USAGE.dump(usage)) != stored:
                    self._store.swap(self._key, changed, tag)
                return result
