"""Gathers each revision's tiles from the inference topic, stores the hour, and raises alerts."""

import numpy as np
import orjson
from pydantic import BaseModel

from hazegrid.api.alert_log import AlertLog
from hazegrid.api.alerts import Watch
from hazegrid.api.history import History, HourMap
from hazegrid.api.history.first_issues import FirstIssues
from hazegrid.api.upgrades import UPGRADES
from hazegrid.domain.internal.progress import Stored
from hazegrid.domain.messages import Alert, CellColumns, Edition, Estimates, Topic
from hazegrid.runtime.regions import find_region
from hazegrid.runtime.service import StatefulService
from hazegrid.runtime.store import Store
from hazegrid.storage import Format


class ArchiveState(BaseModel):
    waiting: dict[str, dict[int, Estimates]] = {}  # by hour and revision, then by tile
    watch: Watch = Watch()


STATE = Format("api state", ArchiveState, UPGRADES)


class Archive(StatefulService[Estimates]):
    name = "api"
    topic = Topic.INFERENCE

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._state = ArchiveState()

    def decode(self, raw: bytes) -> Estimates:
        return Estimates.model_validate(orjson.loads(raw))

    def save(self) -> bytes:
        return STATE.dump(self._state)

    def load(self, saved: bytes) -> None:
        self._state = STATE.load(saved)

    def handle(self, message: Estimates) -> list[Alert | Stored]:
        waiting, revision = self._state.waiting, f"{message.time.isoformat()}/{message.revision}"
        waiting.setdefault(revision, {})[message.tile] = message
        if not message.last_tile:
            return []
        tiles = waiting.pop(revision).values()
        columns = {
            name: np.concatenate([getattr(tile, name) for tile in tiles])
            for name in CellColumns.model_fields
        }
        hour = HourMap(Edition(**dict(message)), columns).only(columns["cells"].argsort())
        history = History(self.store, message.region)
        FirstIssues(self.store, message.region).keep_before(hour.edition)
        history.write(hour)
        stored = Stored(region=message.region, time=message.time, revision=message.revision)
        if message.past:
            history.pack_days_before(message.time)  # or a backfill would leave thousands loose
            return [stored]
        return [*self._alerts(message.region, hour), stored]

    def _alerts(self, name: str, hour: HourMap) -> list[Alert]:
        """They are stored before they are published, so a stream that joins between misses none."""
        watch, log = self._state.watch, AlertLog(self.store, name)
        before = {*watch.raised}
        alerts = [*watch.look(region, hour)] if (region := find_region(self.store, name)) else []
        if alerts:
            log.add(alerts)
        if alerts or before != {*watch.raised}:
            log.stand(watch.standing())
        return alerts
