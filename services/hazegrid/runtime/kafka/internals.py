"""Every use of the private parts of the libraries Faust, `mode` and aiokafka.

Their versions are pinned for this reason (that of `mode` in `constraints.txt` only).
`tests/runtime/test_internals.py` checks the parts that are used here, and needs no broker.
"""

import asyncio
import copy
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaError

CONNECT_SECONDS = 5  # for each step: connecting, asking for versions, and signing in
SILENT_SECONDS = 10  # by then Kafka has, by default, chosen other leaders
PROBE_SECONDS = 2
TCP_OPTIONS = {
    "TCP_KEEPIDLE": PROBE_SECONDS,
    "TCP_KEEPINTVL": PROBE_SECONDS,
    "TCP_KEEPCNT": SILENT_SECONDS // PROBE_SECONDS,
    "TCP_USER_TIMEOUT": SILENT_SECONDS * 1000,  # also ends the resending of an old write
}

ConsumerRequest = Callable[[AIOKafkaConsumer], Coroutine[Any, Any, None]]

original_connect = AIOKafkaConnection.connect
original_metadata_update = AIOKafkaClient._metadata_update


def patch_aiokafka() -> None:
    """Makes every aiokafka client in the process survive the loss of a broker.

    Faust makes its own clients, so the classes themselves have to be patched.
    """
    AIOKafkaClient._metadata_update = _metadata_update_with_rebootstrap
    AIOKafkaConnection.connect = _connect_with_keepalive


async def _connect_with_keepalive(connection: Any) -> Any:
    """Connects with a short time-out, and has TCP drop the connection if the broker goes silent.

    A broker that loses power or its network closes nothing. aiokafka would wait out a request's
    whole time-out, which must be minutes for a rebalance, and it opens one connection at a time.
    """
    usual, connection._request_timeout = connection._request_timeout, CONNECT_SECONDS
    reader, writer = await original_connect(connection)
    connection._request_timeout = usual
    if opened := writer.get_extra_info("socket"):
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in TCP_OPTIONS.items():
            if hasattr(socket, name):  # only Linux has them all
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return reader, writer


async def _metadata_update_with_rebootstrap(client: Any, *arguments: Any) -> bool:
    """Fetches metadata, and goes back to the bootstrap addresses if no known broker answers.

    While a cluster starts, its metadata may name one broker alone. If that one then fails, aiokafka
    would ask it for ever.
    """
    if await original_metadata_update(client, *arguments):
        return True
    probe = copy.copy(client)  # bootstrapping the client itself would wipe its topics
    probe.cluster, probe._conns = ClusterMetadata(), {}
    with suppress(KafkaError):
        await probe.bootstrap()
    for connection in probe._conns.values():
        connection.close()
    client.cluster._brokers = client.cluster._brokers | probe.cluster._brokers
    return bool(probe.cluster._brokers and await original_metadata_update(client, *arguments))


def cancel_sending(producer: AIOKafkaProducer) -> None:
    """Stops a producer from sending what it has queued, which its `stop` would otherwise do."""
    if task := producer._sender.sender_task:
        task.cancel()


async def leave_group(consumer: AIOKafkaConsumer) -> None:
    """Leaves the consumer group at once, without stopping the rest of the consumer."""
    if consumer._coordinator:  # it has none until it has reached a broker
        await consumer._coordinator.close()


def on_consumer_thread(app: Any, request: ConsumerRequest) -> asyncio.Future[None]:
    """Starts a request on the aiokafka consumer inside a Faust app, on that consumer's thread.

    Raises Faust's `ConsumerNotStarted` if the app has no such consumer yet.
    """
    thread = app.consumer._thread
    work = request(thread._ensure_consumer())
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, thread.thread_loop))


def replace_consumer(app: Any, isolation: str) -> None:
    """Makes a Faust app consume at this Kafka isolation level, on a daemon thread.

    Faust itself skips aborted messages only under `exactly_once`, which has other effects. Hazegrid
    never stops the consumer's thread, so that thread must not keep the process alive.
    """
    # Imported here, because processes that run no worker have no need of Faust.
    from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
    from mode.threads import WorkerThread

    class DaemonThread(WorkerThread):
        def start(self) -> None:
            self.daemon = True
            super().start()

    class IsolatedThread(AIOKafkaConsumerThread):
        Worker = DaemonThread

        def _create_worker_consumer(self, transport: Any) -> Any:
            consumer = super()._create_worker_consumer(transport)
            consumer._isolation_level = isolation  # its fetcher is made later, when it starts
            return consumer

    class IsolatedConsumer(Consumer):
        def _new_consumer_thread(self) -> AIOKafkaConsumerThread:
            return IsolatedThread(self, loop=self.loop, beacon=self.beacon)

    app.transport.Consumer = IsolatedConsumer
