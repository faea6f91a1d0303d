"""What the tests ask of the brokers themselves."""

import asyncio
from contextlib import asynccontextmanager, suppress

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError

from hazegrid.messages.topics import Topic


@asynccontextmanager
async def admin_of(site):
    admin = AIOKafkaAdminClient(bootstrap_servers=site.addresses)
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()


async def leader_of(site, topic):
    async with admin_of(site) as admin:
        (described,) = await admin.describe_topics([topic])
    number = site.bus.partition_of(topic, "north")
    return next(each["leader"] for each in described["partitions"] if each["partition"] == number)


async def settings_of(site, topic):
    async with admin_of(site) as admin:
        asked = ConfigResource(ConfigResourceType.TOPIC, topic.value)
        (described,) = await admin.describe_configs([asked])
    return {name: value for name, value, *_ in described.resources[0][-1]}


async def all_in_sync(site):
    with suppress(KafkaError):
        async with admin_of(site) as admin:
            topics = await admin.describe_topics()
        if all(len(each["isr"]) == 3 for topic in topics for each in topic["partitions"]):
            return True
    await asyncio.sleep(1)
    return False


async def delete_the_ingest_topics_records(site):
    ends = enumerate(span.end for span in site.bus.spans("features"))
    async with admin_of(site) as admin:
        await admin.delete_records(
            {TopicPartition(Topic.INGEST.value, n): RecordsToDelete(end) for n, end in ends}
        )
