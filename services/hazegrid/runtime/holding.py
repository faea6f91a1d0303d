"""Keeps a stopped region's messages in the store, so that the regions behind it can go on.

A service stops a region when it cannot read a stored object that the region needs. It then writes
`stopped/REGION.SERVICE`, and each further message to `regions/REGION/held/SERVICE/`.
"""

import hashlib
import re
from typing import NamedTuple

from pydantic import BaseModel

from hazegrid.domain.region import is_region_name
from hazegrid.formats import Format
from hazegrid.formats.envelope import seal, version_and_payload
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

STOPPED = "stopped"
HELD_NAME = re.compile(r"([0-9a-f]{8})-(\d{20})-[0-9a-f]{8}")


class Heading(BaseModel):
    """All of a delivery but its bytes, which follow on the next line."""

    key: str
    since: float | None
    log: str
    offset: int
    written: float


HELD = Format("held", Heading)


class Held(NamedTuple):
    name: str
    log: str  # as `short_hash` gives it
    offset: int


def stopped_regions(store: Store) -> dict[str, list[str]]:
    """With the services that have stopped each."""
    found: dict[str, list[str]] = {}
    for region, _, service in (name.partition(".") for name in store.names(STOPPED)):
        # Only a region that exists, or a stray file would pass for one.
        if is_region_name(region) and service.isalpha() and store.names(region_key(region)):
            found.setdefault(region, []).append(service)
    return found


def short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


class HeldMessages:
    """Of one region and service. Holding a delivery again changes nothing."""

    def __init__(self, store: Store, region: str, service: str, topic: Topic) -> None:
        self._store, self._topic = store, topic
        self._folder = region_key(region, "held", service)
        self.marker = f"{STOPPED}/{region}.{service}"

    def mark(self, cause: str) -> None:
        self._store.put(self.marker, f"{cause}\n".encode(errors="replace"))

    def unmark(self) -> None:
        self._store.delete(self.marker)

    def add(self, delivery: Delivery) -> None:
        envelope, log, offset, written = delivery
        heading = Heading(
            key=envelope.key, since=envelope.since, log=log, offset=offset, written=written
        )
        payload = HELD.dump(heading) + b"\n" + envelope.value
        name = f"{short_hash(log.encode())}-{offset:020}-{short_hash(envelope.value)}"
        sealed = seal(HELD.versions.kind, HELD.versions.current, payload)
        self._store.put(f"{self._folder}/{name}", sealed)

    def listed(self) -> list[Held]:
        """Each log's in the order of their offsets."""
        names = filter(None, map(HELD_NAME.fullmatch, self._store.names(self._folder)))
        return [Held(name[0], name[1], int(name[2])) for name in names]

    def read(self, held: Held) -> Delivery | None:
        if (stored := self._store.get(key := f"{self._folder}/{held.name}")) is None:
            return None
        with reading(key):
            version, payload = version_and_payload(HELD.versions.kind, stored)
            HELD.versions.check(version)
            head, _, value = payload.partition(b"\n")
            heading = HELD.load(head)
        envelope = Envelope(self._topic, heading.key, value, heading.since)
        return Delivery(envelope, heading.log, heading.offset, heading.written)

    def delete(self, held: Held) -> None:
        self._store.delete(f"{self._folder}/{held.name}")
