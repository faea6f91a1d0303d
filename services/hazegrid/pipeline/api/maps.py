"""Finds stored maps, or raises the HTTP error that says why there is none."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import Region, locate
from hazegrid.pipeline.api.queries import hour_named
from hazegrid.runtime.holding import stopped_regions
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.regions import all_regions, find_region, require_none_damaged
from hazegrid.storage.status import find_stations
from hazegrid.storage.store import Store

CLOCK_SLACK = timedelta(minutes=15)  # by which another service's clock may be ahead

logger = logging.getLogger(__name__)


async def unreadable(_: Request, error: Exception) -> Response:
    logger.error("%s", error)
    return JSONResponse({"detail": "the stored map is damaged, or from a newer release"}, 503)


@dataclass(frozen=True)
class Maps:
    store: Store
    clock: Callable[[], datetime] | None  # None where "now" is simply the newest hour

    def region(self, name: str | None, box: Box | None = None) -> Region:
        """With no name: the only one, or the only one that the box overlaps; live ones first."""
        if name and (region := find_region(self.store, name.lower())):
            return region
        regions = all_regions(self.store)
        fitting = [each for each in regions if box and len(box.mapped(each))] or regions
        fitting = [each for each in fitting if not each.retired] or fitting
        if not name and len(fitting) == 1:
            return fitting[0]
        require_none_damaged(self.store)
        names = ", ".join(region.name for region in regions) or "there are none yet"
        raise HTTPException(404 if name or not regions else 422, f"name a region: {names}")

    def locate(self, lat: float, lon: float, name: str | None) -> tuple[Region, int]:
        try:
            regions = [self.region(name)] if name else all_regions(self.store)
            return locate(regions, lat, lon, or_retired=True)
        except Refused as refused:
            require_none_damaged(self.store)
            raise HTTPException(404, refused.reason) from None

    def history(self, region: Region) -> History:
        return History(self.store, region.name, not_future=partial(self.not_future, region))

    def not_future(self, region: Region, time: datetime) -> datetime:
        """A map's time; or the present, if a wrong clock issued that map too early.

        It may be this machine's clock that is behind, so the newest reading counts as present too.
        """
        if not self.clock or time <= (now := self.clock() + CLOCK_SLACK):
            return time
        heard = (each.time for each in find_stations(self.store, region.name) if each.time)
        return min(time, max([now, *heard]))

    def require_live(self, region: Region) -> Region:
        if region.retired:
            raise HTTPException(410, region.why_retired)
        return region

    def now(self, region: Region) -> int:
        """The current hour, or a retired region's last; 0 in a replay that has no map yet."""
        time = self.clock() if self.clock and not region.retired else self.history(region).latest()
        return region.hour_of(time) if time else 0

    def hour(self, region: Region, written: str | None, cells: Array | None = None) -> HourMap:
        history = self.history(region)
        if written:
            time = region.start_of(hour_named(region, written))
            if found := history.read(time, cells):
                return found
            raise HTTPException(404, f"{region.name} has no map for {time:%FT%H:%MZ}")
        self.require_live(region)
        if not (latest := history.latest()) or not (found := history.read(latest, cells)):
            raise HTTPException(404, f"{region.name} has no map yet: no reading has arrived")
        return self.as_of_now(region, found)

    def as_of_now(self, region: Region, hour: HourMap) -> HourMap:
        """If the services have stopped, their last map must not pass for a current one."""
        if self.clock:
            behind = max(region.hour_of(self.clock()) - region.hour_of(hour.edition.time), 0)
            age = (hour.columns["evidence_age_hours"] + behind).round(1)
            # A stopped region may be holding readings that would change it.
            stale = (age > region.stale_after_hours) | (region.name in stopped_regions(self.store))
            hour.columns.update(evidence_age_hours=age, stale=stale)
        return hour
