"""Admission control: decides whether `ingest` can take a request now."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastapi import Request

from hazegrid.http.addresses import client_key
from hazegrid.http.refusals import RetryLater
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.http.backlog import Backlog
from hazegrid.pipeline.ingest.http.rates import HourlyLimit, RateLimiter
from hazegrid.runtime.holding import stopped_regions

# The Retry-After of each kind of refusal.
BUSY_SECONDS, WARMING_UP_SECONDS, BEHIND_SECONDS = 2, 5, 30
DAMAGED_SECONDS = 900  # too long for a CLI command to wait, so it shows the error at once
MAX_THREADS = 64

Result = TypeVar("Result")


class BlockingPool:
    """A thread pool for requests' blocking work, which refuses work when all its threads are busy.

    It has no queue, because each waiting request would hold its body in memory.
    """

    def __init__(self) -> None:
        self._threads, self._running = ThreadPoolExecutor(MAX_THREADS, "request"), 0

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Returns `work(*arguments)`, run on a thread. Raises `RetryLater` if none is free."""
        if self._running >= MAX_THREADS:
            raise RetryLater("busy", "too many requests are under way", BUSY_SECONDS)
        self._running += 1
        try:
            return await asyncio.wrap_future(self._threads.submit(work, *arguments))
        finally:
            self._running -= 1


@dataclass(frozen=True)
class Gate:
    """The state that decides whether `ingest` takes a request: rate limits, lag and readiness."""

    pipeline_client: PipelineClient
    rates: RateLimiter
    backlog: Backlog
    warming_up: set[str] = field(default_factory=set)  # regions that are still being loaded
    stopped: set[str] = field(default_factory=set)  # regions whose stored state is damaged

    def refresh_stopped(self) -> None:
        """Reads from the store which regions are stopped, and updates `stopped` in place."""
        found = stopped_regions(self.pipeline_client.store).keys()
        self.stopped.update(found)
        self.stopped.intersection_update(found)

    def is_ready(self) -> bool:
        """Answers the readiness probe: true if `ingest` is live and not every region is stopped."""
        any_running = not self.stopped or bool(self.pipeline_client.regions.keys() - self.stopped)
        return self.pipeline_client.live.is_set() and any_running

    @asynccontextmanager
    async def rate_limited(
        self, pool: BlockingPool, senders: dict[HourlyLimit, str]
    ) -> AsyncIterator[None]:
        """Counts a request against each limit, for the device or address that `senders` gives.

        Raises `RetryLater` if a limit is reached. If the block itself raises `RetryLater`, the
        request is refunded.
        """
        await pool.run(self.rates.hit, senders)
        try:
            yield
        except RetryLater:
            await pool.run(self.rates.refund, senders)
            raise

    def require_capacity(self, *regions: str, operator: bool = False) -> None:
        """Raises `RetryLater` if `ingest` cannot take data for these regions now.

        That is so if all the regions are stopped, if any of them or `ingest` itself is warming up,
        or if a service lags too far. An `operator` is allowed more lag than a phone.
        """
        if regions and self.stopped.issuperset(regions):
            detail = f"{regions[0]} is stopped until its operator restores a damaged file"
            raise RetryLater("damaged", detail, DAMAGED_SECONDS)
        # While a region's clock is still in the past, today's data would be refused.
        if not self.pipeline_client.live.is_set() or self.warming_up.intersection(regions):
            raise RetryLater("warming-up", "the map is still warming up", WARMING_UP_SECONDS)
        if service := self.backlog.lagging_service(regions, operator):
            raise RetryLater("behind", f"the {service} service is behind", BEHIND_SECONDS)


def address_of(request: Request) -> str:
    """Returns the key that a request's client address is rate-limited by."""
    return client_key(request.client.host if request.client else "")
