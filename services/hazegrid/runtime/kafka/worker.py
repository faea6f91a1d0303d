"""One service as a Faust worker.

Faust acknowledges an event however the loop body is left, and commits without looking at what was
sent. So events are acknowledged here by hand, after their checkpoint, and any failure ends the
process before it can acknowledge anything.
"""

import asyncio
import logging
import os
import tempfile
from collections.abc import Callable
from typing import Any

import faust

from hazegrid.runtime.host import Delivery, Host
from hazegrid.runtime.kafka.bus import KafkaBus, envelope_of

SESSION_SECONDS = 15  # how long a dead worker holds its regions

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self, host: Host, bus: KafkaBus) -> None:
        self._host, self._bus = host, bus
        self._unacknowledged: list[faust.EventT[Any]] = []
        self._busy = asyncio.Lock()
        self.ready = False

    def run(self) -> None:
        """Blocks until SIGTERM or SIGINT. Call it on the main thread."""
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        with tempfile.TemporaryDirectory() as unused:
            app = self._app(unused)
            # Not one of Faust's timers: they stop before it waits for the last acknowledgements.
            self._timer = loop.create_task(self._checkpoint_when_due(app))
            worker = faust.Worker(app, loop=loop, quiet=True, override_logging=False, daemon=True)
            worker.spinner = None
            worker.execute_from_commandline()

    def _app(self, datadir: str) -> faust.App:
        cluster, kind = self._bus.cluster, self._host.kind
        app = faust.App(
            f"{cluster.prefix}hazegrid.{kind.name}",
            broker=[f"kafka://{broker.strip()}" for broker in cluster.brokers.split(",")],
            datadir=datadir,
            web_enabled=False,
            key_serializer="raw",
            value_serializer="raw",
            consumer_auto_offset_reset="earliest",
            topic_allow_declare=False,
            topic_disable_leader=True,
            broker_session_timeout=SESSION_SECONDS,
            broker_commit_interval=1.0,
            broker_max_poll_records=16,
            stream_buffer_maxsize=32,
            stream_recovery_delay=0,
        )
        topic = app.topic(cluster.name_of(kind.topic), allow_empty=True)
        app.agent(topic, name=kind.name, concurrency=1)(self._consume)
        app.on_partitions_revoked.connect(self._on_revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        return app

    async def _consume(self, stream: Any) -> None:
        async for event in stream.noack().events():
            message = event.message
            envelope = envelope_of(self._host.kind.topic, message.key, message.value)
            log = f"{self._bus.cluster_id}/{message.topic}/{message.partition}"
            async with self._busy:
                await _or_die(self._deliver, Delivery(envelope, log, message.offset))
                self._unacknowledged.append(event)
                if self._host.checkpoint_due:
                    await self._checkpoint()

    def _deliver(self, delivery: Delivery) -> None:
        for envelopes in self._host.deliver(delivery):
            self._bus.publish(envelopes)

    async def _checkpoint_when_due(self, app: faust.App) -> None:
        while True:
            await asyncio.sleep(0.2)
            async with self._busy:
                # Faust waits for every acknowledgement before it rebalances or stops.
                awaited = self._unacknowledged and (app.rebalancing or app.should_stop)
                if awaited or self._host.checkpoint_due:
                    await self._checkpoint()

    async def _checkpoint(self) -> None:
        await _or_die(self._host.checkpoint)
        for event in self._unacknowledged:
            event.ack()
        self._unacknowledged.clear()

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        async with self._busy:
            await self._checkpoint()
            self._host.release()

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        self.ready = True


async def _or_die(work: Callable[..., None], *arguments: Any) -> None:
    try:
        await asyncio.to_thread(work, *arguments)
    except BaseException:
        logger.exception("stopping; the next start resumes from the last checkpoint")
        os._exit(1)
