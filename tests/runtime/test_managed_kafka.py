"""A cluster as a provider runs it: TLS, SASL, ACLs, a prefix, and topics made in advance."""

import asyncio
import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
import trustme
from aiokafka import AIOKafkaProducer
from aiokafka.errors import TopicAuthorizationFailedError
from aiokafka.structs import BrokerMetadata
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from hazegrid.cli.cluster import cluster_of
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.ingest.http.phones import REPORTS_PER_DEVICE
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.host import MAX_MESSAGE_BYTES
from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.cluster import Cluster
from hazegrid.runtime.kafka.worker import POLL_SECONDS
from hazegrid.runtime.parking import all_parked
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History
from hazegrid.storage.store import FolderStore
from tests.support.broker import tool, under_java
from tests.support.cities import BETWEEN, STATIONS, town, write_city
from tests.support.kafka import fleet
from tests.support.processes import eventually, free_ports, get, hazegrid

pytestmark = pytest.mark.kafka
PREFIX = "ours."
# As in docs/security.md.
ACLS = (
    "--allow-principal User:hazegrid --resource-pattern-type prefixed --topic ours.hazegrid. "
    "--group ours.hazegrid. --operation Read",
    "--allow-principal User:hazegrid --resource-pattern-type prefixed --topic ours.hazegrid. "
    "--operation Write",
    "--allow-principal User:gateway --topic ours.hazegrid.ingest --operation Write",
)


@pytest.fixture(scope="module")
def cluster(java, tmp_path_factory):
    """The plain listener is the provider's own, and allows everything."""
    folder, authority, (secure, mutual) = (
        tmp_path_factory.mktemp("tls"),
        trustme.CA(),
        free_ports(2),
    )
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("127.0.0.1", "client"):
        issued = authority.issue_cert(name, key_type=trustme.KeyType.RSA)
        key = load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())

    def secured(settings):
        more = f",SASL_SSL://127.0.0.1:{secure},SSL://127.0.0.1:{mutual}"
        module = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        return settings | {
            "listeners": settings["listeners"] + more,
            "advertised.listeners": settings["advertised.listeners"] + more,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
            "SASL_SSL:SASL_SSL,SSL:SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "127.0.0.1.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.+$/hazegrid/",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": module,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }

    users = [
        f"-SSCRAM-SHA-512=[name={user},password={user}-secret]" for user in ("hazegrid", "gateway")
    ]
    with under_java(folder, amend=secured, storage=users) as (plain, _):
        for acl in ACLS:
            tool("AclCommand", "--bootstrap-server", plain, "--add", *acl.split())
        env = {
            "HAZEGRID_BROKERS": f"127.0.0.1:{secure}",
            "HAZEGRID_TOPIC_PREFIX": PREFIX,
            "HAZEGRID_KAFKA_CA_FILE": str(folder / "ca.pem"),
            "HAZEGRID_KAFKA_SASL": "SCRAM-SHA-512",
            "HAZEGRID_KAFKA_USER": "hazegrid",
            "HAZEGRID_KAFKA_PASSWORD": "hazegrid-secret",
        }
        assert "hazegrid topics --list" in hazegrid("topics", env=env, expect=1)
        with KafkaBus(Cluster(plain, PREFIX, partitions=2)) as bus:
            yield SimpleNamespace(env=env, bus=bus, folder=folder, plain=plain, mutual=mutual)


@pytest.fixture(scope="module")
def services(cluster):
    city, env = write_city(cluster.folder / "city", town(), STATIONS, []), cluster.env
    more = {"HAZEGRID_CITIES": str(city), "HAZEGRID_TOKEN": "only-for-these-tests"}
    with fleet(env["HAZEGRID_BROKERS"], PREFIX, cluster.folder, **env, **more) as services:
        services.start("ingest")
        services.history = History(store := FolderStore(cluster.folder / "store"), "town")
        services.store = store
        yield services


def reading(pm25, hours_ago):
    time = town().start_of(town().hour_of(datetime.now(UTC)) - hours_ago)
    row = {"station_id": "middle", "time": time.isoformat(), "pm25": pm25}
    return time, json.dumps({"region": "town", "readings": [row]}).encode()


def mapped(services, time, pm25):
    return (hour := services.history.read(time)) and pm25 in hour.columns["pm25"]


async def as_gateway(cluster, topic, message, **options):
    async with AIOKafkaProducer(
        bootstrap_servers=cluster.env["HAZEGRID_BROKERS"],
        security_protocol="SASL_SSL",
        ssl_context=ssl.create_default_context(cafile=cluster.folder / "ca.pem"),
        sasl_mechanism="SCRAM-SHA-512",
        sasl_plain_username="gateway",
        sasl_plain_password="gateway-secret",
        **options,
    ) as producer:
        await producer.send_and_wait(PREFIX + topic, message, partition=0)


def test_a_gateway_may_write_readings_however_compressed_and_nothing_else(cluster, services):
    for number, codec in enumerate(("gzip", "snappy", "lz4", "zstd")):
        time, batch = reading(40 + number, hours_ago=number)
        asyncio.run(as_gateway(cluster, Topic.INGEST, batch, compression_type=codec))
        eventually(lambda time=time, pm25=40 + number: mapped(services, time, pm25))
    with pytest.raises(TopicAuthorizationFailedError):
        asyncio.run(as_gateway(cluster, Topic.GRID, b"{}"))


def test_the_markers_of_a_transaction_are_not_taken_for_lag(cluster, services):
    async def write():
        async with AIOKafkaProducer(bootstrap_servers=cluster.plain, transactional_id="t") as kafka:
            for _ in range(2):
                async with kafka.transaction():
                    await kafka.send(PREFIX + Topic.INGEST, batch, partition=1)

    time, batch = reading(77, hours_ago=9)
    asyncio.run(write())
    eventually(lambda: mapped(services, time, 77))
    eventually(lambda: all(span.committed == span.end for span in cluster.bus.spans("features")))


