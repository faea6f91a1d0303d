"""Builds the settings of a Kafka connection from the `HAZEGRID_*` variables."""

import ssl

from hazegrid.domain.errors import UserError
from hazegrid.runtime.kafka.cluster import Cluster, Login
from hazegrid.runtime.settings import Settings


def cluster_of(settings: Settings) -> Cluster:
    """Returns the cluster to connect to. A login or a certificate turns TLS on by default."""
    login = None
    if settings.kafka_sasl or settings.kafka_user or settings.kafka_password:
        settings.require("kafka_sasl", "kafka_user", "kafka_password")
        password = settings.kafka_password.get_secret_value()
        login = Login(str(settings.kafka_sasl), settings.kafka_user, password)
    # A password travels in the clear only if the operator says so.
    implied = bool(login or settings.kafka_ca_file or settings.kafka_cert_file)
    encrypted = implied if settings.kafka_tls is None else settings.kafka_tls
    return Cluster(
        brokers=settings.brokers,
        prefix=settings.topic_prefix,
        partitions=settings.partitions,
        replication=settings.replication,
        tls=_tls(settings) if encrypted else None,
        login=login,
    )


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except ssl.SSLError as error:
        raise UserError(
            f"the HAZEGRID_KAFKA_*_FILE files should be PEM, and match: {error}"
        ) from None
    return context
