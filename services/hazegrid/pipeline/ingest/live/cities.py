"""Tracks the city folders that `ingest` keeps live, as they are added, changed and removed."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hazegrid import metrics
from hazegrid.cityfiles.city_file import read_region
from hazegrid.domain.errors import UserError
from hazegrid.formats.envelope import Unreadable
from hazegrid.pipeline.ingest.http.gate import Gate
from hazegrid.pipeline.ingest.live.files import Files, all_files, settings_files
from hazegrid.pipeline.ingest.live.loading import CityLoader
from hazegrid.pipeline.ingest.live.retiring import has_run, retire_all_but
from hazegrid.pipeline.ingest.replies import RegionStoppedError, ServiceFailed
from hazegrid.runtime.console import echo
from hazegrid.storage.damage import Damaged

RETRY_SECONDS = 300  # for a folder that failed and has not changed
DAMAGED_RETRY_SECONDS = 30

logger = logging.getLogger(__name__)


@dataclass
class CityFolder:
    """One city folder, and how far its loading has got."""

    path: Path
    named: bool  # whether the operator gave this path, rather than a folder of cities that holds it
    seen: Files | None = None  # its watched files at the last scan
    loaded: Files | None = None  # those at the last successful load
    retry_at: float = 0  # on the monotonic clock
    failed: Exception | None = None  # the error of its last load, if that failed
    region: str = ""  # the region that it supplies; empty until that is known
    polling: ExitStack = field(default_factory=ExitStack)

    def watched_files(self) -> Files:
        """Lists the files whose changes have the folder loaded again."""
        return settings_files(self.path) if self.named else all_files(self.path)

    def has_new_settings(self) -> bool:
        """Whether it is running, and a settings file has since been edited or added."""
        return bool(self.loaded and settings_files(self.path).items() - self.loaded.items())

    @property
    def is_due(self) -> bool:
        """Whether the folder has changed since it was loaded, and may be tried now."""
        return self.loaded != self.seen and time.monotonic() >= self.retry_at


def check_city_paths(paths: Sequence[Path]) -> None:
    """Raises `UserError` if a city folder in `paths` is invalid, or two have the same name.

    A path may also be a folder of city folders. The cities inside such a folder are not checked
    here.
    """
    named = [parent for parent in paths if not _cities_in(parent)]
    if len({read_region(parent).name for parent in named}) < len(named):
        raise UserError("two of the cities have the same name")


class LiveCities:
    """Loads city folders, and keeps the set of live regions in step with them.

    Each path is a city folder, whose settings are watched for changes, or a folder of city folders,
    in which everything is. Use this class on one thread only.
    """

    def __init__(self, paths: Sequence[Path], gate: Gate, loader: CityLoader) -> None:
        check_city_paths(paths)
        self._gate, self._client, self._loader = gate, gate.pipeline_client, loader
        self._watched = [parent for parent in paths if _cities_in(parent)]
        self._folders = {p: CityFolder(p, named=True) for p in paths if p not in self._watched}
        self._marked: tuple[set[str] | None, float] = None, 0  # `_mark_retired`'s last run

    def start(self) -> None:
        """Loads the cities that are needed to start, and then marks `ingest` as live.

        A city is needed if it has been live before, or if the operator gave its own path. If there
        is no such city, all are loaded. The others are left to `scan`, so that a new city does not
        delay a restart.
        """
        self._find()
        folders = [*self._folders.values()]
        for folder in folders:
            with suppress(OSError):
                folder.seen = folder.watched_files()
            with suppress(UserError, OSError):
                if has_run(self._client.store, (region := read_region(folder.path)).name):
                    self._assign(folder, region.name)
        folders.sort(key=lambda each: not each.region)
        waiting = [each for each in folders if each.region or each.named] or folders
        while waiting := [each for each in waiting if each.is_due and not self._load(each, True)]:
            self._client.bus.check()
            time.sleep(1)
        for folder in folders:
            with suppress(UserError, OSError):
                self._assign(folder, read_region(folder.path).name)
        self._mark_retired()
        with suppress(OSError):
            self._gate.refresh_stopped()
        self._client.live.set()

    def scan(self) -> None:
        """Loads each new or changed folder, once its files are the same in two scans in a row."""
        self._find()
        for folder in [*self._folders.values()]:
            if (
                isinstance(folder.failed, RegionStoppedError)
                and folder.region not in self._gate.stopped
            ):
                folder.retry_at = 0
            with suppress(OSError):  # a file went while it was being listed
                self._scan(folder)
        self._mark_retired()

    def scan_settings(self) -> None:
        """Scans only the running cities whose settings were edited. It is cheap to call often."""
        for folder in [*self._folders.values()]:
            with suppress(OSError):
                if folder.has_new_settings():
                    self._scan(folder)

    def _scan(self, folder: CityFolder) -> None:
        if (files := folder.watched_files()) != folder.seen:
            folder.seen, folder.retry_at = files, 0
        elif folder.is_due:
            self._load(folder)

    def close(self) -> None:
        """Stops polling every city's feeds."""
        for folder in self._folders.values():
            folder.polling.close()

    def _mark_retired(self) -> None:
        """Retires the regions that no folder supplies any more.

        It does nothing while any folder's region is unknown, because that folder might supply the
        very region that would be retired.
        """
        live, (marked, since) = {each.region for each in self._folders.values()}, self._marked
        if "" not in live and (live != marked or time.monotonic() > since + RETRY_SECONDS):
            with suppress(OSError):  # the next scan tries again
                retire_all_but(self._client.store, live)
                self._marked = live, time.monotonic()

    def _find(self) -> None:
        """Adds the folders that have appeared, and stops the cities whose folders have gone."""
        try:
            found = [path for parent in self._watched for path in _cities_in(parent)]
        except OSError as error:
            echo(f"The cities cannot be listed: {error}", logging.ERROR)
            return
        for path in found:
            self._folders.setdefault(path, CityFolder(path, named=False))
        for path in self._folders.keys() - found:
            if not self._folders[path].named:
                self._stop(self._folders.pop(path))
                metrics.CITY_FAILING.remove(path.name)

    def _load(self, folder: CityFolder, starting: bool = False) -> bool:
        """Loads one folder. Returns False if another replica is loading it, and otherwise True.

        A failure is logged, and the folder is tried again later. The error is raised instead if
        `ingest` is `starting`, the operator gave this folder's own path, and the cause is not
        damaged state.
        """
        try:
            region = read_region(folder.path)
            self._assign(folder, region.name)
            if not (loaded := self._loader.load(folder.path, region)):
                return False
            region, polling = loaded
            folder.polling.close()
            self._client.tick_live(region)
            self._client.admit(region)
            self._gate.warming_up.discard(region.name)
            folder.polling.enter_context(polling)
        except Exception as error:
            # One city's damaged state must not stop the other cities.
            is_damage = isinstance(error, Damaged | RegionStoppedError)
            if starting and folder.named and not is_damage:
                raise
            self._client.bus.check()
            if not isinstance(error, UserError | OSError | ServiceFailed | Unreadable):
                logger.exception("loading %s failed", folder.path)
            echo(f"{folder.path} is not loaded: {error}", logging.ERROR)
            wait = DAMAGED_RETRY_SECONDS if isinstance(error, Damaged) else RETRY_SECONDS
            folder.failed, folder.retry_at = error, time.monotonic() + wait
        else:
            folder.failed, folder.loaded = None, folder.seen
        metrics.CITY_FAILING.labels(folder.path.name).set(folder.loaded != folder.seen)
        return True

    def _assign(self, folder: CityFolder, name: str) -> None:
        """Records that a folder supplies the region `name`.

        Raises `UserError` if another folder already supplies that region.
        """
        for other in self._folders.values():
            if other is not folder and other.region == name:
                raise UserError(f"two of the cities have the same name: {other.path} is {name}")
        if folder.region != name:
            self._stop(folder)
            folder.region, folder.loaded = name, None
            self._gate.warming_up.add(name)

    def _stop(self, folder: CityFolder) -> None:
        """Stops a city's ticks and feeds. Its history stays in the store."""
        folder.polling.close()
        self._gate.warming_up.discard(folder.region)
        live = self._client.regions.items()
        self._client.regions = {name: region for name, region in live if name != folder.region}


def _cities_in(parent: Path) -> list[Path]:
    """Lists the city folders in a folder, or none if the path is itself a city.

    Hidden folders are skipped, as one may be a copy in progress.
    """
    if (parent / "city.toml").exists() or parent.is_file():
        return []
    found = sorted(path.parent for path in parent.glob("*/city.toml"))
    return [path for path in found if not path.name.startswith(".")]
