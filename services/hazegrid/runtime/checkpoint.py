"""A service's state for one region, stored in one object with the offset that produced it."""

import secrets

from pydantic import BaseModel

from hazegrid.formats import Format
from hazegrid.messages.base import InputPosition
from hazegrid.storage.damage import reading
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store


class CheckpointHeader(BaseModel):
    """How far through its input a checkpointed state had got, and which process owns it."""

    read: InputPosition = InputPosition()  # of the last message that the state includes
    received: InputPosition = InputPosition()  # the `origin` of the last `Sequenced` message
    owner: str = ""  # random, so that each claim changes the stored bytes


# Version 3 changes no field. It keeps out release 0.1.0, which ignores the state's own version.
CHECKPOINT = Format("checkpoint", CheckpointHeader, {3: []}, first=2)


def checkpoint_key(service: str, region: str) -> str:
    return region_key(region, "checkpoints", service)


class Checkpoint:
    """The stored checkpoint of one service and region. `state` is empty if there is none yet.

    The constructor reads the store and writes nothing. It raises `Damaged` or `FromNewerRelease` if
    the checkpoint cannot be read.
    """

    def __init__(self, store: Store, service: str, region: str) -> None:
        self._store, self._key = store, checkpoint_key(service, region)
        self._tag: str | None = None
        self.position, self.state = CheckpointHeader(), b""
        found = store.get_tagged(self._key)
        with reading(self._key):
            if found:
                (self.position, self.state), self._tag = CHECKPOINT.unseal_with(found[0]), found[1]

    def claim(self) -> None:
        """Takes ownership of the checkpoint, so a former owner's next write raises `Conflict`."""
        self.position.owner = secrets.token_hex(8)
        self.write(self.state)

    def write(self, state: bytes, position: CheckpointHeader | None = None) -> None:
        """Stores the state with an input position, which by default is the one it has reached.

        Raises `Conflict` if another process has written the checkpoint since this one last did.
        """
        sealed = CHECKPOINT.seal_with(position or self.position, state)
        self._tag, self.state = self._store.swap(self._key, sealed, self._tag), state
