"""Paces the repair of a region's past, after backfills and withdrawals have changed it.

`grid` does the work, one step for each request. The next step is requested only once the last one's
map is in the history, so a region normally has only one step in the pipeline to delay live data.
What remains to be done is in `grid`'s checkpoint, so any replica can carry on.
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

REGIONS_AT_ONCE = 2  # the most regions with a step running, as regions can share a worker
STEP_TIMEOUT_SECONDS = 120.0  # after which a step is taken to be lost
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.2, 30.0  # between steps, while the forest is rebuilt
PAUSE_GROWTH = 1.25

logger = logging.getLogger(__name__)


@contextmanager
def running_repairs(client: PipelineClient, leases: Leases) -> Iterator[None]:
    """Runs repairs until the block ends, on one thread for each region that needs them."""
    lock, stopping = threading.Lock(), threading.Event()
    slots, threads = threading.Semaphore(REGIONS_AT_ONCE), dict[str, threading.Thread]()

    def start(region: str) -> None:
        """Starts a region's repair thread, unless it is already running.

        A call that comes just as the thread ends has no effect. That is safe, because `grid` sends
        `RepairDue` again while work remains.
        """
        with lock:
            if not (stopping.is_set() or (region in threads and threads[region].is_alive())):
                threads[region] = threading.Thread(target=repair, args=[region], daemon=True)
                threads[region].start()

    def repair(region: str) -> None:
        try:
            with leases.holding(region, "mending") as held:
                if held and (failure := _take_steps(client, region, slots, stopping)):
                    logger.error("mending %s failed, until the next hour: %s", region, failure)
                    client.ask(RepairRequest(region=region, action="halt", failure=failure))
        except (OSError, ServiceFailed, Unreadable) as error:
            if not stopping.is_set():
                logger.error("mending %s was interrupted, and will carry on: %r", region, error)

    client.replies.on_repair_due = start
    try:
        yield
    finally:
        with lock:
            stopping.set()
        for thread in threads.values():
            thread.join(2)  # a step can safely be cut off anywhere


def _take_steps(
    client: PipelineClient, region: str, slots: threading.Semaphore, stopping: threading.Event
) -> str | None:
    """Requests repair steps until nothing remains. Returns the cause of a failure, or None."""
    retrained, pause = None, FIRST_PAUSE_SECONDS
    while not stopping.is_set():
        step = RepairRequest(region=region, action="step", retrained=retrained)
        try:
            with slots:
                reply = client.ask(step, STEP_TIMEOUT_SECONDS)
        except ServiceFailed as failed:
            return str(failed)
        remaining, retrained = reply.remaining, reply.retrained
        assert remaining
        if remaining.done or remaining.failure:
            return remaining.failure
        if remaining.retraining and not remaining.to_sample:
            stopping.wait(pause := min(PAUSE_GROWTH * pause, MAX_PAUSE_SECONDS))
    return None
