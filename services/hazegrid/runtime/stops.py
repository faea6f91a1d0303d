"""The regions that one service has stopped for damage, and the way back for their messages."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from hazegrid.messages.progress import RegionStopped
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.holding import Held, HeldMessages, short_hash, stopped_regions
from hazegrid.storage import damage
from hazegrid.storage.store import Store

CATCHING_UP = "the messages that were held are still to be handled"

logger = logging.getLogger(__name__)


@dataclass
class _Stop:
    messages: HeldMessages
    cause: str
    handled: list[Held] = field(default_factory=list)  # they go once that is checkpointed


class Stops:
    """What it knows is as of its making, or its last `look`."""

    def __init__(self, store: Store, service: str, topic: Topic) -> None:
        self._store, self._service, self._topic = store, service, topic
        self._stops: dict[str, _Stop] = {}
        self._logs: set[str] = set()  # that are being read
        self.look()

    def __contains__(self, region: str) -> bool:
        return region in self._stops

    def __iter__(self) -> Iterator[str]:
        return iter([*self._stops])

    @property
    def any_handled(self) -> bool:
        return any(stop.handled for stop in self._stops.values())

    def look(self) -> set[str]:
        """Returns those that are marked in the store, also by a forerunner or another replica."""
        found = stopped_regions(self._store)
        marked = {region for region, services in found.items() if self._service in services}
        for region in marked - self._stops.keys():
            self._stops[region] = _Stop(self._messages(region), CATCHING_UP)
        return marked

    def stop(self, region: str, error: Exception) -> None:
        stop = self._stops.get(region) or _Stop(self._messages(region), "")
        if stop.cause != (cause := str(error)[:1000]):
            stop.messages.mark(cause)
        stop.cause, self._stops[region] = cause, stop
        news = f"{self._service} has stopped {region}, and holds its messages: {cause}"
        damage.note(region, self._service, f"{stop.messages.marker} {cause}", news)

    def hold(self, region: str, delivery: Delivery) -> Envelope:
        """Returns the news for whoever awaits the message."""
        stop = self._stops[region]
        self._logs.add(short_hash(delivery.log.encode()))
        stop.messages.add(delivery)
        if self._topic == Topic.INGEST:  # any replica may get it, and another may have resumed it
            stop.messages.mark(stop.cause)
        news = RegionStopped(region=region, service=self._service, cause=stop.cause)
        return Envelope.of(news, delivery.since)

    def waiting(self, region: str, before: float) -> Iterator[tuple[Held, Delivery]]:
        """In order, up to the reader's offset: after a rewind, earlier ones are still to come."""
        stop = self._stops[region]
        for held in stop.messages.listed():
            if held.offset >= before and (held.log in self._logs or not self._logs):
                return
            if held not in stop.handled and (delivery := stop.messages.read(held)):
                yield held, delivery

    def count(self, region: str) -> int:
        return len(self._stops[region].messages.listed())

    def mark_handled(self, region: str, held: Held) -> None:
        self._stops[region].handled.append(held)

    def delete_handled(self) -> None:
        """Only once their outputs are durable, and their effect is checkpointed."""
        for stop in self._stops.values():
            while stop.handled:
                stop.messages.delete(stop.handled.pop())

    def end_if_empty(self, region: str) -> None:
        messages = self._stops[region].messages
        if messages.listed():
            return
        messages.unmark()
        if messages.listed():  # another replica has just held one
            messages.mark(CATCHING_UP)
            return
        self.leave(region)
        logger.info("%s has resumed %s", self._service, region)

    def leave(self, region: str, is_over: bool = True) -> None:
        """To its owner, if that is another replica."""
        if is_over:
            del self._stops[region]
        damage.forget(region, self._service)

    def _messages(self, region: str) -> HeldMessages:
        return HeldMessages(self._store, region, self._service, self._topic)
