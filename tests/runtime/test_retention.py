"""What an erasure leaves in Kafka's topics expires when the contributor is told that it does."""

import asyncio
import time

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource

from hazegrid.messages.topics import TOPICS, Topic
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.runtime.kafka.topics import HOUR_MS
from tests.support.processes import eventually

pytestmark = pytest.mark.kafka
PERSONAL = [topic for topic, spec in TOPICS.items() if spec.personal]
BY_THE_RELEASE = {"cleanup.policy": "delete", "segment.ms": str(HOUR_MS)}
MADE_BEFORE = {
    Topic.INGEST: {"retention.ms": "-1", "max.message.bytes": "999999"},
    Topic.CROWD: BY_THE_RELEASE | {"retention.ms": str(48 * HOUR_MS)},
    Topic.GRID: {"cleanup.policy": "compact", "retention.ms": str(30 * HOUR_MS)},
    Topic.REJECTED: {},
    Topic.EVENTS: {"retention.ms": "-1"},
}


def with_admin(brokers, work):
    async def run():
        await (admin := AIOKafkaAdminClient(bootstrap_servers=brokers)).start()
        try:
            return await work(admin)
        finally:
            await admin.close()

    return asyncio.run(run())


def test_topics_made_before_are_bounded_and_keep_their_other_settings(brokers):
    cluster = Cluster(brokers, "bounded.", partitions=1)

    def settings():
        asked = [ConfigResource("topic", cluster.name_of(topic)) for topic in Topic]
        (answer,) = with_admin(brokers, lambda admin: admin.describe_configs(asked))
        return {
            name.removeprefix(cluster.prefix): {key: value for key, value, *_ in entries}
            for *_, name, entries in answer.resources
        }

    async def write_from_next_year():
        async with AIOKafkaProducer(bootstrap_servers=brokers) as gateway:
            then = int(time.time() + 365 * 86400) * 1000
            await gateway.send_and_wait(cluster.name_of(Topic.INGEST), b"{}", timestamp_ms=then)

    made = [NewTopic(cluster.name_of(t), 1, 1, None, own) for t, own in MADE_BEFORE.items()]
    with_admin(brokers, lambda admin: admin.create_topics(made))
    with KafkaBus(cluster) as bus:
        eventually(lambda: all(settings()[t]["segment.ms"] == str(HOUR_MS) for t in PERSONAL))
        asyncio.run(write_from_next_year())
        (record,) = bus._call(bus._read(bus._parts(Topic.INGEST)[0], range(1)))
    assert record.timestamp / 1000 < time.time() + 60

    found = settings()
    for config in (found[topic] for topic in PERSONAL):
        longest = int(config["retention.ms"]) + int(config["segment.ms"])
        assert HOUR_MS < longest <= bus.retention_hours * HOUR_MS
        assert config["cleanup.policy"] == "delete"
    assert {config["message.timestamp.type"] for config in found.values()} == {"LogAppendTime"}
    assert found[Topic.INGEST]["max.message.bytes"] == "999999"
    assert found[Topic.GRID]["retention.ms"] == str(30 * HOUR_MS)
    assert found[Topic.EVENTS]["retention.ms"] == "-1"
