"""An idempotent Kafka producer that replaces its client after any failure."""

import asyncio
from collections.abc import Iterable
from typing import Any, Self

from aiokafka import AIOKafkaProducer

from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.runtime.kafka.internals import cancel_sending

# Each batch costs a round trip, so a map's tiles share batches. Brokers accept one of 1 MB.
PRODUCER_BATCH_BYTES = 900_000


class Producer:
    """Sends records with `acks=all`, and replaces its aiokafka client whenever a send fails.

    A failed batch leaves a gap in the client's sequence numbers, and the broker then refuses that
    client for good. Records that were queued behind the failed batch are dropped, so that they
    cannot arrive ahead of it.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._starting = cluster, asyncio.Lock()
        self._client: AIOKafkaProducer | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        await self._started()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await self._client.stop()

    async def send_all(self, records: Iterable[dict[str, Any]]) -> None:
        """Sends records, and waits until the brokers have acknowledged all of them.

        Each record is a dictionary of keyword arguments for aiokafka's `send`.
        """
        client = await self._started()
        try:
            # `send` only queues a record. The future that it returns gives the acknowledgement.
            await asyncio.gather(*[await client.send(**each) for each in records])
        except BaseException:  # which includes cancellation by a time-out
            if client is self._client:
                self._client = None
                self._abandon(client)
            raise

    async def _started(self) -> AIOKafkaProducer:
        async with self._starting:
            if not self._client:
                connection = self._cluster.connection
                client = AIOKafkaProducer(
                    **connection,
                    acks="all",
                    enable_idempotence=True,
                    max_batch_size=PRODUCER_BATCH_BYTES,
                )
                try:
                    await client.start()
                except BaseException:
                    self._abandon(client)
                    raise
                self._client = client
            return self._client

    def _abandon(self, client: AIOKafkaProducer) -> None:
        cancel_sending(client)
        self._stopping.add(task := asyncio.create_task(client.stop()))
        task.add_done_callback(self._stopping.discard)
