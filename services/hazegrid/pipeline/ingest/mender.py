"""Paces the repair of a region's past, after backfills and withdrawals have changed it.

`grid` does the work, one step for each request. The next step is requested only once the last one's
map is in the history, so live data never waits behind more than one step in any service. What
remains to be done is in `grid`'s checkpoint, so any replica can carry on.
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

REGIONS_AT_ONCE = 2  # may have a step running, as regions can share a worker
STEP_TIMEOUT_SECONDS = 120.0  # after which a step is taken to be lost
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.2, 30.0  # while the forest is rebuilt
PAUSE_GROWTH = 1.25

logger = logging.getLogger(__name__)


@contextmanager
def mending(client: PipelineClient, leases: Leases) -> Iterator[None]:
    """Runs repairs until the block ends, on one thread for each region that needs them."""
    threads = _RepairThreads(client, leases)
    client.on_repair_due(threads.wake)
    try:
        yield
    finally:
        threads.stop()


class _RepairThreads:
    """Keeps a thread running for each region that has hours to repair."""

    def __init__(self, client: PipelineClient, leases: Leases) -> None:
        self._client, self._leases = client, leases
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._slots = threading.Semaphore(REGIONS_AT_ONCE)
        self._threads: dict[str, threading.Thread] = {}

    def wake(self, region: str) -> None:
        """Starts a region's repair thread, unless it is running.

        A call that comes just as the thread ends is lost, but `grid` repeats its notice.
        """
        with self._lock:
            running = region in self._threads and self._threads[region].is_alive()
            if not (running or self._stopping.is_set()):
                thread = threading.Thread(target=self._run, args=[region], daemon=True)
                self._threads[region] = thread
                thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        for thread in self._threads.values():
            thread.join(2)  # a step can be cut off anywhere

    def _run(self, region: str) -> None:
        try:
            with self._leases.holding(region, "mending") as held:
                if held and (failure := self._take_steps(region)):
                    logger.error("mending %s failed, until the next hour: %s", region, failure)
                    self._client.ask(RepairRequest(region=region, action="halt", failure=failure))
        except (OSError, ServiceFailed, Unreadable) as error:
            if not self._stopping.is_set():
                logger.error("mending %s was interrupted, and will carry on: %r", region, error)

    def _take_steps(self, region: str) -> str | None:
        """Requests steps until nothing remains. Returns the cause of a failure, or None."""
        retrained, pause = None, FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            step = RepairRequest(region=region, action="step", retrained=retrained)
            try:
                with self._slots:
                    reply = self._client.ask(step, STEP_TIMEOUT_SECONDS)
            except ServiceFailed as failed:
                return str(failed)
            remaining, retrained = reply.remaining, reply.retrained
            assert remaining
            if remaining.done or remaining.failure:
                return remaining.failure
            if remaining.retraining and not remaining.to_sample:
                self._stopping.wait(pause := min(PAUSE_GROWTH * pause, MAX_PAUSE_SECONDS))
        return None
