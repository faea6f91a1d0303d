"""The settings for connecting to a Kafka cluster."""

import ssl
from dataclasses import dataclass, field
from typing import Any

from hazegrid.messages.topics import Topic

# Metadata is refreshed often: a broker that is cut off from the others still claims to be leader.
METADATA_MS = 10_000


@dataclass(frozen=True)
class Login:
    """SASL credentials."""

    mechanism: str
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Cluster:
    """A Kafka cluster's addresses and credentials, and how Hazegrid names and creates topics."""

    brokers: str  # `host:port`, separated by commas
    prefix: str = ""  # of topics and consumer groups
    partitions: int = 4  # for topics that have to be created
    replication: int | None = None  # for new topics; by default one replica per broker, up to 3
    tls: ssl.SSLContext | None = None
    login: Login | None = None

    def name_of(self, topic: Topic) -> str:
        return self.prefix + topic

    def group_of(self, service: str) -> str:
        return f"{self.prefix}hazegrid.{service}"

    @property
    def addresses(self) -> list[str]:
        return [broker.strip() for broker in self.brokers.split(",")]

    @property
    def connection(self) -> dict[str, Any]:
        """The arguments that all of aiokafka's clients share."""
        protocol = ("SASL_" if self.login else "") + ("SSL" if self.tls else "PLAINTEXT")
        arguments = {
            "bootstrap_servers": self.addresses,
            "client_id": "hazegrid",
            "metadata_max_age_ms": METADATA_MS,
            "security_protocol": protocol,
            "ssl_context": self.tls,
        }
        if login := self.login:
            arguments["sasl_mechanism"] = login.mechanism
            arguments["sasl_plain_username"] = login.user
            arguments["sasl_plain_password"] = login.password
        return arguments
