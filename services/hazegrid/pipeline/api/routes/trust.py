"""The routes that show how far to trust the map: station health, held-out error and the fuser."""

from collections import Counter
from datetime import datetime
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from hazegrid.domain.cameras import CameraRecord
from hazegrid.domain.feeds import PURPLEAIR_PREFIX, FeedStatus
from hazegrid.domain.forecasts import ForecastRecord
from hazegrid.domain.region import Region
from hazegrid.domain.series import WEEK, SeriesHour
from hazegrid.domain.sources import FuserReport
from hazegrid.domain.status import TrackRecord
from hazegrid.http.server import Fault
from hazegrid.messages.photos import PhotoModelReport
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import Paged, decode_cursor, page_of
from hazegrid.pipeline.api.record_context import WeekContext, week_context
from hazegrid.pipeline.api.stations import (
    SORT_KEYS,
    ListedStation,
    Order,
    series_days,
    station_index,
)
from hazegrid.storage.cameras import find_cameras
from hazegrid.storage.feeds import find_feeds
from hazegrid.storage.forecasts import find_forecast_record
from hazegrid.storage.photos import find_photo_report
from hazegrid.storage.status import find_fuser_report, find_track_record

WITHHELD = {"model": Fault, "description": "The source's terms do not allow serving these."}


class StationList(Paged):
    """One page of stations."""

    stations: list[ListedStation]


class StationSeries(BaseModel):
    """One station's readings over the last week."""

    station_id: str
    hours: list[SeriesHour] = Field(description="The hours with a reading, oldest first.")


class Trust(BaseModel):
    """The evidence on how accurate a region's map is, as the trust page shows it."""

    region: str
    simulated: bool
    record: TrackRecord
    week_context: WeekContext | None = Field(description="Null until the map has been tested.")
    forecasts: ForecastRecord
    stations: int = Field(description="Those not retired. The next five counts add up to this.")
    stations_in_use: int = Field(description="Those with a recent reading that is not in doubt.")
    disputed_stations: int = Field(description="Those whose reading may be a fault, or real.")
    flagged_stations: int = Field(description="Those that screening leaves out as faulty.")
    silent_stations: int = Field(description="Those with no recent reading.")
    muted_stations: int = Field(description="Those that report, but that an operator has muted.")
    fuser: FuserReport | None = Field(description="Null until the region has its first map.")
    photos: PhotoModelReport
    cameras: list[CameraRecord]
    feeds: list[FeedStatus] = Field(description="The live feeds that the region polls.")


def trust_routes(maps: MapReader, purpleair_consent: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    def is_withheld(station_id: str) -> bool:
        return station_id.startswith(PURPLEAIR_PREFIX) and not purpleair_consent

    @router.get("/stations")
    def get_stations(
        box: params.Bbox,
        region: params.RegionName = None,
        limit: params.Limit = params.MAX_LIMIT,
        after: params.After = None,
        order: Annotated[Order, Query(description="`rank` puts urgent visits first.")] = "id",
    ) -> StationList:
        """Lists the stations, each with its latest reading and its recent health."""
        found, passed = maps.region(region, box), decode_cursor(after, str) if after else ""
        rest = station_index(maps.documents, found.name).after(order, passed)
        rows = islice(filter(params.inside(box), rest), limit + 1)
        page, more = page_of(rows, SORT_KEYS[order], after, limit)
        now, current_from = maps.now(found), _current_from(maps, found)
        stations = [row.status(found, now, current_from) for row in page]
        for station in stations:
            station.pm25 = None if is_withheld(station.station_id) else station.pm25
        return StationList(stations=stations, next=more)

    @router.get("/stations/series", responses={403: WITHHELD})
    def get_station_series(
        station: Annotated[str, Query(max_length=128, description="The station's `station_id`.")],
        region: params.RegionName = None,
    ) -> StationSeries:
        """Returns a station's last week of readings, both as measured and as corrected."""
        found = maps.region(region)
        if station not in station_index(maps.documents, found.name):
            raise HTTPException(404, f"{found.name} has no such station")
        if is_withheld(station):
            raise HTTPException(403, "PurpleAir's terms do not allow its readings to be served on")
        days, before = series_days(maps.documents, found.name), maps.now(found) - WEEK
        hours = (hour for day in days for hour in day.hours_of(station, found))
        recent = [hour for hour in hours if found.hour_of(hour.time) > before]
        recent.sort(key=lambda hour: hour.time)
        return StationSeries(station_id=station, hours=recent[-WEEK:])

    @router.get("/trust")
    def get_trust(region: params.RegionName = None) -> Trust:
        """Returns the map's error at held-out stations, compared with that of ordinary kriging.

        The response also gives the forecasts' track record, and the state of the model, the fuser,
        the photo model, the cameras and the feeds.
        """
        found = maps.region(region)
        index, current_from = station_index(maps.documents, found.name), _current_from(maps, found)
        counts = Counter(row.condition(current_from) for row in index.rows)
        record, series = (
            find_track_record(maps.store, found.name),
            series_days(maps.documents, found.name),
        )
        return Trust(
            region=found.name,
            simulated=found.simulated,
            record=record,
            week_context=week_context(found, record, series, index.references),
            forecasts=find_forecast_record(maps.store, found.name),
            stations=counts.total() - counts["retired"],
            stations_in_use=counts["in-use"],
            disputed_stations=counts["disputed"],
            flagged_stations=counts["flagged"],
            silent_stations=counts["silent"],
            muted_stations=counts["muted"],
            fuser=find_fuser_report(maps.store, found.name),
            photos=find_photo_report(maps.store, found.name),
            cameras=find_cameras(maps.store, found.name),
            feeds=find_feeds(maps.store, found.name),
        )

    @router.get("/fuser")
    def get_fuser(region: params.RegionName = None) -> FuserReport:
        """Shows which sources of evidence the map uses, with their weights and recent changes."""
        if not (report := find_fuser_report(maps.store, name := maps.region(region).name)):
            raise HTTPException(404, f"{name} has no map yet: no reading has arrived")
        return report

    return router


def _current_from(maps: MapReader, region: Region) -> datetime | None:
    """Returns the time before which a reading is stale, or None in a replay.

    If the pipeline has stopped, its last list of stations must not look current.
    """
    return region.start_of(maps.now(region) - region.stale_after_hours) if maps.clock else None
