"""A service's state for one region, stored together with the offset that produced it."""

import secrets

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.formats.envelope import seal, version_and_payload
from hazegrid.messages.base import InputPosition
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store


class Position(BaseModel):
    read: InputPosition = InputPosition()
    received: InputPosition = InputPosition()  # the origin of the last sequenced message
    owner: str = ""


# From version 3 the state has a version of its own, which release 0.1.0 would not notice.
CHECKPOINT = Format("checkpoint", Position, {3: []}, first=2)


def checkpoint_key(service: str, region: str) -> str:
    return region_key(region, "checkpoints", service)


class Checkpoint:
    """Opening one only reads it."""

    def __init__(self, store: Store, service: str, region: str) -> None:
        self._store, self._key = store, checkpoint_key(service, region)
        self._tag: str | None = None
        self.position, self.state = Position(), b""
        found = store.get_tagged(self._key)
        with reading(self._key):
            if found:
                version, payload = version_and_payload("checkpoint", found[0])
                CHECKPOINT.versions.check(version)
                head, _, self.state = payload.partition(b"\n")
                self.position, self._tag = CHECKPOINT.load(head), found[1]

    def claim(self) -> None:
        """A former owner's next write then fails with `Conflict`."""
        self.position.owner = secrets.token_hex(8)
        self.write(self.state)

    def write(self, state: bytes) -> None:
        payload = CHECKPOINT.dump(self.position) + b"\n" + state
        sealed = seal("checkpoint", CHECKPOINT.versions.current, payload)
        self._tag, self.state = self._store.swap(self._key, sealed, self._tag), state
