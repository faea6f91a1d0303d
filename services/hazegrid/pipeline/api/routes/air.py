"""The routes that give estimates: for one place, for one place over time, and for the whole map."""

from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, HTTPException, Query, Response
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import MAX_CELLS, Region
from hazegrid.domain.scales import SCALES
from hazegrid.domain.sources import by_source
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import CellColumns
from hazegrid.pipeline.api import params, responses
from hazegrid.pipeline.api.costs import QueryQueues, history_bytes, map_bytes
from hazegrid.pipeline.api.credits import Credit
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import cursor, decode_cursor, whole_number
from hazegrid.pipeline.api.routes.region_list import RegionList
from hazegrid.storage.history.series import overlap, stored_hours

USUAL_HOURS = 48
MAX_HOURS = 366 * 24
PIECE_CELLS = 20_000  # encoded by one call to orjson

HourLimit = Annotated[int, Query(ge=1, le=MAX_HOURS, description="The most hours on a page.")]
CellLimit = Annotated[int, Query(ge=1, le=MAX_CELLS, description="The most cells on a page.")]


def map_routes(
    maps: MapReader, queries: QueryQueues, tiles: str, tiles_credit: Credit, read_only: bool
) -> APIRouter:
    router, regions = APIRouter(prefix="/v1", responses=params.ERRORS), RegionList(maps)

    @router.get("/regions")
    def get_regions() -> responses.Deployment:
        """Lists the regions, each with its grid, its scale and the hours for which it has maps."""
        return responses.Deployment(
            live=maps.clock is not None,
            read_only=read_only,
            tiles=tiles,
            tiles_credit=tiles_credit.text,
            tiles_credit_url=tiles_credit.url,
            regions=regions.get(),
        )

    @router.get("/scales")
    def get_scales(
        region: params.RegionName = None, language: params.Language = None
    ) -> responses.ScaleList:
        """Lists the national air-quality scales and any of the region's own, with their advice.

        If the region is unknown or not given, the first region is used, as on the pages.
        """
        found = maps.region_or_first(region)
        scales = SCALES | ({found.scale: found.scale_details()} if found else {})
        words = maps.translator(found, language)
        return responses.ScaleList(
            scales=[responses.ScaleInfo.of(name, each, words) for name, each in scales.items()]
        )

    @router.get("/estimate")
    def get_estimate(
        lat: params.Degrees,
        lon: params.Degrees,
        time: params.Time = None,
        region: params.RegionName = None,
        scale: params.Scale = None,
        language: params.Language = None,
    ) -> responses.PointEstimate:
        """Returns the PM2.5 estimate and health advice for one place, now or in a past hour."""
        found, cell = maps.locate(lat, lon, region)
        params.check_scale(found, scale)
        hour = maps.hour(found, time, np.array([cell]))
        if (index := hour.index_of(cell)) is None:
            raise HTTPException(404, "this cell was not estimated: the replay was given --at")
        words = maps.translator(found, language)
        return responses.PointEstimate.of(found, maps.history(found), hour, index, scale, words)

    @router.get("/history", response_model=responses.CellHistory)
    async def get_history(
        usage: RequestUsage,
        lat: params.Degrees,
        lon: params.Degrees,
        start: params.Start = None,
        end: params.End = None,
        region: params.RegionName = None,
        scale: params.Scale = None,
        limit: HourLimit = MAX_HOURS,
        after: params.After = None,
    ) -> Response:
        """Returns the hourly estimates for one place, oldest first.

        The default period is the last 48 hours. Hours that have no map are left out.
        """

        def locate() -> tuple[Region, int, range]:
            found, cell = maps.locate(lat, lon, region)
            params.check_scale(found, scale)
            hours = params.parse_period(found, start, end, maps.now(found), USUAL_HOURS)
            hours = overlap(hours, stored_hours(maps.history(found), found))
            if after:
                hours = range(max(hours.start, decode_cursor(after, whole_number) + 1), hours.stop)
            return found, cell, hours

        def answer() -> Response:
            page = responses.CellHistory.of(found, maps.history(found), cell, hours[:limit], scale)
            page.next = cursor(hours[limit - 1]) if len(hours) > limit else None
            return Response(page.model_dump_json(), media_type="application/json")

        found, cell, hours = await run_in_threadpool(locate)
        return await queries.run(usage, history_bytes(found, len(hours[:limit])), answer)

    @router.get("/grid", response_model=responses.GridEstimates)
    async def get_grid(
        usage: RequestUsage,
        box: params.Bbox,
        time: params.Time = None,
        region: params.RegionName = None,
        limit: CellLimit = MAX_CELLS,
        after: params.After = None,
    ) -> Response:
        """Returns one hour's estimates for the whole map, or for the cells that `bbox` overlaps."""
        found = await run_in_threadpool(maps.region, region, box)
        # Later pages stay on the first page's hour, even if a new hour has begun.
        kept, passed = decode_cursor(after, _hour_and_cell) if after else (time, -1)

        def answer() -> Response:
            hour = maps.hour(found, kept, box.overlapped(found.cells) if box else None)
            if after and not time:
                hour = maps.as_of_now(found, hour)
            first = (cells := hour.columns["cells"]).searchsorted(passed, "right")
            columns = {name: each[first : first + limit] for name, each in hour.columns.items()}
            page = responses.GridEstimates(**dict(hour.metadata), **columns, region=found.name)
            if len(cells) > first + limit:
                page.next = cursor(f"{hour.metadata.time.isoformat()}/{page.cells[-1]}")
            return Response(_encode(page), media_type="application/json")

        return await queries.run(usage, map_bytes(found, box), answer)

    return router


def _hour_and_cell(key: str) -> tuple[str, int]:
    time, cell = key.split("/")
    return time, whole_number(cell)


def _encode(page: responses.GridEstimates) -> bytes:
    """Encodes a map as JSON directly from its arrays, without a Python number for each cell."""
    fields = page.model_dump(mode="json", exclude={*CellColumns.model_fields})
    for name in CellColumns.model_fields:
        column = getattr(page, name)
        if name == "sources":
            fields[name] = {source: _json_array(each) for source, each in by_source(column).items()}
        else:
            fields[name] = _json_array(column)
    return orjson.dumps(fields)


def _json_array(column: Array) -> orjson.Fragment:
    """Encodes an array in pieces, because orjson holds the GIL until each call ends."""
    pieces = np.split(np.ascontiguousarray(column), range(PIECE_CELLS, len(column), PIECE_CELLS))
    items = (orjson.dumps(each, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for each in pieces)
    return orjson.Fragment(b"[%b]" % b",".join(items))
