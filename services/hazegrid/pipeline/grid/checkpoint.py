"""Splits `grid`'s checkpoint into files, so that saving it writes only the hours that have changed.

The checkpoint itself holds the small part of the state, and names the files that hold the tables by
hour. A file is never edited. It is written before the checkpoint that names it, and deleted after
the first checkpoint that does not.
"""

import re
import secrets
from collections import defaultdict
from typing import Any, NamedTuple

from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.forecasting.regional import RegionalModel
from hazegrid.formats import Format
from hazegrid.geostat.prior.fit import PriorFit
from hazegrid.pipeline.grid.past.timeline import PastState
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.records.measurements import HourLog
from hazegrid.pipeline.grid.records.older_hours import WEEK
from hazegrid.pipeline.grid.records.readings import HourMeans
from hazegrid.pipeline.grid.state import GridState
from hazegrid.pipeline.grid.upgrades import HOURS_UPGRADES, UPGRADES
from hazegrid.runtime.checkpoint import Checkpoint
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.memo import are_same
from hazegrid.storage.readings.hours import ArchivedHour
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Conflict, Store

MIN_STATIONS = 10  # with fewer, the recent hours are small enough to stay in the checkpoint
# A file covers the most of these numbers of hours that keeps it within so many station-hours.
FILE_HOURS, FILE_STATION_HOURS = (24, 8, 2), 2000
FILE_NAME = re.compile(r"[0-9a-f]{24}")  # random, so that no two processes write the same file
# These tables are large whatever the network's size, and each has its own files, of a week each.
WEEKLY_FIELDS = ("older_weeks", "weather_forecasts", "regional_models")
BY_WEEK = {"older_hours": True, "weather_forecasts": True, "regional_models": True}
BY_HOUR = {"readings": {"means": True, "log": True}, "weather": True, "prior_fits": True} | BY_WEEK
ALWAYS_IN_FILES = {"live": BY_WEEK, "past": {"backfill": BY_WEEK, "scratch": BY_WEEK}}
IN_FILES = {
    "live": BY_HOUR,
    "past": {"backfill": BY_HOUR, "scratch": BY_HOUR, "catalogue": {"unfiled": True}},
}


class GridCheckpoint(BaseModel):
    """All that `grid` checkpoints for one region."""

    live: GridState
    past: PastState
    # The name of each file of hours, by the state that it belongs to and its first hour.
    files: dict[str, str] = {}

    def tables(self) -> dict[str, dict[str, dict[int, Any]]]:
        """Returns each state's tables by hour, under the names that `Hours` has for them."""
        states = {"live": self.live, "backfill": self.past.backfill, "scratch": self.past.scratch}
        tables: dict[str, dict[str, dict[int, Any]]] = {
            name: {
                "means": state.readings.means,
                "readings": state.readings.log.hours,
                "weather": state.weather.log.hours,
                "prior_fits": state.prior_fits,
                "older_weeks": state.older_hours.weeks,
                "weather_forecasts": state.weather_forecasts.days,
                "regional_models": state.regional_models,
            }
            for name, state in states.items()
            if state
        }
        tables["live"]["unfiled"] = self.past.catalogue.unfiled
        return tables


class Hours(BaseModel):
    """A few consecutive hours of one state's tables."""

    means: dict[int, HourMeans] = {}
    readings: dict[int, HourLog] = {}
    weather: dict[int, HourLog] = {}
    prior_fits: dict[int, PriorFit] = {}
    unfiled: dict[int, ArchivedHour] = {}
    older_weeks: dict[int, Packed] = {}
    weather_forecasts: dict[int, str] = {}
    regional_models: dict[int, RegionalModel] = {}

    def identity(self) -> list[object]:
        """Lists objects of which at least one is replaced whenever anything here changes."""
        identity: list[object] = []
        for _, means in sorted(self.means.items()):
            identity += [means, *vars(means).values(), means.qc and means.qc.state]
        for logs in (self.readings, self.weather):
            identity += [each for h in sorted(logs) for each in (logs[h], logs[h].update_packed())]
        for name in ("prior_fits", "unfiled", *WEEKLY_FIELDS):
            table = getattr(self, name)
            identity += [table[hour] for hour in sorted(table)]
        return identity


