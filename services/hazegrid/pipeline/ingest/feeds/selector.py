"""Chooses which of the feeds' sites become stations, as a region can hold only so many.

To learn which stations a region has, it reads the file of station statuses that `grid` writes to
the store. That file also lists the stations that operators posted or retired, which no feed knows
of, and it can be read while `grid` is down.
"""

import threading
from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.records import Station
from hazegrid.domain.region import Region
from hazegrid.domain.status import StationStatus
from hazegrid.storage.status import find_stations
from hazegrid.storage.store import Store

MAX_LOW_COST = 200  # from one feed
# A region with this many stations admits no more low-cost sensors, to leave room for monitors.
MAX_TOTAL = 450
SAME_SITE_KM = 0.05
CLOSED_AFTER = timedelta(days=14)


class StationSelector:
    """Admits feeds' sites as one region's stations. It is safe to share between their threads."""

    def __init__(self, store: Store, region: Region) -> None:
        self._store, self._region, self._lock = store, region, threading.Lock()
        self._known: dict[str, Station] = {}

    def include(self, stations: Iterable[Station]) -> None:
        """Adds stations that `grid` has not listed yet, such as those of a folder being loaded."""
        with self._lock:
            self._known |= {station.station_id: _bare_station(station) for station in stations}

    def admit(self, feed: str, sites: list[Station], now: datetime) -> dict[str, Station]:
        """Returns, by the id of each admitted site, the station that gets its readings.

        Every reference monitor is admitted. Low-cost sensors are admitted while there is room,
        spread as widely as possible. A site that duplicates a known station maps to that station,
        and retired stations are left out.
        """
        with self._lock:
            closed, retired = set(), set()
            for each in find_stations(self._store, self._region.name):
                self._known[each.station_id] = _bare_station(each)
                if each.status == "retired":
                    retired.add(each.station_id)
                if each.status == "retired" or (each.time and now - each.time > CLOSED_AFTER):
                    closed.add(each.station_id)
            taken, newcomers = {}, []
            for site in sites:
                if station := self._duplicate_of(site, feed):
                    taken[site.station_id] = station
                elif site.kind == "reference":
                    taken[site.station_id] = self._known[site.station_id] = site
                else:
                    newcomers.append(site)
            active = [each for name, each in self._known.items() if name not in closed]
            own = sum(s.kind == "low-cost" and s.station_id.startswith(feed) for s in active)
            room = min(MAX_LOW_COST - own, MAX_TOTAL - len(self._known) + len(retired))
            for site in self._spread(newcomers, active, room):
                taken[site.station_id] = self._known[site.station_id] = site
            return {site: each for site, each in taken.items() if each.station_id not in retired}

    def _duplicate_of(self, site: Station, feed: str) -> Station | None:
        """Returns the known station that is the same instrument as a site, or None.

        That is one with the same id, or of the same kind within `SAME_SITE_KM`. An instrument that
        was listed twice would confirm its own readings, and narrow the intervals.
        """
        if site.station_id in self._known:
            return site
        # Low-cost sensors from the same feed are never duplicates, as they may stand side by side.
        others = [
            each
            for each in self._known.values()
            if (each.kind or "reference") == site.kind
            and (site.kind == "reference" or not each.station_id.startswith(feed))
        ]
        apart = np.linalg.norm(self._km(others) - self._km([site]), axis=1)
        return others[apart.argmin()] if (apart < SAME_SITE_KM).any() else None

    def _spread(self, sites: list[Station], present: list[Station], room: int) -> list[Station]:
        """Picks up to `room` sites by farthest-point sampling, away from `present` stations."""
        if len(sites) <= room:
            return sites
        km, apart, chosen = self._km(sites), np.full(len(sites), np.inf), []
        for position in self._km(present):
            apart = np.minimum(apart, np.linalg.norm(km - position, axis=1))
        for _ in range(room):
            chosen.append(sites[best := int(apart.argmax())])
            apart = np.minimum(apart, np.linalg.norm(km - km[best], axis=1))
            apart[best] = -1
        return chosen

    def _km(self, stations: list[Station]) -> Array:
        """Returns the stations' positions in km on the region's plane, with shape (stations, 2)."""
        return self._region.cells.km([s.lat for s in stations], [s.lon for s in stations])


def _bare_station(station: Station | StationStatus) -> Station:
    return Station(**station.model_dump(include={"station_id", "kind", "lat", "lon"}))
