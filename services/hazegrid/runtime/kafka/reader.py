"""Feeds a service the messages of its Kafka partitions in order, and commits their offsets."""

import asyncio
import logging
import math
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
BLOCKED_SECONDS = 10
IDLE_SECONDS = 0.1

NO_MESSAGE: list[Delivery | None] = [None]

Commit = Callable[[dict[int, int]], Awaitable[bool]]

logger = logging.getLogger(__name__)


@dataclass
class PartitionProgress:
    """How far one partition has been handled, checkpointed and committed."""

    next: int  # the offset to handle next
    saved: int  # checkpoints cover everything before it
    committed: int | None
    blocked_until: float = 0.0  # monotonic time at which to retry a message that has to wait
    blocked_by: Unreadable | None = None


class PartitionReader:
    """Delivers each message of the assigned partitions to a host, in order and with no gaps.

    Faust offers the messages, but may skip or repeat some, so the reader fetches any that it was
    not offered. `commit` sends offsets to Kafka, and says whether that worked. `session` is the
    group's session time-out in seconds. The public methods run on one event loop, and the service
    runs on a thread.
    """

    def __init__(
        self, host: Host, bus: KafkaBus, watchdog: Watchdog, commit: Commit, session: float
    ) -> None:
        self._host, self._bus, self._watchdog, self._commit = host, bus, watchdog, commit
        self._name = host.kind.name
        self._assigned: set[int] = set()
        self._progress: dict[int, PartitionProgress] = {}
        self._ends: dict[int, int] = {}  # the readable ends at the last poll
        self._busy, self._stepped_at = asyncio.Lock(), 0.0
        self._session, self._was_paused = session, False
        self._running_at = math.inf  # so that a slow start is not taken for a pause

    def assign(self, partitions: set[int]) -> None:
        self._assigned = partitions

    def reads(self, region: str) -> bool:
        """Whether a region's partition is assigned to this reader. Any thread may ask."""
        return self._bus.partition_of(self._host.kind.topic, region) in self._assigned

    async def revoke(self) -> None:
        """Finishes the current message, checkpoints, commits, and gives up all partitions."""
        self._assigned = set()
        await self.commit(at_once=True)
        async with self._busy:
            self._rewind()
            self._progress, self._ends = {}, {}
            self._watchdog.reset()

    async def offer(self, partition: int, delivery: Delivery) -> None:
        """Handles a message from Faust, after any earlier ones that Faust has not offered."""
        await self._read_to(partition, delivery.offset + 1, delivery)

    async def poll(self) -> None:
        """Fetches and handles the messages that Faust has failed to deliver since the last poll.

        Only messages that were already in Kafka at the last poll count as overdue. This method also
        refreshes the committed offsets, and the gauge that says whether a message awaits an
        upgrade.
        """
        try:
            spans = await asyncio.to_thread(self._bus.spans, self._name)
            ends = await asyncio.to_thread(self._bus.readable_ends, self._host.kind.topic)
        except OSError as error:
            logger.error("%s", error)
            return
        for number, progress in self._progress.items():  # commits may have landed out of order
            progress.committed = spans[number].committed
        overdue, self._ends = self._ends, {number: ends[number] for number in self._assigned}
        for partition, end in overdue.items() if not self._busy.locked() else ():
            await self._read_to(partition, end)
        causes = (progress.blocked_by for progress in self._progress.values())
        newer = any(isinstance(cause, FromNewerRelease) for cause in causes)
        metrics.AWAITING_UPGRADE.labels(self._name).set(newer)

    async def resume_held(self) -> None:
        """Handles messages that were held while their region was damaged. Call it often."""
        async with self._busy:
            if not (self._host.resume_due and self._progress and self._assigned):
                return
            offsets = {n: each.next for n, each in self._progress.items() if n in self._assigned}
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
        """Sleeps briefly if the process was recently suspended, and says whether it slept.

        The partitions may have been reassigned during the suspension, and the sleep lets the worker
        learn of that before it publishes anything. The service's state stays in memory, because
        reloading a large state could itself look like a suspension, and so repeat without end.
        """
        await self.detect_pause()
        was_paused, self._was_paused = self._was_paused, False
        if was_paused:
            logger.warning("%s waits for news of its group, as the process was paused", self._name)
            await asyncio.sleep(RETRY_SECONDS)
        return was_paused

    async def detect_pause(self) -> None:
        """Detects that the process was suspended, from a long gap between calls. Call it often."""
        self._was_paused |= time.monotonic() - self._running_at > self._session / 2
        self._running_at = time.monotonic()

    async def commit(self, at_once: bool = False) -> None:
        """Takes a checkpoint if one is due, and then commits the offsets that checkpoints cover."""
        async with self._busy:
            idle = time.monotonic() - self._stepped_at > IDLE_SECONDS
            if at_once or self._host.checkpoint_due or (idle and self._host.checkpoint_soon):
                await self._checkpoint()
            partitions = self._progress
            offsets = {n: p.saved for n, p in partitions.items() if p.saved != p.committed}
        if offsets and await self._commit(offsets):
            for number, offset in offsets.items():
                partitions[number].committed = offset

    async def _read_to(self, partition: int, stop: int, offered: Delivery | None = None) -> None:
        """Handles a partition's messages below the offset `stop`.

        It returns early if the partition is revoked, or if a message has to wait for an upgrade or
        a restore. `offered` is a message that Faust has already fetched. The others are read from
        Kafka.
        """
        while partition in self._assigned:
            try:
                if not (progress := self._progress.get(partition)):
                    await self._load_offsets()
                    continue
                if (start := progress.next) >= stop or time.monotonic() < progress.blocked_until:
                    return
                self._watchdog.mark_busy()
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
            for delivery in deliveries or NO_MESSAGE:
                end = delivery.offset + 1 if delivery else stop
                async with self._busy:
                    ours = partition in self._assigned and self._progress.get(partition) is progress
                    is_next = ours and progress.next == start
                    if not (is_next and await self._step(progress, delivery, end)):
                        break
                start = end

    async def _load_offsets(self) -> None:
        """Starts each newly assigned partition at its committed offset."""
        partitions = self._progress
        for number, span in enumerate(await asyncio.to_thread(self._bus.spans, self._name)):
            if number in self._assigned:
                start = span.resume_at if span.resume_at <= span.end else span.first
                partitions.setdefault(number, PartitionProgress(start, start, span.committed))

    async def _step(self, progress: PartitionProgress, delivery: Delivery | None, end: int) -> bool:
        """Handles a message, if one is given, and advances the partition to the offset `end`.

        Returns False if the caller must not go on to the next message, as after an error.
        """
        if await self._waited_after_a_pause():
            return False
        try:
            if delivery:
                await asyncio.to_thread(self._deliver, delivery)
        except Unreadable as error:
            logger.error("%s holds a partition: %s", self._name, error)
            progress.blocked_until, progress.blocked_by = time.monotonic() + BLOCKED_SECONDS, error
            self._watchdog.reset()  # a restart would not help
            return False
        except OSError as error:
            await self._recover_from(error)
            return False
        progress.next, progress.blocked_by, self._stepped_at = end, None, time.monotonic()
        self._watchdog.reset()
        return await self._checkpoint() if not delivery or self._host.checkpoint_due else True

    def _deliver(self, delivery: Delivery) -> None:
        for envelopes in self._host.deliver(delivery):
            self._bus.publish(envelopes)

    async def _checkpoint(self) -> bool:
        """Has the host take a checkpoint, and says whether that succeeded.

        There are no outputs to flush, as `publish` has already waited for the brokers.
        """
        self._watchdog.mark_busy()
        try:
            if self._host.needs_durable_outputs:
                await asyncio.to_thread(self._host.checkpoint, commit_offsets=self._mark_saved)
            else:  # it will not touch the store
                self._host.checkpoint(commit_offsets=self._mark_saved)
        except OSError as error:
            await self._recover_from(error)
            return False
        self._watchdog.reset()
        return True

    def _mark_saved(self) -> None:
        """Marks the offsets that were reached as safe for `commit` to send to Kafka."""
        for progress in [*self._progress.values()]:  # a copy, as the event loop may add to them
            progress.saved = progress.next

    async def _recover_from(self, error: OSError) -> None:
        logger.error("%s will try again from its checkpoints: %s", self._name, error)
        self._rewind()
        await asyncio.sleep(RETRY_SECONDS)

    def _rewind(self) -> None:
        """Drops the state in memory, and goes back to the offsets of the last checkpoint."""
        self._host.release()
        for progress in self._progress.values():
            progress.next = progress.saved
