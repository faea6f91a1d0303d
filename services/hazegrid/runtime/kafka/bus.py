"""The `Bus` on Kafka: aiokafka behind blocking methods, on an event loop of its own."""

import asyncio
import logging
import threading
import time
import zlib
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient

from hazegrid.formats.envelope import Unreadable
from hazegrid.messages.topics import OPTIONAL, READ_BY, WEEK_HOURS, Topic
from hazegrid.runtime.bus import Delivery, Envelope, Follower, Lag
from hazegrid.runtime.kafka import internals
from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.runtime.kafka.producer import Producer
from hazegrid.runtime.kafka.topics import prepare_topics
from hazegrid.runtime.offsets import LagTracker, PartitionOffsets
from hazegrid.runtime.watchdog import Watchdog

ISOLATION = "read_committed"
LOG_APPEND_TIME = 1  # Kafka's code for a time stamp by the broker's clock
SINCE_HEADER = "hazegrid-since"  # `Envelope.since` in ms; 0 if the message is itself the input
# A call gives up well before aiokafka would expire a batch and send the next one out of order.
TIMEOUT_SECONDS = 20
# This is below `TIMEOUT_SECONDS`, as aiokafka drops a dead connection only on its own time-out.
REQUEST_MS = 15_000
CONNECT_SECONDS, DISCONNECT_SECONDS = 3 * TIMEOUT_SECONDS, 5

