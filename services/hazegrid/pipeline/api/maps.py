"""Finds the region and the stored map or forecast that a query asks for."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial

from fastapi import HTTPException

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.districts import District
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import Region, locate, slug
from hazegrid.i18n.translator import Catalogues, Translator
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.ageing import UNAGED, Ageing
from hazegrid.pipeline.api.documents import DocumentCache
from hazegrid.pipeline.api.stations import station_index
from hazegrid.runtime.clock import MAX_OFFSET_SECONDS
from hazegrid.runtime.holding import stopped_regions
from hazegrid.storage.catalogues import CATALOGUES, catalogues_key
from hazegrid.storage.damage import Damaged
from hazegrid.storage.districts import decode_districts, districts_key
from hazegrid.storage.forecasts import FORECAST, CurrentForecast, forecast_key
from hazegrid.storage.history import History, HourMap
from hazegrid.storage.regions import RegionListing, cached_regions, find_region, list_regions
from hazegrid.storage.store import Store


@dataclass(frozen=True)
class MapReader:
    """Looks up regions and maps in the store. A failed look-up raises an `HTTPException`."""

    store: Store
    clock: Callable[[], datetime] | None  # None in a replay, where "now" is the newest stored hour

    @cached_property
    def documents(self) -> DocumentCache:
        return DocumentCache(self.store)

    def region(self, name: str | None, box: Box | None = None) -> Region:
        """Returns the named region, or if no name is given, the only candidate region.

        The candidates are narrowed to those that overlap `box`, if any do, and then to those that
        are not retired, if there are any. Raises an `HTTPException` unless exactly one is left.
        """
        if name and (region := find_region(self.store, slug(name))):
            return region
        listing = self._overlapping(box)
        fitting = [each for each in listing.readable if box and _maps_part_of(each, box)]
        if not (fitting or name):
            fitting = (listing := self._with_live_ones_checked(listing)).readable
        fitting = [each for each in fitting if not each.retired] or fitting
        if not name and len(fitting) == 1:
            return fitting[0]
        listing.require_none_damaged()
        names = ", ".join(region.name for region in listing.readable) or "there are none yet"
        raise HTTPException(404 if name or not listing.readable else 422, f"name a region: {names}")

    def region_or_first(self, name: str | None) -> Region | None:
        """Returns the named region, or else the one that the pages show by default, if any."""
        with suppress(Damaged):  # the pages do not list such a region
            if name and (region := find_region(self.store, slug(name))):
                return region
        regions = cached_regions(self.store, lambda each: False).readable
        return min(regions, key=lambda each: bool(each.retired), default=None)

    def catalogues(self, region: Region) -> Catalogues:
        """Returns a city's own message catalogues, by language."""
        key = catalogues_key(region.name)
        return self.documents.find(key, CATALOGUES.unseal, lambda each: len(str(each))) or {}

    def translator(self, region: Region | None, language: str | None) -> Translator:
        """Returns a translator into `language`. Without one, texts stay as they are written."""
        return Translator.chosen([language], self.catalogues(region) if region and language else {})

    def districts(self, region: Region) -> list[District]:
        def size_of(districts: list[District]) -> int:
            return sum(len(each.geometry) + each.cells.nbytes for each in districts)

        return self.documents.find(districts_key(region.name), decode_districts, size_of) or []

    def _overlapping(self, box: Box | None) -> RegionListing:
        """Lists all regions. Only those that overlap `box` are sure to be up to date."""
        return cached_regions(self.store, lambda each: bool(box and all(box.extent(each.cells))))

    def _with_live_ones_checked(self, listing: RegionListing) -> RegionListing:
        """Reads as many regions again as it takes to be sure whether exactly one is live."""
        two = [each.name for each in listing.readable if not each.retired][:2]
        if len(two) == 2:
            listing = cached_regions(self.store, lambda each: each.name in two)
            if sum(each.name in two and not each.retired for each in listing.readable) == 2:
                return listing
        return list_regions(self.store)

    def locate(self, lat: float, lon: float, name: str | None) -> tuple[Region, int]:
        """Returns the region and the cell that contain a position. The region may be retired."""
        if name:
            listing = RegionListing([self.region(name)], [])
        else:
            listing = cached_regions(self.store, lambda each: each.cells.at(lat, lon) is not None)
        try:
            return locate(listing.readable, lat, lon, or_retired=True)
        except Refused as refused:
            listing.require_none_damaged()
            raise HTTPException(404, refused.reason) from None

    def history(self, region: Region) -> History:
        return History(self.store, region.name, clamp_to_now=partial(self.clamp_to_now, region))

    def clamp_to_now(self, region: Region, time: datetime) -> datetime:
        """Returns `time`, capped at the present plus a small tolerance. A replay has no cap.

        A map is dated in the future when a wrong clock issued it. But this process's own clock may
        be the one that is behind, so the time of the newest reading also counts as the present.
        """
        tolerance = timedelta(seconds=MAX_OFFSET_SECONDS)  # another service's clock may be ahead
        if not self.clock or time <= (now := self.clock() + tolerance):
            return time
        newest = station_index(self.documents, region.name).newest_reading
        return min(time, max(now, newest or now))

    def require_live(self, region: Region) -> Region:
        if region.retired:
            raise HTTPException(410, region.retired_reason)
        return region

    def now(self, region: Region) -> int:
        """Returns the current hour's number.

        For a replay or a retired region, that is the newest hour with a map, or 0 if there is none.
        """
        time = self.clock() if self.clock and not region.retired else self.history(region).latest()
        return region.hour_of(time) if time else 0

    def hour(self, region: Region, when: str | None, cells: Array | None = None) -> HourMap:
        """Returns the map for the ISO 8601 time `when`, or the current map if `when` is empty."""
        history = self.history(region)
        if when:
            time = region.start_of(params.parse_hour(region, when))
            if found := history.read(time, cells):
                return found
            raise HTTPException(404, f"{region.name} has no map for {time:%FT%H:%MZ}")
        self.require_live(region)
        if not (latest := history.latest()) or not (found := history.read(latest, cells)):
            raise HTTPException(404, f"{region.name} has no map yet: no reading has arrived")
        return self.as_of_now(region, found)

    def forecast(self, region: Region) -> CurrentForecast:
        """Returns the region's latest forecast, unless it has none that is still to come."""
        key, now = forecast_key(self.require_live(region).name), self.clock and self.clock()
        issued = self.documents.find(key, FORECAST.unseal, lambda each: each.size)
        if not issued:
            raise HTTPException(404, f"{region.name} has no forecast yet")
        if self.clamp_to_now(region, origin := issued.metadata.origin) < origin:
            raise HTTPException(404, f"the forecast of {region.name} was issued by a wrong clock")
        is_stopped = bool(now) and region.name in stopped_regions(self.store)
        if not len((current := CurrentForecast(region, issued, now, is_stopped)).leads):
            raise HTTPException(404, f"the last forecast of {region.name} has run out")
        return current

    def ageing(self, region: Region, time: datetime) -> Ageing:
        """Returns how the map of `time` must be aged to stand for the present."""
        if not self.clock:
            return UNAGED
        behind = max(region.hour_of(self.clock()) - region.hour_of(time), 0)
        return Ageing(behind, region.name in stopped_regions(self.store))

    def as_of_now(self, region: Region, hour: HourMap) -> HourMap:
        """Ages a stored map to the present, by updating `evidence_age_hours` and `stale` in place.

        If the pipeline has stopped, this keeps its last map from looking current. In a replay, the
        map is left unchanged.
        """
        self.ageing(region, hour.metadata.time).apply(hour.columns, region)
        return hour


def _maps_part_of(region: Region, box: Box) -> bool:
    # The first test is quick, and rules out nearly every region.
    return all(box.extent(region.cells)) and len(box.mapped(region)) > 0
