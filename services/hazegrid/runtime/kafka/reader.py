"""Takes a service through its partitions: every offset in turn, whatever it is offered."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from hazegrid import metrics
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.runtime.bus import Delivery
from hazegrid.runtime.host import Host
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.watchdog import Watchdog

RETRY_SECONDS = 3
HOLD_SECONDS = 10
IDLE_SECONDS = 0.1

NOTHING: list[Delivery | None] = [None]

Commit = Callable[[dict[int, int]], Awaitable[bool]]

logger = logging.getLogger(__name__)


@dataclass
class PartitionProgress:
    """In one partition."""

    next: int
    saved: int  # checkpoints cover everything before it
    committed: int | None
    held_until: float = 0.0
    held_by: Unreadable | None = None


class Reader:
    """All its methods run on one event loop. The service runs on a thread."""

    def __init__(
        self, host: Host, bus: KafkaBus, pulse: Watchdog, commit: Commit, session: float
    ) -> None:
        self._host, self._bus, self._pulse, self._commit = host, bus, pulse, commit
        self._name = host.kind.name
        self._assigned: set[int] = set()
        self._places: dict[int, PartitionProgress] = {}
        self._ends: dict[int, int] = {}  # as they were at the last look
        self._busy, self._stepped_at = asyncio.Lock(), 0.0
        self._session, self._awake_at, self._was_paused = session, time.monotonic(), False

    def assign(self, partitions: set[int]) -> None:
        self._assigned = partitions

    async def revoke(self) -> None:
        """Finish the message in hand, and leave everything for the next owner."""
        self._assigned = set()
        await self.commit(at_once=True)
        async with self._busy:
            self._start_over()
            self._places, self._ends = {}, {}
            self._pulse.beat()

    async def offer(self, partition: int, delivery: Delivery) -> None:
        await self._read_to(partition, delivery.offset + 1, delivery)

    async def look_for_work(self) -> None:
        """Reads what has lain unoffered since the last look."""
        try:
            spans = await asyncio.to_thread(self._bus.spans, self._name)
            ends = await asyncio.to_thread(self._bus.readable_ends, self._host.kind.topic)
        except OSError as error:
            logger.error("%s", error)
            return
        for number, place in self._places.items():  # in case two commits crossed
            place.committed = spans[number].committed
        overdue, self._ends = self._ends, {number: ends[number] for number in self._assigned}
        for partition, end in overdue.items() if not self._busy.locked() else ():
            await self._read_to(partition, end)
        causes = (place.held_by for place in self._places.values())
        newer = any(isinstance(cause, FromNewerRelease) for cause in causes)
        metrics.AWAITING_UPGRADE.labels(self._name).set(newer)

    async def resume_held(self) -> None:
        """Call it often. It handles the messages of regions that were stopped for damage."""
        async with self._busy:
            if not (self._host.resume_due and self._places and self._assigned):
                return
            offsets = {n: place.next for n, place in self._places.items() if n in self._assigned}
            try:
                if not await self._waited_after_a_pause():
                    await asyncio.to_thread(self._resume_held, offsets)
            except OSError as error:
                await self._recover_from(error)

    def _resume_held(self, offsets: dict[int, int]) -> None:
        topic, partition_of = self._host.kind.topic, self._bus.partition_of
        for envelopes in self._host.resume(lambda region: offsets.get(partition_of(topic, region))):
            self._bus.publish(envelopes)

    async def _waited_after_a_pause(self) -> bool:
        """The wait lets it hear of a rebalance before it publishes anything.

        Its state is kept. Loading a large one can itself look like a pause, again and again.
        """
        await self.keep_awake()
        was_paused, self._was_paused = self._was_paused, False
        if was_paused:
            logger.warning("%s waits for news of its group, as the process was paused", self._name)
            await asyncio.sleep(RETRY_SECONDS)
        return was_paused

    async def keep_awake(self) -> None:
        """Call it often. A long gap means a pause, after which the group may have moved on."""
        self._was_paused |= time.monotonic() - self._awake_at > self._session / 2
        self._awake_at = time.monotonic()

    async def commit(self, at_once: bool = False) -> None:
        async with self._busy:
            idle = time.monotonic() - self._stepped_at > IDLE_SECONDS
            if at_once or self._host.checkpoint_due or (idle and self._host.checkpoint_soon):
                await self._checkpoint()
            places = self._places
            offsets = {n: each.saved for n, each in places.items() if each.saved != each.committed}
        if offsets and await self._commit(offsets):
            for number, offset in offsets.items():
                places[number].committed = offset

    async def _read_to(self, partition: int, stop: int, offered: Delivery | None = None) -> None:
        while partition in self._assigned:
            try:
                if not (place := self._places.get(partition)):
                    await self._resume()
                    continue
                if (start := place.next) >= stop or time.monotonic() < place.held_until:
                    return
                self._pulse.has_work()
                if offered and offered.offset == start:
                    deliveries = [offered]
                else:
                    wanted = (self._host.kind.topic, partition, range(start, stop))
                    deliveries = await asyncio.to_thread(self._bus.read, *wanted)
            except OSError as error:
                logger.error("%s", error)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            # Offsets with no message were aborted, are a transaction's markers, or have expired.
            for delivery in deliveries or NOTHING:
                end = delivery.offset + 1 if delivery else stop
                async with self._busy:
                    ours = partition in self._assigned and self._places.get(partition) is place
                    is_next = ours and place.next == start
                    if not (is_next and await self._step(place, delivery, end)):
                        break
                start = end

    async def _resume(self) -> None:
        places = self._places
        for number, span in enumerate(await asyncio.to_thread(self._bus.spans, self._name)):
            if number in self._assigned:
                start = span.resume_at if span.resume_at <= span.end else span.first
                places.setdefault(number, PartitionProgress(start, start, span.committed))

    async def _step(self, place: PartitionProgress, delivery: Delivery | None, end: int) -> bool:
        if await self._waited_after_a_pause():
            return False
        try:
            if delivery:
                await asyncio.to_thread(self._deliver, delivery)
        except Unreadable as error:
            logger.error("%s holds a partition: %s", self._name, error)
            place.held_until, place.held_by = time.monotonic() + HOLD_SECONDS, error
            self._pulse.beat()  # a restart would not help
            return False
        except OSError as error:
            await self._recover_from(error)
            return False
        place.next, place.held_by, self._stepped_at = end, None, time.monotonic()
        self._pulse.beat()
        return await self._checkpoint() if not delivery or self._host.checkpoint_due else True

    def _deliver(self, delivery: Delivery) -> None:
        for envelopes in self._host.deliver(delivery):
            self._bus.publish(envelopes)

    async def _checkpoint(self) -> bool:
        self._pulse.has_work()
        try:
            if self._host.needs_durable_outputs:
                await asyncio.to_thread(self._host.checkpoint)
            else:
                self._host.checkpoint()
        except OSError as error:
            await self._recover_from(error)
            return False
        for place in self._places.values():
            place.saved = place.next
        self._pulse.beat()
        return True

    async def _recover_from(self, error: OSError) -> None:
        logger.error("%s will try again from its checkpoints: %s", self._name, error)
        self._start_over()
        await asyncio.sleep(RETRY_SECONDS)

    def _start_over(self) -> None:
        self._host.release()
        for place in self._places.values():
            place.next = place.saved
