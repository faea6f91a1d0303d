"""A real Apache Kafka broker: in Docker where it runs, or else from Maven Central under Java."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from hazegrid.runtime.kafka.bus import KafkaBus
from hazegrid.runtime.kafka.topics import Cluster
from tests.support.processes import HAZEGRID, eventually, free_ports, running, wait_until_ready

VERSION = "4.1.1"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>hazegrid</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


def properties(bind, port, controller_port):
    return {
        "process.roles": "broker,controller",
        "node.id": "1",
        "listeners": f"PLAINTEXT://{bind}:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": "1",
        "offsets.topic.num.partitions": "1",
        "group.initial.rebalance.delay.ms": "0",
    }


def docker_runs():
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def in_docker(port, controller_port):
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(f"apache/kafka:{VERSION}")
    container.ports[f"{port}/tcp"] = ("127.0.0.1", port)  # `with_bind_ports` takes no address
    for name, value in properties("0.0.0.0", port, controller_port).items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), value)
    return container


def under_java(folder, port, controller_port):
    (folder / "pom.xml").write_text(POM)
    copy = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=libs"]
    subprocess.run(copy, cwd=folder, check=True)
    config = folder / "server.properties"
    settings = properties("127.0.0.1", port, controller_port) | {"log.dirs": folder / "logs"}
    config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", folder / "libs" / "*"]
    make_storage = ["kafka.tools.StorageTool", "format", "-t", "aGF6ZWdyaWQtdGVzdHMtMQ", "-c"]
    subprocess.run([*java, *make_storage, config], check=True, capture_output=True)
    return running([*java, "kafka.Kafka", config], folder / "broker.log")


def answers(address):
    try:
        with KafkaBus(Cluster(address, "probe.", partitions=1)):
            return True
    except OSError:
        return False


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    ports = free_ports(2)
    if docker_runs():
        broker = in_docker(*ports)
    elif shutil.which("mvn") and shutil.which("java"):
        broker = under_java(tmp_path_factory.mktemp("kafka"), *ports)
    else:
        pytest.skip("a Kafka broker needs Docker, or Maven and Java 17")
    with broker:
        eventually(lambda: answers(f"127.0.0.1:{ports[0]}"))
        yield f"127.0.0.1:{ports[0]}"


class Fleet:
    """Hazegrid's services, each in a process of its own."""

    def __init__(self, stack, logs, env):
        self._stack, self._logs, self.env = stack, logs, env
        self.processes, self.urls = {}, {}

    def start(self, *services):
        for service, port in zip(services, free_ports(len(services)), strict=True):
            command = [*HAZEGRID, "run", service, "--port", port]
            started = running(command, self._logs / f"{service}.log", self.env)
            self.processes[service] = self._stack.enter_context(started)
            self.urls[service] = f"http://127.0.0.1:{port}"
        for service in services:
            wait_until_ready(self.processes[service], f"{self.urls[service]}/readyz")


@contextmanager
def fleet(brokers, prefix, folder, **env):
    env = {
        "HAZEGRID_BROKERS": brokers,
        "HAZEGRID_TOPIC_PREFIX": prefix,
        "HAZEGRID_STORE": str(folder / "store"),
        **env,
    }
    with ExitStack() as stack:
        services = Fleet(stack, folder, env)
        services.start("features", "crowd", "grid", "learner", "rebuild", "fuser", "api")
        yield services
