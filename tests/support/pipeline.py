"""The real services and hosts on one thread, so that a test can look between any two messages."""

import copy
import json
import shutil
from collections import deque
from itertools import count
from types import SimpleNamespace

from hazegrid.cli.wiring import service_named
from hazegrid.messages.crowd import DeviceRequest
from hazegrid.messages.grid import RepairRequest, Tick
from hazegrid.messages.learner import decode_learner_input
from hazegrid.messages.progress import OperatorReply, Receipt, decode_progress
from hazegrid.messages.public import CellColumns, Estimates
from hazegrid.messages.topics import TOPICS, Topic
from hazegrid.pipeline.crowd.service import STATE as CROWD_STATE
from hazegrid.pipeline.grid.checkpoint import CheckpointFiles
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.runtime.host import Host
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore


class Pipeline:
    def __init__(self, folder, region, start, live=True, cells=None):
        self.region, self.live, self.cells = region, live, cells
        self._folder, self.store = folder, FolderStore(folder)
        kinds = map(service_named, ("features", "crowd", "grid", "learner", "rebuild", "fuser"))
        self.hosts = {kind.topic: Host(kind, self.store) for kind in kinds}
        self.log = {topic: [] for topic in Topic}
        self.paused = set()  # topics whose messages wait in the log
        self._offsets = count()
        save_region(self.store, region)
        self.tick(start)

    def publish(self, envelope):
        waiting = deque([envelope])
        while waiting:
            envelope = waiting.popleft()
            assert envelope.topic != Topic.PARKED, envelope.value
            self.log[envelope.topic].append(envelope)
            if envelope.topic in self.hosts and envelope.topic not in self.paused:
                delivery = Delivery(envelope, "test", next(self._offsets))
                host = self.hosts[envelope.topic]
                for outputs in host.deliver(delivery):
                    for topic in {each.topic for each in outputs}:
                        assert host.kind.name in TOPICS[topic].writers, (host.kind.name, topic)
                    waiting += outputs

    def tick(self, time):
        region, live = self.region, self.live
        tick = Tick(
            region=region.name, id="", time=time, settings=region, live=live, cells=self.cells
        )
        self.publish(Envelope.of(tick))

    def send(self, **records):
        """Returns the receipt; of a batch that mixes reports with other records, half of it."""
        batch = json.dumps({"region": self.region.name, **records}).encode()
        self.publish(Envelope(Topic.INGEST, "", batch))
        return self._last(Receipt)

    def inquire(self, kind, **fields):
        """Returns the answer."""
        self.publish(Envelope.of(kind(region=self.region.name, id="", **fields)))
        return self._last(OperatorReply)

    def mending(self, asked=True):
        """Yields the answer to each step, until nothing remains."""
        if asked:
            self.inquire(RepairRequest)
        yield (answer := self.inquire(RepairRequest, action="step"))
        while not answer.remaining.done:
            yield (answer := self.inquire(RepairRequest, action="step", retrained=answer.retrained))

    def mend(self):
        return [*self.mending()]

    def _last(self, kind):
        news = (decode_progress(each.value) for each in reversed(self.log[Topic.PROGRESS]))
        return next((each for each in news if isinstance(each, kind)), None)

    def play(self, city, hours):
        for hour in hours:
            self.send(readings=city.readings(hour), weather=city.weather(hour))
            self.tick(self.region.start_of(hour + 1))

    def restart(self):
        for topic, host in self.hosts.items():
            host.checkpoint()
            self.hosts[topic] = Host(host.kind, self.store)

    def copy(self, folder):
        self.restart()
        twin = copy.copy(self)
        twin.store = FolderStore(shutil.copytree(self._folder, folder))
        twin.hosts = {topic: Host(host.kind, twin.store) for topic, host in self.hosts.items()}
        twin.log = {topic: [] for topic in Topic}
        return twin

    def learner(self):
        """As its checkpoint has it."""
        self.restart()
        learner = service_named("learner")(self.store)
        learner.load(Checkpoint(self.store, "learner", self.region.name).state)
        return learner

    def grid(self):
        self.restart()
        saved = Checkpoint(self.store, "grid", self.region.name).state
        return CheckpointFiles(self.store).load(saved).live

    def crowd(self):
        self.restart()
        return CROWD_STATE.load(Checkpoint(self.store, "crowd", self.region.name).state)

    def ask(self, action, device, time):
        request = DeviceRequest(
            region=self.region.name, id="", time=time, action=action, device=device
        )
        self.publish(Envelope.of(request))

    def samples(self):
        found = (e.value for e in self.log[Topic.LEARNER] if b'"type":"samples"' in e.value[:200])
        return [*map(decode_learner_input, found)]

    def tiles(self, time):
        """An hour's tiles, newest first."""
        wanted = f"/{time:%Y-%m-%dT%H:%MZ}/"
        found = (e.value for e in reversed(self.log[Topic.INFERENCE]) if wanted in e.key)
        return map(Estimates.model_validate_json, found)

    def estimate(self, time, place):
        cell = self.region.cells.at(place["lat"], place["lon"])
        for tile in self.tiles(time):
            if cell in tile.cells:
                index = tile.cells.tolist().index(cell)
                own = {name: getattr(tile, name)[index] for name in CellColumns.model_fields}
                return SimpleNamespace(**dict(tile) | own)
        return None