STATE = Format("grid state", GridCheckpoint, UPGRADES)
HOURS_FILE = Format("grid-hours", Hours, HOURS_UPGRADES)


class StoredHours(NamedTuple):
    """A file of hours, and the `Hours.identity` that it was written from or read into."""

    name: str
    identity: list[object]


class CheckpointFiles:
    """Saves and loads one region's state. Every method may block on the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._current: dict[str, StoredHours] = {}  # the files of the last save or load
        self._stored: set[str] | None = None  # the names of all files, once they have been listed

    def save(self, live: GridState, past: PastState) -> bytes:
        """Writes the hours that have changed, and returns the checkpoint that names their files."""
        state, folder = GridCheckpoint(live=live, past=past), _folder(live)
        is_small = len(live.stations.entries) < MIN_STATIONS
        before, self._current = self._current, {}
        for key, hours in _split(state, is_small).items():
            stored = self._listed(folder)
            identity, file = hours.identity(), before.get(key)
            if not (file and are_same(file.identity, identity)):
                stored.add((file := StoredHours(secrets.token_hex(12), identity)).name)
                self._store.put(f"{folder}/{file.name}", HOURS_FILE.seal(hours))
            self._current[key] = file
        state.files = {key: file.name for key, file in sorted(self._current.items())}
        return STATE.dump(state, exclude=ALWAYS_IN_FILES if is_small else IN_FILES)

    def load(self, saved: bytes) -> GridCheckpoint:
        """Decodes a checkpoint of any release, and redoes any quality control that is missing.

        Raises `Conflict` if another process has replaced the checkpoint and deleted a file of it.
        """
        live, newline, past = saved.partition(b"\n")  # release 0.1.0 wrote a line for each
        state = STATE.load(b'{"live":%b,"past":%b}' % (live, past) if newline else saved)
        tables = state.tables()
        # The newest hours come first, as their files are the soonest to be replaced.
        for key, name in sorted(state.files.items(), reverse=True):
            path = f"{_folder(state.live)}/{name}"
            if not (
                hours := FILE_NAME.fullmatch(name) and find(self._store, path, HOURS_FILE.unseal)
            ):
                if Checkpoint(self._store, "grid", state.live.region.name).state != saved:
                    raise Conflict(f"{path} was replaced by another process")
                raise Damaged(path, "the checkpoint needs this file, but it is missing")
            for field, table in tables[key.partition("/")[0]].items():
                table |= getattr(hours, field)
            self._current[key] = StoredHours(name, hours.identity())
        run_quality_control(state.live, state.live.newest_hour)
        return state

    def clean_up(self, live: GridState) -> None:
        """Deletes the files that the last save does not name. Call it only once that is durable."""
        if not self._current:
            return
        stored = self._listed(folder := _folder(live))
        for name in stored - {each.name for each in self._current.values()}:
            self._store.delete(f"{folder}/{name}")
            stored.remove(name)

    def _listed(self, folder: str) -> set[str]:
        """Returns the names of the files that this process may delete once they are unused.

        The folder is listed only once, before the first save. If that save succeeds, this process
        still owned the region, so none of those files belongs to the region's next owner.
        """
        if self._stored is None:
            self._stored = {*filter(FILE_NAME.fullmatch, self._store.names(folder))}
        return self._stored


def _split(state: GridCheckpoint, only_weeks: bool) -> dict[str, Hours]:
    """Groups the tables' rows into files, by the keys of `GridCheckpoint.files`."""
    stations = len(state.live.stations.entries)
    span = next((hours for hours in FILE_HOURS if hours * stations <= FILE_STATION_HOURS), 1)
    files = defaultdict[str, Hours](Hours)
    for owner, tables in state.tables().items():
        for field, table in tables.items():
            is_weekly = field in WEEKLY_FIELDS
            for hour, row in table.items() if is_weekly or not only_weeks else ():
                # Weeks sort before hours, so `load` reads them last.
                first = f"({field})/{hour - hour % WEEK}" if is_weekly else hour - hour % span
                getattr(files[f"{owner}/{first}"], field)[hour] = row
    return files


def _folder(live: GridState) -> str:
    return region_key(live.region.name, "checkpoints", "grid-hours")
