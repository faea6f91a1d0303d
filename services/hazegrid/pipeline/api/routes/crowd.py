"""The crowd's events, and where it is wanted."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.region import BIN_HOURS, HOUR, STALE_AFTER_HOURS, Region
from hazegrid.domain.sun import LOWEST_SUN_DEGREES, sun_degrees
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import Event
from hazegrid.pipeline.api.costs import Queries, event_bytes, map_bytes
from hazegrid.pipeline.api.maps import Maps
from hazegrid.pipeline.api.queries import (
    FAULTS,
    MOST_LISTED,
    AfterQuery,
    BoxQuery,
    EndQuery,
    LimitQuery,
    Paged,
    RegionQuery,
    StartQuery,
    TimeQuery,
    hour_named,
    hours_named,
    in_time_order,
    page_of_files,
)
from hazegrid.pipeline.api.wanted import best_cells
from hazegrid.storage.events import find_events
from hazegrid.storage.history.hours import FLAGS
from hazegrid.storage.photos import find_photo_report

MOST_EVENT_DAYS = 31

Degrees = Annotated[float | None, Query(ge=-180, le=180, description="Look only near here.")]


class EventList(Paged):
    events: list[Event]


class WantedCell(BaseModel):
    cell: int
    lat: float = Field(description="Of the cell's centre.")
    lon: float
    gain: float = Field(description="Beside that of the first, which is 1.")


class Wanted(BaseModel):
    time: datetime = Field(description="The hour whose map this follows from.")
    daylight: bool = Field(description="At night no photo is of use.")
    purpose: Literal["measure", "teach"] = Field(
        description="Until photos have earned a say, they are wanted beside stations, to teach."
    )
    cells: list[WantedCell]


class Circle(NamedTuple):
    lat: float
    lon: float
    km: float
    cell: int  # that holds its centre


def crowd_routes(maps: Maps, queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=FAULTS)

    @router.get("/events")
    async def get_events(
        usage: RequestUsage,
        box: BoxQuery,
        time: TimeQuery = None,
        start: StartQuery = None,
        end: EndQuery = None,
        region: RegionQuery = None,
        limit: LimitQuery = MOST_LISTED,
        after: AfterQuery = None,
    ) -> EventList:
        """Those of one time bin, or of a period; by default, of this bin and the one before."""
        found = await run_in_threadpool(maps.region, region, box)
        if time and (start or end):
            raise HTTPException(422, "give time, or start and end, but not both")
        now = hour_named(found, time) if time else await run_in_threadpool(maps.now, found)
        usual = 1 if time else now - found.time_bin(now).start + 2
        hours = hours_named(found, start, end, now, usual)
        if len(hours) > MOST_EVENT_DAYS * 24:
            raise HTTPException(422, f"ask for at most {MOST_EVENT_DAYS} days of events at once")

        def events_of(hour: int) -> Iterator[Event]:
            yield from find_events(maps.store, found, hour)

        def answer() -> tuple[list[Event], str | None]:
            bins = sorted({found.time_bin(hour).start: hour for hour in hours}.items())
            files = {in_time_order(found.start_of(first), ""): events_of(h) for first, h in bins}
            return page_of_files(
                files,
                lambda each: not box or box.holds(each.lat, each.lon),
                lambda each: in_time_order(each.start, each.id),
                after,
                limit,
            )

        page, more = await queries.run(usage, event_bytes(len(hours) // BIN_HOURS + 1), answer)
        return EventList(events=page, next=more)

    @router.get("/wanted")
    async def get_wanted(
        usage: RequestUsage,
        region: RegionQuery = None,
        lat: Degrees = None,
        lon: Degrees = None,
        within_km: Annotated[float, Query(gt=0, le=1000)] = 5,
        limit: Annotated[int, Query(ge=1, le=50)] = 10,
    ) -> Wanted:
        """The cells where a photo would cut uncertainty most, best first."""
        if lat is not None and lon is not None:
            found, own = await run_in_threadpool(maps.locate, lat, lon, region)
            near = Circle(lat, lon, within_km, own)
        elif lat is None and lon is None:
            found, near = await run_in_threadpool(maps.region, region), None
        else:
            raise HTTPException(422, "give both lat and lon, or neither")
        memory = map_bytes(found)
        return await queries.run(usage, memory, partial(wanted, found, near, limit))

    def wanted(found: Region, near: Circle | None, limit: int) -> Wanted:
        allowed = np.ones(found.cells.count, bool)
        if near:
            km = found.cells.centres_km(np.arange(found.cells.count))
            allowed = np.hypot(*(km - found.cells.km(near.lat, near.lon)).T) <= near.km
            allowed[near.cell] = True
        hour, error = maps.hour(found, None), _photo_error(maps, found)
        if error:
            ranked = list(islice(best_cells(hour, found.cells, error, allowed), limit))
        else:
            cells = filter(found.maps, (c for c in _station_cells(maps, found) if allowed[c]))
            ranked = [(cell, 1.0) for cell in islice(cells, limit)]
        now = maps.clock() if maps.clock else hour.edition.time
        centre = found.cells.centre(ranked[0][0] if ranked else 0)
        return Wanted(
            time=hour.edition.time,
            daylight=sun_degrees(now, *centre) >= LOWEST_SUN_DEGREES,
            purpose="measure" if error else "teach",
            cells=[_wanted(found, cell, gain / ranked[0][1]) for cell, gain in ranked if gain > 0],
        )

    return router


def _photo_error(maps: Maps, region: Region) -> float | None:
    """Of a photo away from stations, on the log scale."""
    report = find_photo_report(maps.store, region.name)
    factors = (each.error_factor for each in (report.repeated_view, report.first_view) if each)
    return min((math.log(factor) for factor in factors if factor), default=None)


def _station_cells(maps: Maps, region: Region) -> list[int]:
    """Those measured in any of the last hours: the open one has few readings yet."""
    history = maps.history(region)
    latest = history.latest()
    if not latest:
        return []
    days = history.days(latest - STALE_AFTER_HOURS * HOUR, latest + HOUR, fields=FLAGS + 1)
    measured = (day.cells[day.column("measured").any(axis=0)] for day in days)
    return sorted({cell for cells in measured for cell in cells.tolist()})


def _wanted(region: Region, cell: int, gain: float) -> WantedCell:
    lat, lon = region.cells.centre(cell)
    return WantedCell(cell=cell, lat=round(lat, 6), lon=round(lon, 6), gain=round(gain, 3))