def test_only_committed_transactions_reach_the_map(cluster, services):
    def span():
        return cluster.bus.spans("features")[1]

    def waiting():
        return {lag[:2]: lag.messages for lag in cluster.bus.lags()}["features", 1]

    async def write(kafka, pm25, hours_ago):
        time, batch = reading(pm25, hours_ago)
        await kafka.send_and_wait(PREFIX + Topic.INGEST, batch, partition=1)
        return time, pm25

    async def abort_twice():
        async with (
            AIOKafkaProducer(bootstrap_servers=cluster.plain, transactional_id="t") as kafka,
            AIOKafkaProducer(bootstrap_servers=cluster.plain) as other,
        ):
            await kafka.begin_transaction()
            aborted = [await write(kafka, 901, 12)]
            behind = await write(other, 61, 11)
            # Both wait for the transaction, also through a restart, and that is no stall.
            services.processes["features"].terminate()
            assert await asyncio.to_thread(services.processes["features"].wait, 60) == 0
            await asyncio.to_thread(services.start, "features")
            await asyncio.sleep(2 * POLL_SECONDS + 1)
            assert (waiting(), mapped(services, *behind)) == (2, None)
            assert get(f"{services.urls['features']}/healthz")
            await kafka.abort_transaction()

            await kafka.begin_transaction()
            aborted.append(await write(kafka, 902, 13))
            await kafka.abort_transaction()  # the partition ends with this marker
        return aborted, behind

    followed, start = [], span().end
    cluster.bus.follow(Topic.INGEST, lambda envelope: followed.append(envelope.value))
    aborted, behind = asyncio.run(abort_twice())
    eventually(lambda: mapped(services, *behind))
    eventually(lambda: span().committed == span().end == start + 5)
    eventually(lambda: not any(lag.messages for lag in cluster.bus.lags()))
    assert not [each for each in aborted if mapped(services, *each)]
    assert [json.loads(each)["readings"][0]["pm25"] for each in followed] == [61]


def test_replicas_share_a_limit_with_one_that_starts_later(services):
    with httpx.Client(timeout=60, trust_env=False) as client:
        urls = [services.urls["ingest"]]
        token = client.post(f"{urls[0]}/v1/devices").json()["token"]

        def report(url):
            headers, said = {"Authorization": f"Bearer {token}"}, {"type": "haze", **BETWEEN}
            return client.post(f"{url}/v1/reports", json=said, headers=headers).status_code

        statuses = [report(urls[0]) for _ in range(10)]
        services.start("ingest")
        urls.append(services.urls["ingest"])
        with ThreadPoolExecutor(8) as pool:
            statuses += pool.map(report, urls * 20)
    assert (statuses.count(200), statuses.count(429)) == (REPORTS_PER_DEVICE.allowed, 20)


def test_a_refused_message_does_not_spoil_the_producer(cluster):
    def publish(size):
        cluster.bus.publish([Envelope(Topic.EVENTS, "town", bytes(size))])

    publish(MAX_MESSAGE_BYTES)
    with pytest.raises(OSError, match="MessageSizeTooLarge"):
        publish(1_010_000)
    publish(1)


def test_a_client_whose_known_brokers_are_all_gone_finds_the_others(cluster):
    async def refreshed():
        async with AIOKafkaProducer(bootstrap_servers=cluster.plain) as producer:
            known = producer.client.cluster
            known._brokers = {7: BrokerMetadata(7, "127.0.0.1", *free_ports(1), None)}
            await producer.client.force_metadata_update()
            return [broker.nodeId for broker in known.brokers()]

    assert asyncio.run(refreshed()) == [0]


def test_logs_are_json_lines_without_the_password(cluster, services):
    for name in services.processes:
        text = (cluster.folder / f"{name}.log").read_text()
        assert {json.loads(line)["service"] for line in text.splitlines()} == {name}
        assert "hazegrid-secret" not in text


def test_a_newer_releases_message_waits_and_its_worker_stays_alive(cluster, services):
    cluster.bus.publish([Envelope(Topic.REBUILD, "town", b'{"version": 2, "type": "new"}')])
    url, gauge = services.urls["rebuild"], 'hazegrid_awaiting_upgrade{service="rebuild"} 1.0'
    eventually(lambda: gauge in get(f"{url}/metrics").text)
    assert get(f"{url}/healthz")
    services.processes["rebuild"].terminate()
    assert services.processes["rebuild"].wait(60) == 0
    assert sum(span.end - span.resume_at for span in cluster.bus.spans("rebuild")) == 1
    assert not all_parked(services.store)


def test_a_client_certificate_signs_in(cluster):
    files = {
        "kafka_ca_file": cluster.folder / "ca.pem",
        "kafka_cert_file": cluster.folder / "client.pem",
    }
    settings = Settings(brokers=f"127.0.0.1:{cluster.mutual}", topic_prefix=PREFIX, **files)
    with KafkaBus(cluster_of(settings)) as bus:
        assert len(bus.spans("grid")) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"HAZEGRID_KAFKA_PASSWORD": "wrong"}, "Authentication failed"),
        ({"HAZEGRID_KAFKA_CA_FILE": ""}, "certificate verify failed"),
        ({"HAZEGRID_KAFKA_SASL": ""}, "set HAZEGRID_KAFKA_SASL"),
    ],
)
def test_a_failure_to_sign_in_names_its_cause(cluster, fault, cause):
    assert cause in hazegrid("topics", env=cluster.env | fault, expect=1)
