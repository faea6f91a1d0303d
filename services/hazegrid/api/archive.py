"""Gathers each revision's tiles from the inference topic, and writes the hour to history."""

import numpy as np
from pydantic import TypeAdapter

from hazegrid.api.history import History, HourMap
from hazegrid.domain.messages import CellColumns, Edition, Estimates, Message, Topic
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.store import Store

Waiting = dict[str, dict[int, Estimates]]
WAITING = TypeAdapter(Waiting)


class Archive(StatefulService[Estimates]):
    name = "api"
    topic = Topic.INFERENCE

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._waiting: Waiting = {}  # by hour and revision, then by tile

    def decode(self, raw: bytes) -> Estimates:
        return Estimates.model_validate_json(raw)

    def save(self) -> bytes:
        return WAITING.dump_json(self._waiting)

    def load(self, saved: bytes) -> None:
        self._waiting = WAITING.validate_json(saved)

    def handle(self, message: Estimates) -> list[Message]:
        revision = f"{message.time.isoformat()}/{message.revision}"
        self._waiting.setdefault(revision, {})[message.tile] = message
        if message.last_tile:
            tiles = self._waiting.pop(revision).values()
            columns = {
                name: np.concatenate([getattr(tile, name) for tile in tiles])
                for name in CellColumns.model_fields
            }
            order = columns["cells"].argsort()
            hour = HourMap(Edition(**dict(message)), {n: c[order] for n, c in columns.items()})
            History(self.store, message.region).write(hour)
        return []
