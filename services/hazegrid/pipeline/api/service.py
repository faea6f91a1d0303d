"""The stateful part of `api`: it joins tiles into maps, stores the maps, and raises alerts."""

import logging
from collections.abc import Collection
from datetime import timedelta

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.formats import Format
from hazegrid.messages.progress import Stored
from hazegrid.messages.public import LATE_HOURS, Alert, CellColumns, Estimates, MapMetadata
from hazegrid.pipeline.api.alerts import MapAlerts, MapWatcher
from hazegrid.pipeline.api.parsing import parse_estimates
from hazegrid.pipeline.api.upgrades import UPGRADES
from hazegrid.runtime.service import StatefulService
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.history.first_issues import FirstIssues
from hazegrid.storage.store import Store

MAX_UNFINISHED = 4  # incomplete revisions kept; each may add a whole map to every checkpoint

logger = logging.getLogger(__name__)


class ApiState(BaseModel):
    """The checkpointed state of one region: the tiles of incomplete maps, and the alert state."""

    waiting: dict[str, dict[int, Estimates]] = {}  # by hour and revision, then by tile
    watch: MapWatcher = MapWatcher()


STATE = Format("api state", ApiState, UPGRADES)


class HistoryWriter(StatefulService[Estimates]):
    """Joins one region's tiles from the inference topic into maps, and writes them to history.

    For each map it publishes any alerts, and then a `Stored` message. Maps of recomputed past hours
    raise no alerts, but may withdraw them.
    """

    name = "api"

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._state = ApiState()
        self._alerts: MapAlerts | None = None

    def decode(self, raw: bytes) -> Estimates:
        return parse_estimates(raw)

    def save(self) -> bytes:
        return STATE.dump(self._state)

    def load(self, saved: bytes) -> None:
        self._state = STATE.load(saved)

    def clean_up(self) -> None:
        if self._alerts:
            self._alerts.recorder.clean_up(self._state.watch)

    def handle(self, message: Estimates) -> list[Alert | Stored]:
        waiting, revision = self._state.waiting, f"{message.time.isoformat()}/{message.revision}"
        self._drop_unfinished(message)
        waiting.setdefault(revision, {})[message.tile] = message
        if not message.last_tile:
            return []
        hour = HourMap(MapMetadata(**dict(message)), _joined(waiting.pop(revision).values()))
        history = History(self.store, message.region)
        FirstIssues(self.store, message.region).keep_before(hour.metadata)
        history.write(hour)
        stored = Stored(region=message.region, time=message.time, revision=message.revision)
        if message.past:
            history.pack_days_before(message.time)  # or a backfill would leave thousands of files
        self._alerts = self._alerts or MapAlerts(self.store, message.region)
        return [*self._alerts.check(self._state.watch, message, hour), stored]

    def _drop_unfinished(self, tile: Estimates) -> None:
        """Discards the tiles of incomplete maps that are superseded, too old or too many.

        A revision of a map stays incomplete if its last tile was parked.
        """
        waiting = self._state.waiting
        for age, (revision, tiles) in enumerate(reversed([*waiting.items()])):
            other = next(iter(tiles.values()))
            if (other.time, other.revision) == (tile.time, tile.revision):
                continue
            superseded = other.time == tile.time and other.revision < tile.revision
            too_old = not tile.past and tile.time - other.time > timedelta(hours=LATE_HOURS)
            if superseded or too_old or age >= MAX_UNFINISHED:
                logger.warning("%s: the map %s was never finished", tile.region, revision)
                del waiting[revision]


def _joined(tiles: Collection[Estimates]) -> dict[str, Array]:
    """Joins the tiles' columns, and sorts them by cell. To save memory, it does one at a time."""
    order = np.concatenate([tile.cells for tile in tiles]).argsort(kind="stable")
    return {
        name: np.concatenate([getattr(tile, name) for tile in tiles]).take(order, axis=0)
        for name in CellColumns.model_fields
    }
