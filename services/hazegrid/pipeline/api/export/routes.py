"""The export routes. They limit an export's size, unlike the `hazegrid export` command."""

import os
import re
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from hazegrid.cityfiles.districts import read_districts
from hazegrid.domain.districts import whole_city
from hazegrid.domain.errors import UserError
from hazegrid.http.bodies import read_body
from hazegrid.http.budgets import IN_MEMORY_BYTES, ByteBudget
from hazegrid.http.connections import CHUNK_BYTES
from hazegrid.http.parsing import ParsingTurns
from hazegrid.http.queues import WorkQueue
from hazegrid.http.server import Fault
from hazegrid.http.usage import RequestUsage, Usage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.credits import credits_of
from hazegrid.pipeline.api.export.choices import SUFFIXES, Format, Per
from hazegrid.pipeline.api.export.plan import ExportPlan, require_districts
from hazegrid.pipeline.api.export.values import Source, hours_held, span_values
from hazegrid.pipeline.api.maps import MapReader

MB = 10**6
MAX_CELL_HOURS = 150_000_000  # read by one export; this is a year of 17,000 cells
MAX_BYTES = 250 * MB
MAX_SECONDS = 600  # to write one export
MAX_DISTRICT_BYTES = 5 * MB
MAX_BRACKETS = 400_000  # in posted districts; real GeoJSON within the size limit has fewer
MAX_WAITING = 32
MAX_BYTES_ARRIVING = 8 * MAX_DISTRICT_BYTES
MAX_BYTES_UNREAD = 2 * MAX_BYTES  # of finished files that wait on disk to be downloaded
ADVICE = "shorten the period, give a bbox, or use `hazegrid export`"
ROW_BYTES = dict.fromkeys(Format, 20) | {Format.CSV: 137, Format.GEOJSON: 560}
ESTIMATE_ROW_BYTES = ROW_BYTES | {Format.CSV: 200, Format.GEOJSON: 940}
FORECAST_ROW_BYTES = ROW_BYTES | {Format.CSV: 165, Format.GEOJSON: 570}
MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.PARQUET: "application/vnd.apache.parquet",
    Format.GEOJSON: "application/geo+json",
    Format.GEOTIFF: "image/tiff",
    Format.NETCDF: "application/x-netcdf",
}
ANSWERS = params.ERRORS | {
    200: {
        "description": "The exported file.",
        "content": {each: {} for each in MEDIA_TYPES.values()},
    }
}
DISTRICTS: dict[str, Any] = {
    "required": True,
    "description": "A GeoJSON FeatureCollection of named polygons, in WGS84.",
    "content": {"application/json": {"schema": {"type": "object"}}},
}

Planner = Callable[[], tuple[Source, ExportPlan]]
Above = Annotated[float | None, Query(description="Count the hours and days above this, in µg/m³.")]


