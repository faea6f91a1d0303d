"""Keeps the state of a region's alerts on the map, and checks each new revision of a map."""

from collections.abc import Iterator
from datetime import datetime

from hazegrid.domain.region import Region
from hazegrid.domain.watches import Watch, watches_of
from hazegrid.messages.public import Alert, Estimates
from hazegrid.pipeline.api.alerts.levels import Levels, RecentValues, Sites
from hazegrid.pipeline.api.alerts.rules import Revision, WatchCheck
from hazegrid.storage.alerts import Recorder, Watcher
from hazegrid.storage.damage import reading
from hazegrid.storage.districts import decode_districts, districts_key
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

REMEMBERED_HOURS = 100  # the revisions of this many hours are kept, to recognise repeats


class MapWatcher(Watcher):
    """The checkpointed state of one region's alerts on the map."""

    live: bool = False  # whether the newest hour has had a provisional map, as only live hours do
    clock_set_at: datetime | None = None  # when the region's clock was last corrected
    revisions: dict[datetime, int] = {}
    recent: RecentValues = RecentValues()

    def begin(self, tile: Estimates) -> bool:
        """Begins the check of the map that a tile completes. Returns False for a repeat."""
        time, newest = tile.time, self.newest
        if tile.revision <= self.revisions.get(time, 0) or (tile.past and time > newest):
            return False
        # Go back only if the clock was corrected. An earlier provisional hour may just be a parked
        # message that was sent again.
        if tile.clock_set_at and tile.clock_set_at != self.clock_set_at:
            self.clock_set_at, newest = tile.clock_set_at, min(time, newest)
            for standing in self.raised.values():
                if standing.alert.time > time:
                    standing.alert = standing.alert.model_copy(update={"time": time})
        if time > newest:
            newest, self.live = time, False
        self.live |= tile.provisional and time == newest
        if not tile.past or time in self.revisions:  # a backfill must not push out the live hours
            self.revisions.pop(time, None)
            revisions = [*self.revisions.items(), (time, tile.revision)]
            self.revisions = dict(revisions[-REMEMBERED_HOURS:])
        self.begin_check(newest)
        return True


class MapAlerts:
    """Checks one region's maps against the alert settings that are in the store at the time."""

    def __init__(self, store: Store, region: str) -> None:
        self._store, self.recorder = store, Recorder(store, region, "map")
        self._settings: object = None  # what the next two were made from
        self._watches: list[Watch] = []
        self._sites: Sites | None = None

    def check(self, watcher: MapWatcher, last_tile: Estimates, hour: HourMap) -> list[Alert]:
        """Checks a map that is in the history, and returns the new alerts once they are stored."""
        if not (region := find_region(self._store, last_tile.region)):
            return []
        self._read_settings(region)
        if not watcher.begin(last_tile):
            return []
        revision = Revision(
            hour=region.hour_of(last_tile.time),
            newest=region.hour_of(watcher.newest),
            live=watcher.live and not (last_tile.catching_up or last_tile.past),
            past=last_tile.past,
            corrected=last_tile.corrected,
        )
        checks: list[WatchCheck] = []
        if self._sites:
            levels = Levels(region, self._sites, watcher.recent, History(self._store, region.name))
            levels.update(hour, revision.newest)
            checks += (WatchCheck(region, watcher, levels, revision, w) for w in self._watches)
        else:
            watcher.recent = RecentValues()

        def alerts() -> Iterator[Alert]:
            for code in watcher.raised.keys() - {each.code for each in self._watches}:
                yield watcher.end_alert(code, {"withdrawn": "removed"})
            yield from filter(None, (each.alert() for each in checks))

        return self.recorder.record(watcher, alerts)

    def _read_settings(self, region: Region) -> None:
        key = districts_key(region.name)
        stored = self._store.get(key) if any(each.district for each in region.alerts) else None
        if (region.alerts, stored) != self._settings:
            with reading(key):
                districts = decode_districts(stored) if stored else []
            self._watches = [w for w in watches_of(region, districts) if not w.place.chance]
            self._sites = Sites(self._watches) if self._watches else None
            self._settings = region.alerts, stored
