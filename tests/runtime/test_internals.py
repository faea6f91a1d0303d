"""The private parts of Faust, mode and aiokafka are still as `runtime/kafka/internals.py` expects.

No test here needs a broker.
"""

import asyncio
import hashlib
import inspect

import faust
import pytest
from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer.group_coordinator import GroupCoordinator
from faust.exceptions import ConsumerNotStarted
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from mode.threads import ServiceThread

from hazegrid.runtime.kafka import internals

# Each function that is wrapped or overridden, or that reads a private attribute which we set.
REVIEWED = [
    (internals.original_connect, "b0f9ba7f0cf6"),
    (internals.original_metadata_update, "06dc51ed3e0d"),
    (AIOKafkaClient.bootstrap, "198943b004e5"),
    (AIOKafkaConnection.send, "5909ea32f4ef"),
    (AIOKafkaConsumer.start, "2f1ba7044332"),
    (AIOKafkaProducer.stop, "43ef97147111"),
    (GroupCoordinator.close, "f30d83108945"),
    (Consumer._new_consumer_thread, "0870ec53dea7"),
    (AIOKafkaConsumerThread._create_worker_consumer, "c2701bfc3e6f"),
    (AIOKafkaConsumerThread._ensure_consumer, "ff4a4c693b7e"),
    (ServiceThread.start, "f11841038a03"),
]


def digest(function):
    return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:12]


@pytest.mark.parametrize(("function", "reviewed"), REVIEWED)
def test_the_code_that_is_relied_on_is_unchanged(function, reviewed):
    advice = f"check internals.py against the new {function.__qualname__}, then update its digest"
    assert digest(function) == reviewed, advice


def test_aiokafkas_clients_have_the_private_attributes():
    async def check():
        client, consumer = AIOKafkaClient(), AIOKafkaConsumer()
        assert (client._conns, client.cluster._brokers) == ({}, {})
        assert AIOKafkaConnection("127.0.0.1", 0, request_timeout_ms=2000)._request_timeout == 2
        await internals.leave_group(consumer)
        internals.cancel_sending(producer := AIOKafkaProducer())
        await producer.stop()
        await consumer.stop()

    asyncio.run(check())


def test_a_faust_app_takes_our_consumer(tmp_path):
    async def check():
        app = faust.App("test", broker="kafka://127.0.0.1:1", datadir=tmp_path, web_enabled=False)
        internals.replace_consumer(app, "read_committed")
        with pytest.raises(ConsumerNotStarted):  # the app is never started, so it connects nowhere
            internals.on_consumer_thread(app, internals.leave_group)
        thread = app.consumer._thread
        assert thread.Worker is not ServiceThread.Worker
        assert isinstance(thread.thread_loop, asyncio.AbstractEventLoop)
        consumer = thread._create_worker_consumer(app.transport)
        assert consumer._isolation_level == "read_committed"
        await consumer.stop()
        thread.thread_loop.close()

    asyncio.run(check())
