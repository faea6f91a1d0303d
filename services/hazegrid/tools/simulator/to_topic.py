"""Sends the simulator's messages straight to the ingest topic, as a gateway would."""

from typing import Any

from hazegrid.domain.region import Region
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.tools.simulator.batches import batch
from hazegrid.tools.simulator.phones import LazyPhoto


class TopicDestination:
    """A `Destination` that publishes on a message bus, with each photo inside its message."""

    def __init__(self, bus: Bus, region: Region) -> None:
        self._bus, self._region = bus, region

    def send_batch(self, body: bytes) -> None:
        self._bus.publish([Envelope(Topic.INGEST, self._region.name, body)])

    def send_report(self, report: dict[str, Any]) -> None:
        label = report["time"]  # public refusals quote the label, so it must not name the device
        self.send_batch(batch(self._region, label, reports=[report]))

    def send_photo(self, shot: LazyPhoto) -> None:
        inline = shot.photo.model_copy(update={"data": shot.read(), "stored_at": None})
        # Keyed by the photo, so that one region's photos spread over all `features` workers.
        message = inline.model_dump_json(exclude_none=True).encode()
        self._bus.publish([Envelope(Topic.INGEST, str(inline.id), message)])
