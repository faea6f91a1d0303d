"""One service as a Faust worker.

Faust keeps the group and fetches. Its acknowledgements are off: it gives one however the loop body
is left, and to messages that it skips in a rebalance. A `Reader` decides what is committed.
Its shutdown is not used either, as it waits for ever during a rebalance or with no broker.
"""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from faust.exceptions import ConsumerNotStarted
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from mode.threads import WorkerThread

from hazegrid.runtime.host import Host
from hazegrid.runtime.kafka.bus import ISOLATION, KafkaBus
from hazegrid.runtime.kafka.cluster import METADATA_MS
from hazegrid.runtime.kafka.reader import Reader
from hazegrid.runtime.memory import release_freed
from hazegrid.runtime.watchdog import Watchdog

COMMIT_SECONDS = 0.25
LOOK_SECONDS = 5
RELEASE_SECONDS = 2
COORDINATOR_SECONDS = 5  # for a commit, or for leaving the group; aiokafka would retry without end
REBALANCE_SECONDS = 120  # the group waits this long for a message in hand

logger = logging.getLogger(__name__)


class _DaemonThread(WorkerThread):
    """It is never stopped, and must not keep the process alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _CommittedOnly(AIOKafkaConsumerThread):
    """Faust's own skips aborted messages only under `exactly_once`, which has other effects."""

    Worker = _DaemonThread

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = ISOLATION  # its fetcher is made later, when it starts
        return consumer


class _Consumer(Consumer):
    def _new_consumer_thread(self) -> AIOKafkaConsumerThread:
        return _CommittedOnly(self, loop=self.loop, beacon=self.beacon)


class Worker:
    def __init__(self, host: Host, bus: KafkaBus, session: float, stall_seconds: float) -> None:
        """A dead worker holds its regions for `session` seconds."""
        self._kind, self._bus, self._session = host.kind, bus, session
        self._topic = bus.cluster.name_of(host.kind.topic)
        bus.pulses.append(pulse := Watchdog(host.kind.name, stall_seconds))
        self._reader = Reader(host, bus, pulse, self._commit, session)
        self._stopping = asyncio.Event()
        self.ready = False

    def run(self) -> None:
        """Blocks until SIGTERM or SIGINT. Call it on the main thread.

        Faust's tasks are left pending, and would be logged as errors but for `os._exit`.
        """
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._stopping.set)
        with tempfile.TemporaryDirectory() as unused:
            self._app = self._make_app(unused)
            self._tasks = [
                loop.create_task(_or_die(self._run_faust())),
                loop.create_task(_every(COMMIT_SECONDS, self._reader.commit)),
                loop.create_task(_every(COMMIT_SECONDS, self._reader.keep_awake)),
                loop.create_task(_every(COMMIT_SECONDS, self._reader.resume_held)),
                loop.create_task(_every(LOOK_SECONDS, self._reader.look_for_work)),
                loop.create_task(_every(RELEASE_SECONDS, lambda: asyncio.to_thread(release_freed))),
            ]
            loop.run_until_complete(_or_die(self._stop_on_signal()))

    async def _run_faust(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise RuntimeError("Faust has stopped") from self._app.crash_reason

    async def _stop_on_signal(self) -> None:
        await self._stopping.wait()
        await self._on_revoked()
        await self._ask_coordinator("leave its group", _leave_group)

    def _make_app(self, datadir: str) -> faust.App:
        cluster = self._bus.cluster
        credentials: Any = faust.SSLCredentials(cluster.tls) if cluster.tls else None
        if login := cluster.login:
            credentials = faust.SASLCredentials(
                username=login.user,
                password=login.password,
                mechanism=login.mechanism,
                ssl_context=cluster.tls,
            )
        app = faust.App(
            cluster.group_of(self._kind.name),
            broker=[f"kafka://{address}" for address in cluster.addresses],
            broker_credentials=credentials,
            datadir=datadir,
            web_enabled=False,
            key_serializer="raw",
            value_serializer="raw",
            consumer_auto_offset_reset="earliest",
            consumer_metadata_max_age_ms=METADATA_MS,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,  # which selects the plain round-robin assignor
            broker_session_timeout=self._session,
            broker_heartbeat_interval=min(self._session / 5, 2),
            broker_rebalance_timeout=REBALANCE_SECONDS,
            broker_request_timeout=REBALANCE_SECONDS + 10,
            broker_max_poll_records=16,
            stream_buffer_maxsize=32,
            stream_recovery_delay=0,
        )
        transport: Any = app.transport
        transport.Consumer = _Consumer
        topic = app.topic(self._topic, allow_empty=True, acks=False)
        app.agent(topic, name=self._kind.name, concurrency=1)(self._consume)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        return app

    async def _consume(self, stream: Any) -> None:
        async for event in stream.events():
            message = event.message
            delivery = self._bus.delivery_of(self._kind.topic, message, message.timestamp or 0)
            await _or_die(self._reader.offer(message.partition, delivery))

    async def _commit(self, offsets: dict[int, int]) -> bool:
        """Past Faust, whose own commit ends the process if a rebalance gets in its way."""
        places = {TopicPartition(self._topic, n): offset for n, offset in offsets.items()}
        return await self._ask_coordinator("commit yet", lambda client: client.commit(places))

    async def _ask_coordinator(
        self, purpose: str, ask: Callable[[AIOKafkaConsumer], Coroutine[Any, Any, None]]
    ) -> bool:
        """Runs a request on Faust's consumer thread, and says whether it succeeded."""
        consumer: Any = self._app.consumer
        try:
            request = ask(consumer._thread._ensure_consumer())
            answer = asyncio.run_coroutine_threadsafe(request, consumer._thread.thread_loop)
            await asyncio.wait_for(asyncio.wrap_future(answer), COORDINATOR_SECONDS)
        except (KafkaError, ConsumerNotStarted, TimeoutError) as error:
            logger.info("%s could not %s: %r", self._kind.name, purpose, error)
            return False
        return True

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        await _or_die(self._reader.revoke())

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        if self._stopping.is_set():
            return
        assigned = self._app.consumer.assignment()
        self._reader.assign({each.partition for each in assigned})
        logger.info("%s reads partitions %s", self._kind.name, sorted(p for _, p in assigned))
        self.ready = True


async def _leave_group(client: AIOKafkaConsumer) -> None:
    if client._coordinator:  # it has none until it has reached a broker
        await client._coordinator.close()


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _or_die(chore())


async def _or_die(work: Awaitable[None]) -> None:
    """Faust would carry on. The shield keeps it from cancelling a message half way."""
    try:
        await asyncio.shield(work)
    except Exception:
        logger.exception("stopping; the next start resumes from the last checkpoint")
        os._exit(1)
