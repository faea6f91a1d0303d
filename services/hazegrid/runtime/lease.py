"""Gives a job to one replica at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.runtime.clock import MOST_OFFSET_SECONDS
from hazegrid.runtime.periodic import every
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, Store

LEASE_SECONDS = 30  # for which a killed replica keeps its jobs


class Lease(BaseModel):
    version: Literal[1] = 1
    holder: str = ""
    until: float = 0


LEASE = Format("lease", Lease)


@dataclass(frozen=True)
class Leases:
    """A replica that was paused may overlap with the next, so a job must bear being done twice."""

    store: Store
    replica: str
    is_fit: Callable[[], bool] = lambda: True  # to take a job

    @contextmanager
    def holding(self, region: str, job: str) -> Iterator[bool]:
        """Yields False at once if another replica has the job."""
        key = region_key(region, "leases", job)
        claim, pace = partial(self._claim, key, LEASE_SECONDS), LEASE_SECONDS / 3
        if not (self.is_fit() and claim()):
            yield False
            return
        try:
            with every(pace, f"renewing {key}", claim, first_in=pace):
                yield True
        finally:
            with suppress(OSError):  # it runs out by itself
                self._claim(key, 0)

    def _claim(self, key: str, seconds: float) -> bool:
        stored, tag = self.store.get_tagged(key) or (b"{}", None)
        with reading(key):
            lease, now = LEASE.load(stored), time.time()
        # One that ends later than any could was written by a wrong clock.
        is_running = now < lease.until <= now + LEASE_SECONDS + 2 * MOST_OFFSET_SECONDS
        if lease.holder != self.replica and is_running:
            return False
        lease = Lease(holder=self.replica, until=now + seconds)
        try:
            self.store.swap(key, LEASE.dump(lease), tag)
        except Conflict:
            return False
        return True
