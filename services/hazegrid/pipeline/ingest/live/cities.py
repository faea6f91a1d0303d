"""The cities that `ingest` keeps live. Those in a folder of cities may come, change and go."""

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
from hazegrid.pipeline.ingest.live.loading import Loader, has_run
from hazegrid.pipeline.ingest.live.retiring import retire_all_but
from hazegrid.pipeline.ingest.replies import ServiceFailed, Stopped
from hazegrid.runtime.console import say
from hazegrid.storage.damage import Damaged

RETRY_SECONDS = 300  # for a folder that failed and has not changed
DAMAGED_RETRY_SECONDS = 30

logger = logging.getLogger(__name__)

Files = frozenset[tuple[str, int, int]]  # names, sizes and times


@dataclass
class Folder:
    path: Path
    named: bool  # by the operator, rather than found in a folder of cities
    seen: Files | None = None
    loaded: Files | None = None
    retry_at: float = 0
    failed: Exception | None = None  # at its last load
    region: str = ""  # that it is, or is about to be, the source of
    polling: ExitStack = field(default_factory=ExitStack)

    @property
    def is_due(self) -> bool:
        return self.loaded != self.seen and time.monotonic() >= self.retry_at


def check_places(places: Sequence[Path]) -> None:
    """Each is a city, or a folder of cities."""
    named = [place for place in places if not _cities_in(place)]
    if len({read_region(place).name for place in named}) < len(named):
        raise UserError("two of the cities have the same name")


class Cities:
    def __init__(self, places: Sequence[Path], gate: Gate, loader: Loader) -> None:
        check_places(places)
        self._gate, self._courier, self._loader = gate, gate.courier, loader
        self._watched = [place for place in places if _cities_in(place)]
        self._folders = {p: Folder(p, named=True) for p in places if p not in self._watched}
        self._marked: tuple[set[str] | None, float] = None, 0  # the live regions, and when

    def start(self) -> None:
        """Returns once ready. Cities that have run before do not wait for new ones."""
        self._find()
        folders = [*self._folders.values()]
        for folder in folders:
            with suppress(OSError):
                folder.seen = _files(folder.path)
            with suppress(UserError, OSError):
                if has_run(self._courier.store, (region := read_region(folder.path)).name):
                    self._claim(folder, region.name)
        folders.sort(key=lambda each: not each.region)
        waiting = [each for each in folders if each.region or each.named] or folders
        while waiting := [each for each in waiting if each.is_due and not self._load(each, True)]:
            self._courier.bus.check()
            time.sleep(1)
        for folder in folders:
            with suppress(UserError, OSError):
                self._claim(folder, read_region(folder.path).name)
        self._mark_retired()
        with suppress(OSError):
            self._gate.look_for_damage()
        self._courier.live.set()

    def look(self) -> None:
        """Load each folder that is new or has changed, once it has stood still for a look."""
        self._find()
        for folder in [each for each in self._folders.values() if not each.named or each.failed]:
            if isinstance(folder.failed, Stopped) and folder.region not in self._gate.stopped:
                folder.retry_at = 0
            with suppress(OSError):  # a file went while it was being listed
                if (files := _files(folder.path)) != folder.seen:
                    folder.seen, folder.retry_at = files, 0
                elif folder.is_due:
                    self._load(folder)
        self._mark_retired()

    def close(self) -> None:
        for folder in self._folders.values():
            folder.polling.close()

    def _mark_retired(self) -> None:
        """Not while a folder's name is unknown, as it may be any of the regions."""
        live, (marked, since) = {each.region for each in self._folders.values()}, self._marked
        if "" not in live and (live != marked or time.monotonic() > since + RETRY_SECONDS):
            with suppress(OSError):  # the next look tries again
                retire_all_but(self._courier.store, live)
                self._marked = live, time.monotonic()

    def _find(self) -> None:
        try:
            found = [path for place in self._watched for path in _cities_in(place)]
        except OSError as error:
            say(f"The cities cannot be listed: {error}", logging.ERROR)
            return
        for path in found:
            self._folders.setdefault(path, Folder(path, named=False))
        for path, folder in list(self._folders.items()):
            if not folder.named and path not in found:
                self._stop(self._folders.pop(path))
                metrics.CITY_FAILING.remove(path.name)

    def _load(self, folder: Folder, starting: bool = False) -> bool:
        """Returns False if another replica is loading it. A failure leaves the city as it was."""
        try:
            region = read_region(folder.path)
            self._claim(folder, region.name)
            if not (loaded := self._loader.load(folder.path, region)):
                return False
            folder.polling.close()
            self._courier.tick_live(loaded.region)
            self._courier.admit(loaded.region)
            self._gate.warming_up.discard(region.name)
            folder.polling.enter_context(loaded.polling)
        except Exception as error:
            is_damage = isinstance(error, Damaged | Stopped)  # it must not stop the other cities
            if starting and folder.named and not is_damage:
                raise
            self._courier.bus.check()
            if not isinstance(error, UserError | OSError | ServiceFailed | Unreadable):
                logger.exception("loading %s failed", folder.path)
            say(f"{folder.path} is not loaded: {error}", logging.ERROR)
            wait = DAMAGED_RETRY_SECONDS if isinstance(error, Damaged) else RETRY_SECONDS
            folder.failed, folder.retry_at = error, time.monotonic() + wait
        else:
            folder.failed, folder.loaded = None, folder.seen
        metrics.CITY_FAILING.labels(folder.path.name).set(folder.loaded != folder.seen)
        return True

    def _claim(self, folder: Folder, name: str) -> None:
        for other in self._folders.values():
            if other is not folder and other.region == name:
                raise UserError(f"two of the cities have the same name: {other.path} is {name}")
        if folder.region != name:
            self._stop(folder)
            folder.region, folder.loaded = name, None
            self._gate.warming_up.add(name)

    def _stop(self, folder: Folder) -> None:
        """Its clock and its feeds stop. Its history stays."""
        folder.polling.close()
        self._gate.warming_up.discard(folder.region)
        live = self._courier.regions.items()
        self._courier.regions = {name: region for name, region in live if name != folder.region}


def _cities_in(place: Path) -> list[Path]:
    """None, if it is a city itself. A hidden folder may be a copy under way."""
    if (place / "city.toml").exists() or place.is_file():
        return []
    found = sorted(path.parent for path in place.glob("*/city.toml"))
    return [path for path in found if not path.name.startswith(".")]


def _files(folder: Path) -> Files:
    stats = {path.name: path.stat() for path in folder.iterdir() if path.is_file()}
    return frozenset((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items())
