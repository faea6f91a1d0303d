"""Paces the mending of changes to the past, whenever `grid` says that a region has some to do.

A step is asked for only once the last one's map is in the history. So live data never waits
behind more than a step, in any service. What remains is in `grid`'s checkpoint, and any replica
can carry on from there.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hazegrid.formats.envelope import Unreadable
from hazegrid.messages.grid import RepairRequest
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.runtime.lease import Leases

REGIONS_AT_ONCE = 2  # with a step under way: they may share a service
STEP_SECONDS = 120.0  # after which a step is taken to be lost
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 30.0  # while the forest is rebuilt

logger = logging.getLogger(__name__)


@contextmanager
def mending(courier: PipelineClient, leases: Leases) -> Iterator[None]:
    """From now until the block ends, on a thread for each region that has work."""
    mender = _Mender(courier, leases)
    courier.when_mending_is_due(mender.wake)
    try:
        yield
    finally:
        mender.stop()


class _Mender:
    def __init__(self, courier: PipelineClient, leases: Leases) -> None:
        self._courier, self._leases = courier, leases
        self._lock, self._over = threading.Lock(), threading.Event()
        self._turns = threading.Semaphore(REGIONS_AT_ONCE)
        self._threads: dict[str, threading.Thread] = {}

    def wake(self, region: str) -> None:
        """A call that comes just as the region's thread ends is lost, but `grid` repeats it."""
        with self._lock:
            running = region in self._threads and self._threads[region].is_alive()
            if not (running or self._over.is_set()):
                thread = threading.Thread(target=self._run, args=[region], daemon=True)
                self._threads[region] = thread
                thread.start()

    def stop(self) -> None:
        with self._lock:
            self._over.set()
        for thread in self._threads.values():
            thread.join(2)  # a step can be cut off anywhere

    def _run(self, region: str) -> None:
        try:
            with self._leases.holding(region, "mending") as held:
                if held and (failure := self._take_steps(region)):
                    logger.error("mending %s failed, until the next hour: %s", region, failure)
                    self._courier.ask(RepairRequest(region=region, action="halt", failure=failure))
        except (OSError, ServiceFailed, Unreadable) as error:
            if not self._over.is_set():
                logger.error("mending %s was interrupted, and will carry on: %r", region, error)

    def _take_steps(self, region: str) -> str | None:
        """Until nothing remains. Returns the cause of a failure."""
        retrained, pause = None, FIRST_PAUSE_SECONDS
        while not self._over.is_set():
            step = RepairRequest(region=region, action="step", retrained=retrained)
            try:
                with self._turns:
                    answer = self._courier.ask(step, STEP_SECONDS)
            except ServiceFailed as failed:
                return str(failed)
            remaining, retrained = answer.remaining, answer.retrained
            assert remaining
            if remaining.done or remaining.failure:
                return remaining.failure
            if remaining.retraining and not remaining.to_sample:
                self._over.wait(pause := min(1.25 * pause, LONGEST_PAUSE_SECONDS))
        return None
