"""Describes every region for `/v1/regions`, which each visitor's page asks for."""

import threading
import time

from hazegrid.pipeline.api.credits import credits_of
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.responses import RegionInfo
from hazegrid.storage.regions import all_regions

MAX_UNCACHED = 20  # regions; describing each takes several calls to the store
CACHE_SECONDS = 30


class RegionList:
    """The regions' descriptions. A long list is reused for a while, unless a region is added."""

    def __init__(self, maps: MapReader) -> None:
        self._maps, self._lock = maps, threading.Lock()
        self._names: list[str] = []
        self._described: list[RegionInfo] = []
        self._expires = 0.0  # on the monotonic clock

    def get(self) -> list[RegionInfo]:
        """Returns the descriptions, with the retired regions last."""
        if len(names := self._maps.store.names("regions")) <= MAX_UNCACHED:
            return self._describe()
        with self._lock:
            if names != self._names or time.monotonic() >= self._expires:
                self._described, self._names = self._describe(), names
                self._expires = time.monotonic() + CACHE_SECONDS
            return self._described

    def _describe(self) -> list[RegionInfo]:
        maps = self._maps
        return [
            RegionInfo.of(each, maps.history(each), credits_of(maps.store, each.name))
            for each in sorted(all_regions(maps.store), key=lambda each: bool(each.retired))
        ]