def export_routes(maps: MapReader, max_at_once: int) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=ANSWERS, default_response_class=Response)
    queue = WorkQueue("exports", max_at_once, MAX_WAITING)
    arriving, unread = ByteBudget(MAX_BYTES_ARRIVING), ByteBudget(MAX_BYTES_UNREAD)
    parsing = ParsingTurns()

    async def posted(request: Request) -> bytes:
        too_large = f"the districts are over {MAX_DISTRICT_BYTES // MB} MB; simplify them"
        body = await read_body(request, MAX_DISTRICT_BYTES, too_large, arriving)
        if body.count(b"[") + body.count(b"{") > MAX_BRACKETS:
            detail = f"the districts have over {MAX_BRACKETS:,} arrays and objects; simplify them"
            raise HTTPException(413, detail)
        return body

    async def admitted(usage: RequestUsage) -> Usage:
        await usage.acquire_slot(queue)
        return usage

    async def planner(
        box: params.Bbox,
        region: params.RegionName = None,
        start: params.Start = None,
        end: params.End = None,
        format: Format = Format.CSV,
        per: Annotated[Per, Query(description="The time that each value covers.")] = Per.HOUR,
        above: Above = None,
        forecast: Annotated[bool, Query(description="The forecast, in place of the maps.")] = False,
        city: Annotated[bool, Query(description="The mean of all cells, as one row.")] = False,
        districts: Annotated[bool, Query(description="A mean for each city district.")] = False,
    ) -> Planner:
        """Returns a function that finds the data and builds the plan for a request's parameters.

        If this dependency returned the plan itself, FastAPI would keep the plan in memory until the
        download ended.
        """

        def plan() -> tuple[Source, ExportPlan]:
            found = maps.region(region, box)
            first, last = (each and params.restore_plus(each) for each in (start, end))
            credits = credits_of(maps.store, found.name)
            current = maps.forecast(found) if forecast else None
            source = current or maps.history(found)
            issued = current.issued.metadata if current else None
            hours = hours_held(source, found)
            cut, areas = (None, [whole_city(found, box)]) if city else (box, None)
            if districts and city:
                raise UserError("give districts or city, but not both")
            if districts:
                areas = require_districts(maps.districts(found), found)
            return source, ExportPlan(
                found, hours, format, per, first, last, cut, areas, above, credits, issued
            )

        return plan

    async def answer(planned: Planner, usage: Usage) -> Response:
        try:
            source, plan = await run_in_threadpool(planned)
        except UserError as error:
            raise HTTPException(422, str(error)) from None
        name, media_type = _file_name(plan), MEDIA_TYPES[plan.format]
        plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)  # curl reads only this form
        headers = {
            "Content-Disposition": f'attachment; filename="{plain}"; '
            f"filename*=UTF-8''{quote(name)}",
            "X-Content-Type-Options": "nosniff",
        }
        # The whole file is written first, so that a failure gives an error and not a truncated
        # file.
        file = usage.closing.enter_context(tempfile.NamedTemporaryFile(prefix="hazegrid-"))  # noqa: SIM115
        await run_in_threadpool(_write, source, plan, file, usage)
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= IN_MEMORY_BYTES:
            with file:
                return Response(file.read(), 200, headers, media_type)
        await usage.hold(unread, size)
        headers["Content-Length"] = str(size)
        return StreamingResponse(_pieces(file), 200, headers, media_type)

    @router.get("/export")
    async def export_cells(
        usage: Annotated[Usage, Depends(admitted)], planned: Annotated[Planner, Depends(planner)]
    ) -> Response:
        """Downloads grid cells' estimates or forecasts as a file. The default is every hour."""
        return await answer(planned, usage)

    @router.post(
        "/export",
        openapi_extra={"requestBody": DISTRICTS},
        responses={413: {"model": Fault, "description": "The districts are too large."}},
    )
    async def export_districts(
        geojson: Annotated[bytes, Depends(posted)],  # first, so uploads hold no queue slot
        usage: Annotated[Usage, Depends(admitted)],
        planned: Annotated[Planner, Depends(planner)],
        name_property: Annotated[str, Query(description="The property with the name.")] = "name",
    ) -> Response:
        """Downloads averages over the districts that you post as GeoJSON. Nothing is stored."""

        def with_districts() -> tuple[Source, ExportPlan]:
            source, plan = planned()
            if plan.districts:
                raise UserError("posted districts cannot be used with city=true or districts=true")
            with parsing.turn():
                districts = read_districts(geojson, plan.region.cells, name_property)
                return source, replace(plan, districts=districts)

        return await answer(with_districts, usage)

    return router


def _file_name(plan: ExportPlan) -> str:
    suffix = next(suffix for suffix, each in SUFFIXES.items() if each == plan.format)
    kind = f"-forecast-{plan.forecast.origin:%Y%m%dT%H%MZ}" if plan.forecast else ""
    first, last = map(plan.region.start_of, (plan.hours.start, plan.hours.stop))
    # The hash keeps apart the names of exports that differ in their area or threshold.
    areas = [(each.name, each.geometry) for each in plan.districts or ()]
    rest = zlib.crc32(repr((plan.box, areas, plan.above)).encode())
    tag = f"-{rest:08x}" * bool(plan.box or areas or plan.above is not None)
    return f"{plan.region.name}{kind}-{plan.per}-{first:%Y%m%dT%H}-{last:%Y%m%dT%H}{tag}{suffix}"


def _write(source: Source, plan: ExportPlan, file: IO[bytes], usage: Usage) -> None:
    from hazegrid.pipeline.api.export.writing import write

    deadline = time.monotonic() + MAX_SECONDS

    def check() -> None:
        usage.check_not_abandoned()
        if time.monotonic() > deadline:
            raise HTTPException(422, f"it took over {MAX_SECONDS // 60} minutes; {ADVICE}")

    _check_size(plan)
    write(plan, span_values(source, plan, check), file)


def _check_size(plan: ExportPlan) -> None:
    districts = plan.districts or []
    cells = sum(len(each.cells) for each in districts) or len(plan.cells)
    row_bytes = ESTIMATE_ROW_BYTES if plan.lists_estimates else ROW_BYTES
    row_bytes = FORECAST_ROW_BYTES if plan.forecast else row_bytes
    span_bytes = len(districts or plan.cells) * row_bytes[plan.format]
    with_geometry = plan.format == Format.GEOJSON
    span_bytes += sum(len(f"{d.name}{d.properties}") for d in districts)
    span_bytes += sum(len(d.geometry) for d in districts) * with_geometry
    if (read := cells * len(plan.hours)) > MAX_CELL_HOURS:
        problem = f"it would read {read:,} cell-hours, and the limit is {MAX_CELL_HOURS:,}"
    elif (size := span_bytes * len(plan.spans)) > MAX_BYTES:
        problem = f"it would be about {size // MB:,} MB, and the limit is {MAX_BYTES // MB} MB"
    else:
        return
    raise HTTPException(422, f"{problem}; {ADVICE}")


async def _pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    # Read in the event loop, or many downloads would use up the threads. The file has just been
    # written, so it is in the page cache.
    while piece := file.read(CHUNK_BYTES):
        yield piece
