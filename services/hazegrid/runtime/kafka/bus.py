"""aiokafka behind the blocking `Bus` interface, on an event loop of its own."""

import asyncio
import threading
import zlib
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from hazegrid.domain.messages import Topic
from hazegrid.runtime.bus import Envelope, Follower
from hazegrid.runtime.kafka.topics import Cluster, prepare_topics

Result = TypeVar("Result")


class KafkaBus:
    """Connected for the length of a `with` block. It makes any topics that are missing."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="kafka", daemon=True)
        self._clients = AsyncExitStack()
        self._followings: list[asyncio.Task[None]] = []

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self._call(self._connect())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def publish(self, envelopes: Sequence[Envelope]) -> None:
        self._call(self._publish(envelopes))

    def follow(self, topic: Topic, follower: Follower) -> None:
        self._call(self._follow(topic, follower))

    def check(self) -> None:
        for following in self._followings:
            if following.done():
                raise OSError(f"reading from Kafka failed: {following.exception()!r}")

    def _call(self, work: Coroutine[Any, Any, Result]) -> Result:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except KafkaError as error:
            raise OSError(f"Kafka at {self.cluster.brokers}: {error}") from error

    async def _connect(self) -> None:
        self.cluster_id, self._partitions = await prepare_topics(self.cluster)
        self._producer = await self._clients.enter_async_context(
            AIOKafkaProducer(
                bootstrap_servers=self.cluster.brokers, acks="all", enable_idempotence=True
            )
        )

    async def _disconnect(self) -> None:
        for following in self._followings:
            following.cancel()
        await self._clients.aclose()

    async def _publish(self, envelopes: Sequence[Envelope]) -> None:
        sent = [
            await self._producer.send(
                self.cluster.name_of(each.topic),
                each.value,
                each.key.encode(),
                partition=zlib.crc32(each.region.encode()) % self._partitions[each.topic],
            )
            for each in envelopes
        ]
        await asyncio.gather(*sent)  # `send` only queues

    async def _follow(self, topic: Topic, follower: Follower) -> None:
        consumer = await self._clients.enter_async_context(
            AIOKafkaConsumer(bootstrap_servers=self.cluster.brokers, auto_offset_reset="latest")
        )
        name = self.cluster.name_of(topic)
        partitions = [TopicPartition(name, number) for number in range(self._partitions[topic])]
        consumer.assign(partitions)
        for partition in partitions:
            await consumer.position(partition)  # fixes "now" before the caller goes on

        async def show() -> None:
            async for record in consumer:
                follower(envelope_of(topic, record.key, record.value))

        self._followings.append(asyncio.create_task(show()))


def envelope_of(topic: Topic, key: bytes | None, value: bytes | None) -> Envelope:
    """An outside producer may send any key, or none, and no value."""
    return Envelope(topic, (key or b"").decode(errors="replace"), value or b"")
