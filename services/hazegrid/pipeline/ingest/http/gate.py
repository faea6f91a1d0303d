"""Decides whether a request may come in now."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from fastapi import Request

from hazegrid.http.addresses import subscriber
from hazegrid.http.refusals import TurnedAway
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.http.backlog import Backlog
from hazegrid.pipeline.ingest.http.rates import Limit, Rates
from hazegrid.runtime.holding import stopped_regions

BEHIND_SECONDS = 30  # to wait before trying again
DAMAGED_SECONDS = 900  # longer than the commands wait, so that they say why
MOST_AT_ONCE = 64

Result = TypeVar("Result")


class ComeBack(TurnedAway):
    """The request was not taken."""

    def __init__(
        self,
        reason: Literal["rate", "behind", "busy", "warming-up", "damaged"],
        detail: str,
        seconds: float,
    ) -> None:
        super().__init__(429 if reason == "rate" else 503, reason, detail, seconds)


class Lane:
    """Runs requests' blocking work, with no queue: a body that waits would hold its memory."""

    def __init__(self) -> None:
        self._threads, self._running = ThreadPoolExecutor(MOST_AT_ONCE, "request"), 0

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        if self._running >= MOST_AT_ONCE:
            raise ComeBack("busy", "too many requests are under way", 2)
        self._running += 1
        try:
            return await asyncio.wrap_future(self._threads.submit(work, *arguments))
        finally:
            self._running -= 1


@dataclass(frozen=True)
class Gate:
    """Its methods raise the answer that turns a request away."""

    courier: PipelineClient
    rates: Rates
    backlog: Backlog
    warming_up: set[str] = field(default_factory=set)  # cities that join the running ones
    stopped: set[str] = field(default_factory=set)  # regions whose stored state is damaged

    def look_for_damage(self) -> None:
        found = stopped_regions(self.courier.store).keys()
        self.stopped.update(found)
        self.stopped.intersection_update(found)

    def is_ready(self) -> bool:
        """One stopped region must not take the others out of service."""
        some_work = not self.stopped or bool(self.courier.regions.keys() - self.stopped)
        return self.courier.live.is_set() and some_work

    @asynccontextmanager
    async def counted(self, lane: Lane, senders: dict[Limit, str]) -> AsyncIterator[None]:
        """A request that is told to come back later costs its sender nothing."""
        if exceeded := await lane.run(self.rates.exceeded, senders):
            most, what = exceeded.limit
            raise ComeBack("rate", f"at most {most:,} {what} an hour", exceeded.seconds)
        try:
            yield
        except TurnedAway:
            await lane.run(self.rates.refund, senders)
            raise

    def require_room(self, *regions: str, operator: bool = False) -> None:
        if regions and self.stopped.issuperset(regions):
            detail = f"{regions[0]} is stopped until its operator restores a damaged file"
            raise ComeBack("damaged", detail, DAMAGED_SECONDS)
        # While a region's clock is still in the past, today's data would be refused.
        if not self.courier.live.is_set() or self.warming_up.intersection(regions):
            raise ComeBack("warming-up", "the map is still warming up", 5)
        if service := self.backlog.holding_up(regions, operator):
            raise ComeBack("behind", f"the {service} service is behind", BEHIND_SECONDS)


def address_of(request: Request) -> str:
    return subscriber(request.client.host if request.client else "")
