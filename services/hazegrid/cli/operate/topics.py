"""`hazegrid topics`."""

import json

from hazegrid.cli.cluster import cluster_of
from hazegrid.messages.topics import Topic
from hazegrid.runtime.console import say
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.topics import config_of
from hazegrid.runtime.settings import Settings


def list_topics(settings: Settings) -> None:
    for topic in Topic:
        print(json.dumps({"name": settings.topic_prefix + topic, "config": config_of(topic)}))


def make_topics(settings: Settings) -> None:
    settings.require("brokers")
    with KafkaBus(cluster_of(settings)):
        say(f"All {len(Topic)} topics are there.")
