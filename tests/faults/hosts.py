"""A Kafka site whose every process can be cut off, and whose services have their own clocks."""

import random
from concurrent.futures import ThreadPoolExecutor

from tests.faults import clocks
from tests.faults.network import own_network
from tests.faults.sites import OnKafka, ready
from tests.support.broker import fetch_jars


class Hosts(OnKafka):
    def start(self, monkeypatch, doubled):
        """Three brokers, and two replicas of the services named."""
        fetch_jars()  # while Maven can still be reached
        self.network, self.replicas = self.enter_context(own_network()), {}
        # A thread stays in the network namespace that it began in, so the usual pool won't do.
        fetchers = self.enter_context(ThreadPoolExecutor(16))
        monkeypatch.setattr("hazegrid.storage.history.history.fetchers", fetchers)
        self.groups = self.network.groups
        self.start_servers(3, monkeypatch)
        self.connect()
        for name in doubled:
            self.replica(name)
        self.start_services()
        ready(*self.replicas.values())
        self.open()

    def replica(self, service):
        name = f"{service}-{2 if f'{service}-1' in self.replicas else 1}"
        clock = clocks.Clock(self.folder / f"{name}.clock")
        launch = {"program": clocks.HAZEGRID, "env": clock.env, "group": next(self.groups)}
        server = self.replicas[name] = self.server("run", service, log=f"{name}.log", **launch)
        server.clock, server.service = clock, service
        return server

    def url_of(self, service):
        """As a proxy that checks no one's health."""
        return random.choice([s.url for s in self.replicas.values() if s.service == service])

    def drained(self):
        for name, server in self.replicas.items():
            assert server.process.poll() is None, f"{name} ended by itself"
        return super().drained()
