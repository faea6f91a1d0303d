"""`hazegrid topics`."""

import json

from hazegrid.cli.cluster import cluster_of
from hazegrid.cli.console import say
from hazegrid.cli.settings import Settings
from hazegrid.messages.public import Topic
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.topics import config_of


def list_topics(settings: Settings) -> None:
    for topic in Topic:
        print(json.dumps({"name": settings.topic_prefix + topic, "config": config_of(topic)}))


def make_topics(settings: Settings) -> None:
    settings.require("brokers")
    with KafkaBus(cluster_of(settings)):
        say(f"All {len(Topic)} topics are there.")
