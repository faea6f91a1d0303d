"""Stops a damaged region, and keeps its messages in the store so that other regions can go on.

A service stops a region when it cannot read a stored object that the region needs. It writes the
marker `stopped/REGION.SERVICE`, and puts each further message in `regions/REGION/held/SERVICE/`.
Once the object is restored or removed, the held messages are handled in order.
"""

import hashlib
import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from hazegrid.domain.region import is_region_name
from hazegrid.formats import Format
from hazegrid.messages.progress import RegionStopped
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.storage import damage
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

STOPPED = "stopped"
HELD_NAME = re.compile(r"([0-9a-f]{8})-(\d{20})-[0-9a-f]{8}")
CATCHING_UP = "the messages that were held are still to be handled"
MAX_CAUSE_CHARS = 1000

logger = logging.getLogger(__name__)


class HeldHeader(BaseModel):
    """The header that is stored before the bytes of a message held for a stopped region."""

    key: str
    since: float | None
    log: str
    offset: int
    written: float


HELD = Format("held", HeldHeader)


class HeldMessageId(NamedTuple):
    """Identifies one held message: its object's name, and the position that it came from."""

    name: str
    log: str  # the short hash of `Delivery.log`
    offset: int


def stopped_regions(store: Store) -> dict[str, list[str]]:
    """Returns each region that damaged data has stopped, with the services that stopped it."""
    found: dict[str, list[str]] = {}
    for region, _, service in (name.partition(".") for name in store.names(STOPPED)):
        # The region must exist, or a stray file could pass for a marker.
        if is_region_name(region) and service.isalpha() and store.names(region_key(region)):
            found.setdefault(region, []).append(service)
    return found


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


class HeldMessages:
    """The messages that one service has stored for later, because it has stopped a region.

    This class also writes and deletes the marker object which says that the region is stopped.
    """

    def __init__(self, store: Store, region: str, service: str, topic: Topic) -> None:
        self._store, self._topic = store, topic
        self._folder = region_key(region, "held", service)
        self.marker = f"{STOPPED}/{region}.{service}"
        self.cause = ""  # why the region is stopped
        self.handled: list[HeldMessageId] = []  # to delete after the next checkpoint

    def mark(self, cause: str) -> None:
        self._store.put(self.marker, f"{cause}\n".encode(errors="replace"))

    def unmark(self) -> None:
        self._store.delete(self.marker)

    def add(self, delivery: Delivery) -> None:
        """Stores a delivery. Storing the same one again changes nothing."""
        envelope, log, offset, written = delivery
        header = HeldHeader(
            key=envelope.key, since=envelope.since, log=log, offset=offset, written=written
        )
        name = f"{_short_hash(log.encode())}-{offset:020}-{_short_hash(envelope.value)}"
        self._store.put(f"{self._folder}/{name}", HELD.seal_with(header, envelope.value))

    def listed(self) -> list[HeldMessageId]:
        """Lists the held messages. Those from the same partition are in order of offset."""
        names = filter(None, map(HELD_NAME.fullmatch, self._store.names(self._folder)))
        return [HeldMessageId(name[0], name[1], int(name[2])) for name in names]

    def read(self, held: HeldMessageId) -> Delivery | None:
        """Returns a held message, or None if it is gone. Raises `Damaged` if it is unreadable."""
        if (stored := self._store.get(key := f"{self._folder}/{held.name}")) is None:
            return None
        with damage.reading(key):
            header, value = HELD.unseal_with(stored)
        envelope = Envelope(self._topic, header.key, value, header.since)
        return Delivery(envelope, header.log, header.offset, header.written)

    def delete(self, held: HeldMessageId) -> None:
        self._store.delete(f"{self._folder}/{held.name}")


class StoppedRegions:
    """The regions that one service has stopped for damage, and the messages held for them.

    A stop that another process made is seen only after the next `refresh`.
    """

    def __init__(self, store: Store, service: str, topic: Topic) -> None:
        self._store, self._service, self._topic = store, service, topic
        self._stops: dict[str, HeldMessages] = {}
        self._logs: set[str] = set()  # hashed `Delivery.log` of the messages this process held
        self.refresh()

    def __contains__(self, region: str) -> bool:
        return region in self._stops

    def __iter__(self) -> Iterator[str]:
        return iter([*self._stops])

    @property
    def any_handled(self) -> bool:
        return any(messages.handled for messages in self._stops.values())

    def refresh(self) -> set[str]:
        """Reads the store's stop markers for this service, and returns the regions that have one.

        A region that another process has stopped then counts as stopped in this one too.
        """
        found = stopped_regions(self._store)
        marked = {region for region, services in found.items() if self._service in services}
        for region in marked - self._stops.keys():
            self._stops[region] = self._messages(region)
            self._stops[region].cause = CATCHING_UP
        return marked

    def stop(self, region: str, error: Exception) -> None:
        """Marks a region as stopped by this error, and logs the error unless it did so lately."""
        messages = self._stops.get(region) or self._messages(region)
        if messages.cause != (cause := str(error)[:MAX_CAUSE_CHARS]):
            messages.mark(cause)
        messages.cause, self._stops[region] = cause, messages
        notice = f"{self._service} has stopped {region}, and holds its messages: {cause}"
        damage.report_damage(region, self._service, f"{messages.marker} {cause}", notice)

    def hold(self, region: str, delivery: Delivery) -> Envelope:
        """Stores a stopped region's message for later, and returns a `RegionStopped` notice.

        The notice is for any sender who is waiting for the message to be handled.
        """
        messages = self._stops[region]
        self._logs.add(_short_hash(delivery.log.encode()))
        messages.add(delivery)
        # Any replica may get a region's ingest messages, and another may have removed the marker.
        if self._topic == Topic.INGEST:
            messages.mark(messages.cause)
        notice = RegionStopped(region=region, service=self._service, cause=messages.cause)
        return Envelope.of(notice, delivery.since)

    def waiting(self, region: str, before: float) -> Iterator[tuple[HeldMessageId, Delivery]]:
        """Yields a stopped region's held messages that are still to be handled, in order.

        It stops at the offset `before`, which is the next one that the runner will deliver. After a
        rewind, the topic may still have to deliver messages that come before the later held ones.
        """
        messages = self._stops[region]
        for held in messages.listed():
            if held.offset >= before and (held.log in self._logs or not self._logs):
                return
            if held not in messages.handled and (delivery := messages.read(held)):
                yield held, delivery

    def any_held(self, region: str) -> bool:
        return bool(self._stops[region].listed())

    def mark_handled(self, region: str, held: HeldMessageId) -> None:
        self._stops[region].handled.append(held)

    def delete_handled(self) -> None:
        """Deletes the held messages that have been handled.

        Their outputs and the checkpoint that includes them must be durable first.
        """
        for messages in self._stops.values():
            while messages.handled:
                messages.delete(messages.handled.pop())

    def end_if_empty(self, region: str) -> None:
        """Ends a region's stop, and deletes its marker, if no held message is left."""
        messages = self._stops[region]
        if messages.listed():
            return
        messages.unmark()
        if messages.listed():  # another replica has just held one
            messages.mark(CATCHING_UP)
            return
        self.leave(region)
        logger.info("%s has resumed %s", self._service, region)

    def leave(self, region: str, is_over: bool = True) -> None:
        """Clears this process's damage report for a region, but leaves its stop marker stored.

        With `is_over`, this process also ceases to treat the region as stopped.
        """
        if is_over:
            del self._stops[region]
        damage.forget(region, self._service)

    def _messages(self, region: str) -> HeldMessages:
        return HeldMessages(self._store, region, self._service, self._topic)
