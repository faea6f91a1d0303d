"""Runs one service as a Faust worker.

Faust only manages membership of the consumer group, and fetches messages. Its acknowledgements are
off, because it also acknowledges a message that failed, or that it skipped in a rebalance. A
`PartitionReader` decides what is committed. Faust's shutdown is not used either, because it waits
for ever during a rebalance or with no broker.
"""

import asyncio
import logging
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable
from typing import Any

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.exceptions import ConsumerNotStarted

from hazegrid.runtime.host import Host
from hazegrid.runtime.kafka import internals
from hazegrid.runtime.kafka.bus import ISOLATION, KafkaBus
from hazegrid.runtime.kafka.cluster import METADATA_MS
from hazegrid.runtime.kafka.reader import PartitionReader
from hazegrid.runtime.memory import release_freed
from hazegrid.runtime.watchdog import Watchdog

COMMIT_SECONDS = 0.25
POLL_SECONDS = 5
RELEASE_SECONDS = 20  # between returns of freed memory to the system
HEARTBEATS_PER_SESSION, MAX_HEARTBEAT_SECONDS = 5, 2
COORDINATOR_SECONDS = 5  # for a commit, or for leaving the group; aiokafka would retry without end
REBALANCE_SECONDS = 120  # the group waits this long for a worker to finish its current message

logger = logging.getLogger(__name__)


class Worker:
    """Runs one service in this process, as a member of the service's Kafka consumer group.

    If the process dies, the group takes `session` seconds to notice and reassign its partitions.
    """

    def __init__(self, host: Host, bus: KafkaBus, session: float, stall_seconds: float) -> None:
        self._kind, self._bus, self._session = host.kind, bus, session
        self._topic = bus.cluster.name_of(host.kind.topic)
        bus.watchdogs.append(watchdog := Watchdog(host.kind.name, stall_seconds))
        self._reader = PartitionReader(host, bus, watchdog, self._commit, session)
        self._stopping = asyncio.Event()
        self.ready = False

    def owns(self, region: str) -> bool:
        """Whether the group has given a region to this worker. Any thread may ask."""
        return self._reader.reads(region)

    def run(self) -> None:
        """Runs until SIGTERM or SIGINT, and then leaves the group. Call it on the main thread.

        End the process with `os._exit` afterwards, or Faust's pending tasks are logged as errors.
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
                loop.create_task(_every(COMMIT_SECONDS, self._reader.detect_pause)),
                loop.create_task(_every(COMMIT_SECONDS, self._reader.resume_held)),
                loop.create_task(_every(POLL_SECONDS, self._reader.poll)),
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
        await self._ask_coordinator("leave its group", internals.leave_group)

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
        heartbeat = min(self._session / HEARTBEATS_PER_SESSION, MAX_HEARTBEAT_SECONDS)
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
            broker_heartbeat_interval=heartbeat,
            broker_rebalance_timeout=REBALANCE_SECONDS,
            broker_request_timeout=REBALANCE_SECONDS + 10,
            broker_max_poll_records=16,
            stream_buffer_maxsize=32,
            stream_recovery_delay=0,
        )
        internals.replace_consumer(app, ISOLATION)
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
        """Commits offsets without Faust, whose own commit ends the process during a rebalance."""
        parts = {TopicPartition(self._topic, n): offset for n, offset in offsets.items()}
        return await self._ask_coordinator("commit yet", lambda client: client.commit(parts))

    async def _ask_coordinator(self, purpose: str, request: internals.ConsumerRequest) -> bool:
        """Runs a request on Faust's consumer thread, and says whether it succeeded."""
        try:
            reply = internals.on_consumer_thread(self._app, request)
            await asyncio.wait_for(reply, COORDINATOR_SECONDS)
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


async def _every(seconds: float, task: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _or_die(task())


async def _or_die(work: Awaitable[None]) -> None:
    """Awaits some work, and ends the process if it fails, since Faust would carry on.

    The work is shielded, so that Faust cannot cancel it half way through a message.
    """
    try:
        await asyncio.shield(work)
    except Exception:
        logger.exception("stopping; the next start resumes from the last checkpoint")
        os._exit(1)
