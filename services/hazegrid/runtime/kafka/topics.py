"""The topics that Hazegrid needs on a cluster."""

import asyncio
import logging

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    KafkaError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from hazegrid.messages.topics import Topic
from hazegrid.runtime.kafka.cluster import Cluster

MOST_REPLICAS = 3
HOUR_MS = 3_600_000
USUAL_HOURS = 7 * 24
HOURS_KEPT = {
    # These may hold a photo, or a contributor's place.
    Topic.INGEST: 48,
    Topic.CROWD: 48,
    Topic.PROGRESS: 48,
    Topic.REQUESTS: 2,
    # These hold every cell of every revision.
    Topic.LEARNER: 48,
    Topic.FUSER: 48,
}
# These hold what contributors sent, or its outcomes. Contributors are told when it expires.
PERSONAL = (Topic.INGEST, Topic.CROWD, Topic.GRID, Topic.PROGRESS, Topic.REJECTED, Topic.PARKED)
# Or a sender's wrong clock would have its messages refused, kept too long, or deleted unread.
BY_BROKERS_CLOCK = {"message.timestamp.type": "LogAppendTime"}
SET_ON_THE_TOPIC = 1  # a setting's source

logger = logging.getLogger(__name__)


def config_of(topic: Topic) -> dict[str, str]:
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(HOURS_KEPT.get(topic, USUAL_HOURS) * HOUR_MS),
        "segment.ms": str(HOUR_MS),  # Kafka deletes only whole segments
        **BY_BROKERS_CLOCK,
    }


async def bound_retention(admin: AIOKafkaAdminClient, cluster: Cluster) -> None:
    """Whoever made the topics: all use the brokers' clock, and none keeps personal data too long.

    It never lengthens a retention.
    """
    wanted = {topic: config_of(topic) if topic in PERSONAL else BY_BROKERS_CLOCK for topic in Topic}
    try:
        await _tighten(admin, {cluster.name_of(topic): config for topic, config in wanted.items()})
    except KafkaError as error:
        logger.warning(
            "erased data may stay too long in Kafka, which would not show or change a topic's "
            "settings (%s); allow DescribeConfigs and AlterConfigs, or set them as "
            "`hazegrid topics --list` shows",
            error,
        )


async def _tighten(admin: AIOKafkaAdminClient, wanted: dict[str, dict[str, str]]) -> None:
    (described,) = await admin.describe_configs([*map(_resource, wanted)])
    changes = []
    for *_, name, entries in described.resources:
        found = {key: value for key, value, *_ in entries}
        lax = {k: v for k, v in wanted[name].items() if k in found and _is_lax(found[k], v)}
        if lax:  # the request replaces all of a topic's own settings, so it repeats the others
            own = {key: value for key, value, _, by, *_ in entries if by == SET_ON_THE_TOPIC}
            changes.append(_resource(name, own | lax))
    altered = await admin.alter_configs(changes) if changes else []
    for code, _, _, name, *_ in (each for a in (described, *altered) for each in a.resources):
        if code not in (0, UnknownTopicOrPartitionError.errno):  # a broker may not know it yet
            raise for_code(code)(name)


def _resource(name: str, config: dict[str, str] | None = None) -> ConfigResource:
    return ConfigResource(ConfigResourceType.TOPIC, name, config)


def _is_lax(found: str, wanted: str) -> bool:
    if wanted.isdigit():
        return not 0 <= int(found) <= int(wanted)  # -1 is for ever
    return found != wanted


async def prepare_topics(
    admin: AIOKafkaAdminClient, cluster: Cluster
) -> tuple[str, dict[Topic, int]]:
    """Make the missing topics. Returns the cluster's id, and each topic's partition count."""
    described = await admin.describe_cluster()
    replicas = cluster.replication or min(len(described["brokers"]), MOST_REPLICAS)
    in_sync = {"min.insync.replicas": str(min(replicas, 2))}
    for _ in range(100):  # brokers learn of a new topic a moment after it is made
        # Asking by name would have some brokers make them, with their own defaults.
        sizes = {each["topic"]: len(each["partitions"]) for each in await admin.describe_topics()}
        missing = {name: t for t in Topic if not sizes.get(name := cluster.name_of(t))}
        if not missing:
            await bound_retention(admin, cluster)
            return described["cluster_id"], {t: sizes[cluster.name_of(t)] for t in Topic}
        answer = await admin.create_topics(
            [
                NewTopic(name, cluster.partitions, replicas, None, in_sync | config_of(topic))
                for name, topic in missing.items()
            ]
        )
        for name, code, *cause in answer.topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                raise for_code(code)(
                    f"the topic {name} is missing, and cannot be made ({cause[0]}); "
                    "`hazegrid topics --list` shows those to make in advance"
                )
        await asyncio.sleep(0.2)
    raise OSError(f"Kafka did not make the topics {', '.join(missing)}")
