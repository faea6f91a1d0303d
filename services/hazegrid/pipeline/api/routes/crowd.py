"""The routes for events that people have reported, and for places where photos are wanted."""

import math
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import BIN_HOURS, EVENT_HOURS, HOUR, STALE_AFTER_HOURS, Region
from hazegrid.domain.sun import MIN_SUN_DEGREES, sun_degrees
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import Event
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.costs import QueryQueues, event_bytes, map_bytes
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import Paged, in_time_order, page_of_files
from hazegrid.pipeline.api.responses import OneCell
from hazegrid.pipeline.api.wanted import best_cells
from hazegrid.storage.events import find_events
from hazegrid.storage.history.hours import FLAGS
from hazegrid.storage.photos import find_photo_report

MAX_EVENT_DAYS, RECENT_HOURS = 31, 3

NearDegrees = Annotated[float | None, Query(ge=-180, le=180, description="Search near here.")]


class EventList(Paged):
    """One page of events, oldest first."""

    events: list[Event]


class WantedCell(BaseModel):
    """A cell in which a photo would improve the map."""

    cell: int
    lat: float = Field(description="The latitude of the cell's centre.")
    lon: float
    gain: float = Field(description="How much a photo here would help, where the best cell is 1.")


class Wanted(BaseModel):
    """The cells in which a photo would improve the map most, best first."""

    time: datetime = Field(description="The hour of the map that was used for the ranking.")
    daylight: bool = Field(description="Whether the sun is up. Photos taken at night are refused.")
    purpose: Literal["measure", "teach"] = Field(
        description="`teach` until the photo model has been validated: the cells are at stations, "
        "where photos train it. Then `measure`: the cells are where photos reduce uncertainty "
        "most."
    )
    cells: list[WantedCell]


def crowd_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/events")
    async def get_events(
        usage: RequestUsage,
        box: params.Bbox,
        time: params.Time = None,
        start: params.Start = None,
        end: params.End = None,
        region: params.RegionName = None,
        limit: params.Limit = params.MAX_LIMIT,
        after: params.After = None,
    ) -> EventList:
        """Lists events, such as smoke, that several people reported at one place and time.

        Give `time` for the events that span one hour, or `start` and `end` for those that overlap a
        period. The default is the last three hours.
        """
        found = await run_in_threadpool(maps.region, region, box)
        if time and (start or end):
            raise HTTPException(422, "give time, or start and end, but not both")
        now = params.parse_hour(found, time) if time else await run_in_threadpool(maps.now, found)
        usual = 1 if time else RECENT_HOURS
        hours = params.parse_period(found, start, end, now, usual)
        if len(hours) > MAX_EVENT_DAYS * 24:
            raise HTTPException(422, f"ask for at most {MAX_EVENT_DAYS} days of events at once")

        starts = range(hours.start - EVENT_HOURS + 1, hours.stop)
        first, stop = found.start_of(hours.start), found.start_of(hours.stop)

        def events_of(hour: int) -> Iterator[Event]:
            for event in find_events(maps.store, found, hour):
                if event.start < stop and event.end > first:
                    yield event

        def key(event: Event) -> str:
            return in_time_order(event.start, event.id)

        def answer() -> EventList:
            bins = sorted({found.time_bin(hour).start: hour for hour in starts}.items())
            files = {in_time_order(found.start_of(first), ""): events_of(h) for first, h in bins}
            page, more = page_of_files(files, params.inside(box), key, after, limit)
            return EventList(events=page, next=more)

        return await queries.run(usage, event_bytes(len(starts) // BIN_HOURS + 1), answer)

    @router.get("/wanted")
    async def get_wanted(
        usage: RequestUsage,
        region: params.RegionName = None,
        lat: NearDegrees = None,
        lon: NearDegrees = None,
        within_km: Annotated[float, Query(gt=0, le=1000)] = 5,
        limit: Annotated[int, Query(ge=1, le=50)] = 10,
    ) -> Wanted:
        """Lists the cells in which a photo would improve the map most, best first.

        Give `lat` and `lon` to search only within `within_km` of a position.
        """
        if lat is not None and lon is not None:
            found, own = await run_in_threadpool(maps.locate, lat, lon, region)
        elif lat is None and lon is None:
            found, own = await run_in_threadpool(maps.region, region), None
        else:
            raise HTTPException(422, "give both lat and lon, or neither")

        def answer() -> Wanted:
            allowed = np.ones(found.cells.count, bool)
            if lat is not None and lon is not None:
                km = found.cells.centres_km(np.arange(found.cells.count))
                allowed = np.hypot(*(km - found.cells.km(lat, lon)).T) <= within_km
                allowed[own] = True
            return wanted(found, allowed, limit)

        return await queries.run(usage, map_bytes(found), answer)

    def wanted(found: Region, allowed: Array, limit: int) -> Wanted:
        hour, error = maps.hour(found, None), _photo_error(maps, found)
        if error:
            ranked = list(islice(best_cells(hour, found.cells, error, allowed), limit))
        else:
            cells = filter(found.maps, (c for c in _station_cells(maps, found) if allowed[c]))
            ranked = [(cell, 1.0) for cell in islice(cells, limit)]
        now = maps.clock() if maps.clock else hour.metadata.time
        centre = found.cells.centre(ranked[0][0] if ranked else 0)
        return Wanted(
            time=hour.metadata.time,
            daylight=sun_degrees(now, *centre) >= MIN_SUN_DEGREES,
            purpose="measure" if error else "teach",
            cells=[_wanted(found, cell, gain / ranked[0][1]) for cell, gain in ranked if gain > 0],
        )

    return router


def _photo_error(maps: MapReader, region: Region) -> float | None:
    """Returns the lowest standard error of a photo taken away from stations, on the log scale.

    Returns None until the photo model has been validated for such photos.
    """
    report = find_photo_report(maps.store, region.name)
    factors = (each.error_factor for each in (report.repeated_view, report.first_view) if each)
    return min((math.log(factor) for factor in factors if factor), default=None)


def _station_cells(maps: MapReader, region: Region) -> list[int]:
    """Returns the cells that a reference station measured in any of the last few hours.

    The current hour alone would not do, as few of its readings have arrived.
    """
    history = maps.history(region)
    if not (latest := history.latest()):
        return []
    days = history.days(latest - STALE_AFTER_HOURS * HOUR, latest + HOUR, fields=FLAGS + 1)
    measured = (day.cells[day.column("measured").any(axis=0)] for day in days)
    return sorted({cell for cells in measured for cell in cells.tolist()})


def _wanted(region: Region, cell: int, gain: float) -> WantedCell:
    return WantedCell(**OneCell.where(region, cell), gain=round(gain, 3))
