"""A real Apache Kafka broker: in Docker where it runs, or else from Maven Central under Java."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from hazegrid.messages.topics import CONSUMERS
from tests.support.broker import VERSION, answers, java_runs, properties, under_java
from tests.support.processes import HAZEGRID, eventually, free_ports, running, wait_until_ready


def docker_runs():
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def in_docker(port, controller_port):
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(f"apache/kafka:{VERSION}")
    container.ports[f"{port}/tcp"] = ("127.0.0.1", port)  # `with_bind_ports` takes no address
    for name, value in properties("0.0.0.0", [port], [controller_port]).items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), value)
    return container


@pytest.fixture(scope="session")
def java():
    if not java_runs():
        pytest.skip("a Kafka broker of the test's own needs Maven and Java 17")


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    if docker_runs():
        with in_docker(*(ports := free_ports(2))):
            eventually(lambda: answers(f"127.0.0.1:{ports[0]}"))
            yield f"127.0.0.1:{ports[0]}"
    elif java_runs():
        with under_java(tmp_path_factory.mktemp("kafka")) as (addresses, _):
            yield addresses
    else:
        pytest.skip("a Kafka broker needs Docker, or Maven and Java 17")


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
def fleet(brokers, prefix, folder, without=(), **env):
    env = {
        "HAZEGRID_BROKERS": brokers,
        "HAZEGRID_TOPIC_PREFIX": prefix,
        "HAZEGRID_STORE": str(folder / "store"),
        "HAZEGRID_SESSION_SECONDS": "10",
        **env,
    }
    with ExitStack() as stack:
        services = Fleet(stack, folder, env)
        services.start(*(name for name in CONSUMERS if name not in without))
        yield services
