"""Leases in the object store, which give a job to one replica at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.runtime.clock import MAX_OFFSET_SECONDS
from hazegrid.runtime.periodic import every
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, Store

LEASE_SECONDS = 30  # if clocks agree, a killed replica blocks its jobs for at most this long


class Lease(BaseModel):
    """The stored record of which replica has a job, and until when."""

    version: Literal[1] = 1
    holder: str = ""
    until: float = 0  # Unix time


LEASE = Format("lease", Lease)


@dataclass(frozen=True)
class Leases:
    """Takes and renews leases for one replica.

    A replica that was paused may overlap with the next holder, so a job must be safe to do twice.
    """

    store: Store
    replica: str
    is_eligible: Callable[[], bool] = lambda: True  # whether this replica may take a job now

    @contextmanager
    def holding(self, region: str, job: str) -> Iterator[bool]:
        """Takes the lease on a region's job, and keeps renewing it until the block ends.

        Yields True if the lease was taken. Yields False, without waiting, if another replica holds
        the lease or this replica is not eligible.
        """
        key = region_key(region, "leases", job)
        claim, interval = partial(self._claim, key, LEASE_SECONDS), LEASE_SECONDS / 3
        if not (self.is_eligible() and claim()):
            yield False
            return
        try:
            with every(interval, f"renewing {key}", claim, delay=interval):
                yield True
        finally:
            with suppress(OSError):  # the lease expires by itself
                self._claim(key, 0)

    def _claim(self, key: str, seconds: float) -> bool:
        """Takes or renews a lease for `seconds`. Returns False if another replica holds it."""
        stored, tag = self.store.get_tagged(key) or (b"{}", None)
        with reading(key):
            lease, now = LEASE.load(stored), time.time()
        # A lease that ends impossibly late was written by a wrong clock.
        is_running = now < lease.until <= now + LEASE_SECONDS + 2 * MAX_OFFSET_SECONDS
        if lease.holder != self.replica and is_running:
            return False
        lease = Lease(holder=self.replica, until=now + seconds)
        try:
            self.store.swap(key, LEASE.dump(lease), tag)
        except Conflict:
            return False
        return True
