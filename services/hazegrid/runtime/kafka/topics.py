"""Creates the topics on a Kafka cluster, and enforces their retention and time stamp settings."""

import asyncio
import logging

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from hazegrid.messages.topics import TOPICS, Topic
from hazegrid.runtime.kafka.cluster import Cluster

MAX_REPLICAS = 3
MIN_IN_SYNC_REPLICAS = 2
HOUR_MS = 3_600_000
CREATE_ATTEMPTS, CREATE_PAUSE_SECONDS = 100, 0.2  # brokers learn of a new topic after a moment
# Otherwise a sender's wrong clock would have its messages refused, kept too long or deleted unread.
BROKER_TIMESTAMPS = {"message.timestamp.type": "LogAppendTime"}
DYNAMIC_TOPIC_CONFIG = 1  # Kafka's code for a setting that was made on the topic itself

logger = logging.getLogger(__name__)


def config_of(topic: Topic) -> dict[str, str]:
    """Returns the Kafka settings that a topic is created with."""
    return {
        "cleanup.policy": "delete",
        "retention.ms": str(TOPICS[topic].retention_hours * HOUR_MS),
        "segment.ms": str(HOUR_MS),  # Kafka deletes only whole segments
        **BROKER_TIMESTAMPS,
    }


async def prepare_topics(
    admin: AIOKafkaAdminClient, cluster: Cluster
) -> tuple[str, dict[Topic, int]]:
    """Creates the missing topics. Returns the cluster's id, and each topic's partition count."""
    described = await admin.describe_cluster()
    replicas = cluster.replication or min(len(described["brokers"]), MAX_REPLICAS)
    in_sync = {"min.insync.replicas": str(min(replicas, MIN_IN_SYNC_REPLICAS))}
    for _ in range(CREATE_ATTEMPTS):
        # Asking for topics by name would have some brokers create them, with their own defaults.
        sizes = {each["topic"]: len(each["partitions"]) for each in await admin.describe_topics()}
        missing = {name: t for t in Topic if not sizes.get(name := cluster.name_of(t))}
        if not missing:
            await _enforce_settings(admin, cluster)
            return described["cluster_id"], {t: sizes[cluster.name_of(t)] for t in Topic}
        new_topics = [
            NewTopic(name, cluster.partitions, replicas, None, in_sync | config_of(topic))
            for name, topic in missing.items()
        ]
        for name, code, *cause in (await admin.create_topics(new_topics)).topic_errors:
            if code not in (0, errors.TopicAlreadyExistsError.errno):
                raise errors.for_code(code)(
                    f"the topic {name} is missing, and cannot be made ({cause[0]}); "
                    "`hazegrid topics --list` shows those to make in advance"
                )
        await asyncio.sleep(CREATE_PAUSE_SECONDS)
    raise OSError(f"Kafka did not make the topics {', '.join(missing)}")


async def _enforce_settings(admin: AIOKafkaAdminClient, cluster: Cluster) -> None:
    """Makes all topics use the brokers' time stamps, and caps the retention of personal data.

    This also applies to topics that someone else created. A retention is never lengthened. If Kafka
    refuses, a warning is logged.
    """
    wanted = {t: config_of(t) if TOPICS[t].personal else BROKER_TIMESTAMPS for t in Topic}
    try:
        await _tighten(admin, {cluster.name_of(topic): config for topic, config in wanted.items()})
    except errors.KafkaError as error:
        logger.warning(
            "erased data may stay too long in Kafka, which would not show or change a topic's "
            "settings (%s); allow DescribeConfigs and AlterConfigs, or set them as "
            "`hazegrid topics --list` shows",
            error,
        )


async def _tighten(admin: AIOKafkaAdminClient, wanted: dict[str, dict[str, str]]) -> None:
    """Sets each named topic's settings to the wanted values, but never lengthens a duration."""
    (described,) = await admin.describe_configs([*map(_resource, wanted)])
    changes = []
    for *_, name, entries in described.resources:
        found = {key: value for key, value, *_ in entries}
        loose = {k: v for k, v in wanted[name].items() if k in found and _is_looser(found[k], v)}
        if loose:  # the request replaces all of a topic's own settings, so it repeats the others
            own = {key: value for key, value, _, by, *_ in entries if by == DYNAMIC_TOPIC_CONFIG}
            changes.append(_resource(name, own | loose))
    altered = await admin.alter_configs(changes) if changes else []
    for code, _, _, name, *_ in (each for a in (described, *altered) for each in a.resources):
        # A broker may not know of a new topic yet.
        if code not in (0, errors.UnknownTopicOrPartitionError.errno):
            raise errors.for_code(code)(name)


def _resource(name: str, config: dict[str, str] | None = None) -> ConfigResource:
    return ConfigResource(ConfigResourceType.TOPIC, name, config)


def _is_looser(found: str, wanted: str) -> bool:
    # A duration of -1 means for ever.
    return not 0 <= int(found) <= int(wanted) if wanted.isdigit() else found != wanted
