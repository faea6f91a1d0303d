"""The routes that show how far to trust the map: station health, held-out error and the fuser."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from hazegrid.domain.feeds import FeedStatus
from hazegrid.domain.region import Region
from hazegrid.domain.series import WEEK, SeriesHour
from hazegrid.domain.sources import FuserReport
from hazegrid.domain.status import StationStatus, TrackRecord
from hazegrid.messages.photos import PhotoModelReport
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import Paged, page_of
from hazegrid.storage.feeds import find_feeds
from hazegrid.storage.photos import find_photo_report
from hazegrid.storage.status import (
    find_fuser_report,
    find_series_days,
    find_stations,
    find_track_record,
)

ORDERS: dict[str, Callable[[StationStatus], str]] = {
    "id": lambda station: station.station_id,
    "rank": lambda station: f"{station.rank:05}/{station.station_id}",
}
Order = Annotated[Literal["id", "rank"], Query(description="`rank` puts urgent visits first.")]


class StationList(Paged):
    """One page of stations."""

    stations: list[StationStatus]


class StationSeries(BaseModel):
    """One station's readings over the last week."""

    station_id: str
    hours: list[SeriesHour] = Field(description="The hours with a reading, oldest first.")


class Trust(BaseModel):
    """The evidence on how accurate a region's map is, as the trust page shows it."""

    region: str
    simulated: bool
    record: TrackRecord
    stations: int
    flagged_stations: int
    fuser: FuserReport | None = Field(description="Null until the region has its first map.")
    photos: PhotoModelReport
    feeds: list[FeedStatus] = Field(description="The live feeds that the region polls.")


def trust_routes(maps: MapReader) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/stations")
    def get_stations(
        box: params.Bbox,
        region: params.RegionName = None,
        limit: params.Limit = params.MAX_LIMIT,
        after: params.After = None,
        order: Order = "id",
    ) -> StationList:
        """Lists the stations, each with its latest reading and its recent health."""
        stations = filter(params.inside(box), _stations(maps, maps.region(region, box)))
        page, more = page_of(stations, ORDERS[order], after, limit)
        return StationList(stations=page, next=more)

    @router.get("/stations/series")
    def get_station_series(
        station: Annotated[str, Query(max_length=128, description="The station's `station_id`.")],
        region: params.RegionName = None,
    ) -> StationSeries:
        """Returns a station's last week of readings, both as measured and as corrected."""
        found = maps.region(region)
        if all(each.station_id != station for each in find_stations(maps.store, found.name)):
            raise HTTPException(404, f"{found.name} has no such station")
        days, before = find_series_days(maps.store, found.name), maps.now(found) - WEEK
        hours = (hour for day in days for hour in day.hours_of(station, found))
        recent = [hour for hour in hours if found.hour_of(hour.time) > before]
        return StationSeries(station_id=station, hours=recent[-WEEK:])

    @router.get("/trust")
    def get_trust(region: params.RegionName = None) -> Trust:
        """Returns the map's error at held-out stations, compared with that of ordinary kriging.

        The response also gives the state of the model, the fuser, the photo model and the feeds.
        """
        found = maps.region(region)
        stations = [each for each in _stations(maps, found) if each.status != "retired"]
        return Trust(
            region=found.name,
            simulated=found.simulated,
            record=find_track_record(maps.store, found.name),
            stations=len(stations),
            flagged_stations=sum(each.flag is not None for each in stations),
            fuser=find_fuser_report(maps.store, found.name),
            photos=find_photo_report(maps.store, found.name),
            feeds=find_feeds(maps.store, found.name),
        )

    @router.get("/fuser")
    def get_fuser(region: params.RegionName = None) -> FuserReport:
        """Shows which sources of evidence the map uses, with their weights and recent changes."""
        if not (report := find_fuser_report(maps.store, name := maps.region(region).name)):
            raise HTTPException(404, f"{name} has no map yet: no reading has arrived")
        return report

    return router


def _stations(maps: MapReader, region: Region) -> list[StationStatus]:
    stations = find_stations(maps.store, region.name)
    if maps.clock:
        # If the pipeline has stopped, its last list of stations must not look current.
        now = maps.now(region)
        for station in (each for each in stations if each.status != "retired"):
            if not station.time or now - region.hour_of(station.time) > region.stale_after_hours:
                station.flag = "silent"
    return stations
