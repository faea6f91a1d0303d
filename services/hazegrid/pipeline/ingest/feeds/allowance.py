"""A service's limits, counted in the store so that all cities and replicas share them."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.pipeline.ingest.feeds.cursor import drop_version
from hazegrid.storage.damage import reading
from hazegrid.storage.store import Conflict, Store

SLICES = 20  # use is counted by these parts of a limit's period
DAY = 86_400
FIRST_BAN_SECONDS = 3600  # doubled, up to a day, each time that the ban is found to last

Slices = dict[int, int]
Result = TypeVar("Result")


class Policy(NamedTuple):
    """What a service asks of those who call it."""

    calls: Mapping[int, int]  # the most in so many seconds
    bytes_a_day: int | None = None
    bytes_a_reply: int = 64 * 2**20  # once unpacked
    attempts: int = 4
    pauses_on: tuple[int, ...] = (429,)  # statuses
    least_pause_seconds: float = 0
    bans_on: tuple[int, ...] = ()


class Banned(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it has banned this key or address; the next try is in {seconds:.0f} s")


class Spent(BaseModel):
    calls: dict[int, Slices] = {}  # by period
    received: Slices = {}  # bytes, over a day
    paused_until: float = 0
    pause_seconds: float = 3600  # its whole length, which is the most that can be left of it
    banned: bool = False  # that was the cause of the pause

    def take(self, policy: Policy, calls: int, now: float) -> float:
        """Returns the seconds to wait, or else counts the calls and the largest reply allowed."""
        self.paused_until = min(self.paused_until, now + self.pause_seconds)
        wanted = [(self.calls.setdefault(s, {}), s, calls, n) for s, n in policy.calls.items()]
        if policy.bytes_a_day:
            wanted.append((self.received, DAY, policy.bytes_a_reply, policy.bytes_a_day))
        wait = self.paused_until - now
        for used, seconds, amount, most in wanted:
            _keep_window(used, current := _slice_of(now, seconds))
            if sum(used.values()) + amount > most:
                freed = (min(used, default=current) + SLICES + 1) * seconds / SLICES
                wait = max(wait, freed - now, 0.001)
        if wait > 0:
            return wait
        for used, seconds, amount, _ in wanted:
            current = _slice_of(now, seconds)
            used[current] = used.get(current, 0) + amount
        return 0

    def give_back(self, unused_bytes: int) -> None:
        if self.received:
            newest = max(self.received)
            self.received[newest] = max(self.received[newest] - unused_bytes, 0)

    def pause(self, seconds: float, now: float, banned: bool = False) -> None:
        if now + seconds > self.paused_until:
            self.paused_until, self.pause_seconds, self.banned = now + seconds, seconds, banned

    def ban(self, now: float) -> None:
        if self.banned and now < self.paused_until:
            return  # another call met the same ban
        lasts = self.banned and now < self.paused_until + self.pause_seconds
        self.pause(min(2 * self.pause_seconds, DAY) if lasts else FIRST_BAN_SECONDS, now, True)


def _slice_of(now: float, seconds: int) -> int:
    return int(now * SLICES / seconds)


def _keep_window(used: Slices, current: int) -> None:
    """With one slice more than the period, so that no window holds too much.

    What a clock that was ahead has counted is taken as used just now.
    """
    kept: Counter[int] = Counter()
    for part, amount in used.items():
        if part >= current - SLICES:
            kept[min(part, current)] += amount
    used.clear()
    used.update(kept)


SPENT = Format("feed calls", Spent, {2: [drop_version]})


class Allowance:
    def __init__(self, store: Store, service: str, policy: Policy) -> None:
        self._store, self._key, self.policy = store, f"feeds/{service}.json", policy

    def take(self, calls: int, now: float) -> float:
        """Returns 0 if they may be made, or else the seconds to wait. Raises `Banned`."""
        wait, banned = self._change(
            lambda spent: (
                spent.take(self.policy, calls, now),
                spent.banned and now < spent.paused_until,
            )
        )
        if banned:
            raise Banned(wait)
        return wait

    def settle(self, received: int) -> None:
        """Once a call has ended, with the bytes that it really brought."""
        if self.policy.bytes_a_day:
            self._change(lambda spent: spent.give_back(self.policy.bytes_a_reply - received))

    def pause(self, seconds: float, now: float) -> None:
        self._change(lambda spent: spent.pause(max(seconds, self.policy.least_pause_seconds), now))

    def ban(self, now: float) -> None:
        self._change(lambda spent: spent.ban(now))

    def _change(self, change: Callable[[Spent], Result]) -> Result:
        while True:
            stored, tag = self._store.get_tagged(self._key) or (b"{}", None)
            with reading(self._key):
                spent = SPENT.load(stored)
            result = change(spent)
            with suppress(Conflict):
                if (changed := SPENT.dump(spent)) != stored:
                    self._store.swap(self._key, changed, tag)
                return result
