"""A service's rate limits, counted in the store so that all cities and replicas share them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from hazegrid.runtime.store import Conflict, Store
from hazegrid.storage import Format

SLICES = 20  # calls are counted by these parts of a limit's period

Limits = Mapping[int, int]  # the most calls in so many seconds


class Spent(BaseModel):
    version: Literal[1] = 1
    calls: dict[int, dict[int, int]] = {}  # by period, then by slice
    paused_until: float = 0

    def take(self, limits: Limits, calls: int, now: float) -> float:
        wait, current = self.paused_until - now, {}
        for seconds, most in limits.items():
            current[seconds] = int(now * SLICES / seconds)
            # With one slice more than the period, so that no window holds too many.
            counts = self.calls.get(seconds, {}).items()
            self.calls[seconds] = kept = {s: n for s, n in counts if s >= current[seconds] - SLICES}
            if sum(kept.values()) + calls > most:
                wait = max(wait, (min(kept) + SLICES + 1) * seconds / SLICES - now, 0.001)
        if wait > 0:
            return wait
        for seconds, part in current.items():
            self.calls[seconds][part] = self.calls[seconds].get(part, 0) + calls
        return 0


SPENT = Format("feed calls", Spent)


class Allowance:
    def __init__(self, store: Store, service: str, limits: Limits) -> None:
        self._store, self._key, self._limits = store, f"feeds/{service}.json", limits

    def take(self, calls: int, now: float) -> float:
        """Returns 0 if they may be made, or else the seconds to wait before asking again."""
        return self._change(lambda spent: spent.take(self._limits, calls, now))

    def pause(self, until: float) -> None:
        def note(spent: Spent) -> float:
            spent.paused_until = max(spent.paused_until, until)
            return 0

        self._change(note)

    def _change(self, change: Callable[[Spent], float]) -> float:
        while True:
            stored, tag = self._store.get_tagged(self._key) or (b"{}", None)
            if wait := change(spent := SPENT.load(stored)):
                return wait
            with suppress(Conflict):
                self._store.swap(self._key, SPENT.dump(spent), tag)
                return 0
