"""The cluster's address, and the topics that Hazegrid needs on it."""

import asyncio
from dataclasses import dataclass

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from hazegrid.domain.messages import Topic

MOST_REPLICAS = 3
# These may hold a photo or a contributor's place. Kafka deletes whole segments, so they are short.
BRIEF = {"retention.ms": str(48 * 3_600_000), "segment.ms": str(3_600_000)}
WEEK = BRIEF | {"retention.ms": str(7 * 24 * 3_600_000)}
CONFIGS = {Topic.INGEST: BRIEF, Topic.CROWD: BRIEF, Topic.PROGRESS: BRIEF, Topic.GRID: WEEK}


@dataclass(frozen=True)
class Cluster:
    brokers: str
    prefix: str = ""  # of topics and consumer groups
    partitions: int = 4  # of topics that have to be made

    def name_of(self, topic: Topic) -> str:
        return self.prefix + topic


async def prepare_topics(cluster: Cluster) -> tuple[str, dict[Topic, int]]:
    """Make the missing topics. Returns the cluster's id, and each topic's partition count."""
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.brokers)
    try:
        await admin.start()
        described = await admin.describe_cluster()
        replicas = min(len(described["brokers"]), MOST_REPLICAS)
        for _ in range(100):  # brokers learn of a new topic a moment after it is made
            sizes = {
                each["topic"]: len(each["partitions"]) for each in await admin.describe_topics()
            }
            missing = {name: t for t in Topic if not sizes.get(name := cluster.name_of(t))}
            if not missing:
                return described["cluster_id"], {t: sizes[cluster.name_of(t)] for t in Topic}
            in_sync = {"min.insync.replicas": str(min(replicas, 2))}
            answer = await admin.create_topics(
                [
                    NewTopic(name, cluster.partitions, replicas, None, in_sync | CONFIGS.get(t, {}))
                    for name, t in missing.items()
                ]
            )
            for name, code, *_ in answer.topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise for_code(code)(f"cannot make the topic {name}")
            await asyncio.sleep(0.2)
        raise OSError(f"Kafka did not make the topics {', '.join(missing)}")
    finally:
        await admin.close()
