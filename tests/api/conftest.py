"""The website on a real socket, with the archive behind it, and no other service."""

import json
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from hazegrid.cli.website import website
from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from hazegrid.runtime.settings import Settings
from hazegrid.storage.history import History
from hazegrid.storage.regions import save_region
from tests.api.maps import tiles_of
from tests.support.processes import eventually


class Site:
    def __init__(self, stack, bus, region):
        self._stack, self.bus, self.store, self.region = stack, bus, bus.store, region
        save_region(self.store, region)

    def replica(self, *routers, live=False):
        """Starts a server, which has seen nothing that was published before."""
        served = website(Settings(port=0), self.bus, self.store, *routers, live=live)
        url = self._stack.enter_context(served)
        return self._stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))

    def publish(self, *maps):
        """Returns once they are archived."""
        history = History(self.store, self.region.name)
        for hour in maps:
            self.bus.publish([*map(Envelope.of, tiles_of(self.region, hour))])
        time, revision = hour.metadata.time, hour.metadata.revision
        eventually(lambda: (found := history.read(time)) and found.metadata.revision >= revision)

    @staticmethod
    @contextmanager
    def listening(client, last_id=None, **params):
        """Yields the events: each one's data, with its id as `event_id`."""

        def events(lines):
            fields = {}
            for line in lines:
                name, _, fields[name] = line.partition(": ")
                if name == "data":
                    yield json.loads(fields["data"]) | {"event_id": fields["id"]}

        headers = {"Last-Event-ID": last_id} if last_id else {}
        with client.stream("GET", "/v1/stream", params=params, headers=headers) as response:
            lines = response.iter_lines()
            assert next(lines).startswith("retry")
            yield events(lines)


def sites(tmp_path_factory):
    with (
        EmbeddedRunner(tmp_path_factory.mktemp("site"), [HistoryWriter]) as bus,
        ExitStack() as stack,
    ):
        yield lambda region: Site(stack, bus, region)
        bus.check()


site_of = pytest.fixture(sites, name="site_of")
shared_site_of = pytest.fixture(sites, name="shared_site_of", scope="module")
