"""Queries about the air: at a place, over time, and across the map."""

from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, HTTPException, Query, Response
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.region import MOST_CELLS, Region
from hazegrid.domain.scales import SCALES
from hazegrid.domain.sources import by_source
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import CellColumns
from hazegrid.pipeline.api.answers import (
    CellHistory,
    Deployment,
    GridEstimates,
    PointEstimate,
    RegionInfo,
    ScaleInfo,
    ScaleList,
)
from hazegrid.pipeline.api.costs import Queries, history_bytes, map_bytes
from hazegrid.pipeline.api.credits import Credit, credits_of
from hazegrid.pipeline.api.maps import Maps
from hazegrid.pipeline.api.queries import (
    FAULTS,
    AfterQuery,
    BoxQuery,
    Degrees,
    EndQuery,
    RegionQuery,
    ScaleQuery,
    StartQuery,
    TimeQuery,
    cursor,
    hours_named,
    key_of,
    whole_number,
)
from hazegrid.storage.history.series import overlap, stored_hours
from hazegrid.storage.regions import all_regions

USUAL_HOURS = 48
MOST_HOURS = 366 * 24


def map_routes(
    maps: Maps, queries: Queries, tiles: str, tiles_credit: Credit, read_only: bool
) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=FAULTS)

    @router.get("/regions")
    def get_regions() -> Deployment:
        """The regions, with their grids, scales and stored hours."""
        return Deployment(
            live=maps.clock is not None,
            read_only=read_only,
            tiles=tiles,
            tiles_credit=tiles_credit.text,
            tiles_credit_url=tiles_credit.url,
            regions=[
                RegionInfo.of(each, maps.history(each), credits_of(maps.store, each.name))
                for each in sorted(all_regions(maps.store), key=lambda each: bool(each.retired))
            ],
        )

    @router.get("/scales")
    def get_scales() -> ScaleList:
        """Every air-quality scale, with its levels and their health advice."""
        return ScaleList(scales=[*map(ScaleInfo.of, SCALES)])

    @router.get("/estimate")
    def get_estimate(
        lat: Degrees,
        lon: Degrees,
        time: TimeQuery = None,
        region: RegionQuery = None,
        scale: ScaleQuery = None,
    ) -> PointEstimate:
        """The air at one place."""
        found, cell = maps.locate(lat, lon, region)
        hour = maps.hour(found, time, np.array([cell]))
        if (index := hour.index_of(cell)) is None:
            raise HTTPException(404, "this cell was not estimated: the replay was given --at")
        return PointEstimate.of(found, maps.history(found), hour, index, scale)

    @router.get("/history", response_model=CellHistory)
    async def get_history(
        usage: RequestUsage,
        lat: Degrees,
        lon: Degrees,
        start: StartQuery = None,
        end: EndQuery = None,
        region: RegionQuery = None,
        scale: ScaleQuery = None,
        limit: Annotated[
            int, Query(ge=1, le=MOST_HOURS, description="The hours that a page spans.")
        ] = MOST_HOURS,
        after: AfterQuery = None,
    ) -> Response:
        """One cell's hours, oldest first; by default the last 48. It skips those with no map."""

        def locate() -> tuple[Region, int, range]:
            found, cell = maps.locate(lat, lon, region)
            hours = hours_named(found, start, end, maps.now(found), USUAL_HOURS)
            hours = overlap(hours, stored_hours(maps.history(found), found))
            if after:
                hours = range(max(hours.start, key_of(after, whole_number) + 1), hours.stop)
            return found, cell, hours

        def answer() -> Response:
            page = CellHistory.of(found, maps.history(found), cell, hours[:limit], scale)
            page.next = cursor(hours[limit - 1]) if len(hours) > limit else None
            return Response(page.model_dump_json(), media_type="application/json")

        found, cell, hours = await run_in_threadpool(locate)
        return await queries.run(usage, history_bytes(found, len(hours[:limit])), answer)

    @router.get("/grid", response_model=GridEstimates)
    async def get_grid(
        usage: RequestUsage,
        box: BoxQuery,
        time: TimeQuery = None,
        region: RegionQuery = None,
        limit: Annotated[int, Query(ge=1, le=MOST_CELLS, description="Cells.")] = MOST_CELLS,
        after: AfterQuery = None,
    ) -> Response:
        """One hour's map: all of it, or the cells that a box overlaps."""
        found = await run_in_threadpool(maps.region, region, box)
        # Later pages keep to the first one's hour, even if "now" has moved on.
        kept, passed = key_of(after, _hour_and_cell) if after else (time, -1)

        def answer() -> Response:
            hour = maps.hour(found, kept, box.touched(found.cells) if box else None)
            if after and not time:
                hour = maps.as_of_now(found, hour)
            first = (cells := hour.columns["cells"]).searchsorted(passed, "right")
            columns = {name: each[first : first + limit] for name, each in hour.columns.items()}
            page = GridEstimates(**dict(hour.edition), **columns, region=found.name)
            if len(cells) > first + limit:
                page.next = cursor(f"{hour.edition.time.isoformat()}/{page.cells[-1]}")
            return Response(_encode(page), media_type="application/json")

        return await queries.run(usage, map_bytes(found, box), answer)

    return router


def _hour_and_cell(key: str) -> tuple[str, int]:
    time, cell = key.split("/")
    return time, whole_number(cell)


def _encode(page: GridEstimates) -> bytes:
    """With no Python number for each cell; and a column at a time, so other threads may run."""
    fields = page.model_dump(mode="json", exclude={*CellColumns.model_fields})
    for name in CellColumns.model_fields:
        column = getattr(page, name)
        column = by_source(column) if name == "sources" else np.ascontiguousarray(column)
        fields[name] = orjson.Fragment(orjson.dumps(column, option=orjson.OPT_SERIALIZE_NUMPY))
    return orjson.dumps(fields)