NO_COORDINATOR_YET = (
    errors.GroupCoordinatorNotAvailableError,
    errors.GroupLoadInProgressError,
    errors.NotCoordinatorForGroupError,
)

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class KafkaBus:
    """A `Bus` that is connected for the length of a `with` block. It creates any missing topics."""

    retention_hours = WEEK_HOURS + 1  # Kafka deletes whole segments, each of an hour

    def __init__(self, cluster: Cluster) -> None:
        internals.patch_aiokafka()
        self.cluster = cluster
        self.watchdogs: list[Watchdog] = []  # of the workers that it serves
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="kafka", daemon=True)
        self._clients = AsyncExitStack()
        self._follow_tasks: list[asyncio.Task[None]] = []
        self._lag_tracker = LagTracker()

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self._call(self._connect(), timeout=CONNECT_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # nothing that is still unsent was acknowledged
            self._call(self._disconnect(), timeout=DISCONNECT_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        self._call(self._producer.send_all(map(self._record_of, envelopes)))

    def follow(self, topic: Topic, follower: Follower, back_seconds: float = 0) -> None:
        self._call(self._follow(topic, follower, back_seconds))

    def read(self, topic: Topic, partition: int, offsets: range) -> list[Delivery]:
        """Fetches the first few messages in a range of offsets; at least one, if it has any."""
        records = self._call(self._read(self._parts(topic)[partition], offsets))
        return [self.delivery_of(topic, record, record.timestamp / 1000) for record in records]

    def spans(self, service: str) -> list[PartitionOffsets]:
        return self._call(self._spans(service))

    def readable_ends(self, topic: Topic) -> list[int]:
        """Returns each partition's last stable offset, which an open transaction holds back."""
        ends = self._call(self._stable_offsets.end_offsets(parts := self._parts(topic)))
        return [ends[part] for part in parts]

    def lags(self) -> list[Lag]:
        lags = []
        for service in READ_BY:
            try:
                spans = self.spans(service)
            except OSError as error:
                is_refused = isinstance(error.__cause__, errors.GroupAuthorizationFailedError)
                if is_refused and service in OPTIONAL:
                    continue  # the cluster's ACLs do not have its group yet
                raise
            # An optional service that has never run is not deployed, and so is not behind.
            if service not in OPTIONAL or any(span.committed is not None for span in spans):
                lags += [self._lag_tracker.lag(service, *each) for each in enumerate(spans)]
        return lags

    def purge(self, topics: Sequence[Topic], unwanted: Callable[[Envelope], bool]) -> None:
        """Does nothing, as Kafka cannot delete single messages. They expire by retention."""

    def partition_of(self, topic: Topic, region: str) -> int:
        return zlib.crc32(region.encode()) % self._partitions[topic]

    def check(self) -> None:
        for task in self._follow_tasks:
            if task.done():
                raise OSError(f"reading from Kafka failed: {task.exception()!r}")

    def check_progress(self) -> None:
        self.check()
        for watchdog in self.watchdogs:
            watchdog.check()

    def delivery_of(self, topic: Topic, record: Any, written: float) -> Delivery:
        """Converts a Kafka record to a `Delivery`. `written` is its time stamp in Unix seconds.

        An outside producer may have sent any key, headers or time stamp, and no value.
        """
        since = None
        with suppress(KeyError, TypeError, ValueError):
            since = int(dict(record.headers or ())[SINCE_HEADER]) / 1000 or written
        if record.timestamp_type != LOG_APPEND_TIME:
            written = min(max(written, 0), time.time())
        key = (record.key or b"").decode(errors="replace")
        log = f"{self._cluster_id}/{record.topic}/{record.partition}"
        envelope = Envelope(topic, key, record.value or b"", since)
        return Delivery(envelope, log, record.offset, written)

    def _call(self, work: Coroutine[Any, Any, Result], timeout: float = TIMEOUT_SECONDS) -> Result:
        """Runs a coroutine on the bus's loop and waits. Kafka's errors become `OSError`."""
        future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, timeout), self._loop)
        try:
            return future.result()
        except (errors.KafkaError, TimeoutError, CancelledError) as error:
            cause = str(error) or f"no answer in {timeout} s"
            raise OSError(f"Kafka at {self.cluster.brokers}: {cause}") from error

    def _parts(self, topic: Topic) -> list[TopicPartition]:
        name = self.cluster.name_of(topic)
        return [TopicPartition(name, number) for number in range(self._partitions[topic])]

    def _consumer(self, isolation: str = ISOLATION) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **self.cluster.connection,
            request_timeout_ms=REQUEST_MS,
            auto_offset_reset="earliest",
            isolation_level=isolation,
        )

    async def _connect(self) -> None:
        self._admin = AIOKafkaAdminClient(**self.cluster.connection, request_timeout_ms=REQUEST_MS)
        self._clients.push_async_callback(self._admin.close)
        await self._admin.start()
        self._cluster_id, self._partitions = await prepare_topics(self._admin, self.cluster)
        # These two only look up offsets. The second one's end offsets stop at an open transaction.
        self._offsets = await self._clients.enter_async_context(self._consumer("read_uncommitted"))
        self._stable_offsets = await self._clients.enter_async_context(self._consumer())
        self._producer = await self._clients.enter_async_context(Producer(self.cluster))

    async def _disconnect(self) -> None:
        for task in self._follow_tasks:
            task.cancel()
        await self._clients.aclose()

    def _record_of(self, envelope: Envelope) -> dict[str, Any]:
        return {
            "topic": self.cluster.name_of(envelope.topic),
            "value": envelope.value,
            "key": envelope.key.encode(),
            "partition": self.partition_of(envelope.topic, envelope.region),
            "headers": [(SINCE_HEADER, b"%d" % round((envelope.since or 0) * 1000))],
        }

    async def _spans(self, service: str) -> list[PartitionOffsets]:
        parts, group = self._parts(READ_BY[service]), self.cluster.group_of(service)
        while True:
            with suppress(*NO_COORDINATOR_YET):
                committed = await self._admin.list_consumer_group_offsets(group, partitions=parts)
                if committed:  # aiokafka gives an error of the whole group as an empty answer
                    break
            await asyncio.sleep(0.5)
        firsts = await self._offsets.beginning_offsets(parts)
        ends = await self._offsets.end_offsets(parts)
        done = {part: each.offset for part, each in committed.items() if each.offset >= 0}
        return [PartitionOffsets(firsts[part], done.get(part), ends[part]) for part in parts]

    async def _read(self, part: TopicPartition, offsets: range) -> list[Any]:
        async with self._consumer() as consumer:
            consumer.assign([part])
            consumer.seek(part, offsets.start)
            while await consumer.position(part) < offsets.stop:
                if records := (await consumer.getmany(timeout_ms=100)).get(part):
                    return [record for record in records if record.offset in offsets]
            return []

    async def _follow(self, topic: Topic, follower: Follower, back_seconds: float) -> None:
        consumer = await self._clients.enter_async_context(self._consumer())
        consumer.assign(parts := self._parts(topic))
        starts = await consumer.end_offsets(parts)  # fixes "now" before the caller goes on
        if back_seconds:
            then = int((time.time() - back_seconds) * 1000)
            found = await consumer.offsets_for_times(dict.fromkeys(parts, then))
            starts |= {part: each.offset for part, each in found.items() if each}
        for part, offset in starts.items():
            consumer.seek(part, offset)

        async def forward() -> None:
            async for record in consumer:
                try:
                    follower(self.delivery_of(topic, record, record.timestamp / 1000).envelope)
                except (ValueError, Unreadable):
                    logger.warning(
                        "passed over a message on %s that this release cannot read", topic
                    )

        self._follow_tasks.append(asyncio.create_task(forward()))
