"""Exports over HTTP, up to a size."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from hazegrid.api.export.choices import SUFFIXES, Format, Per
from hazegrid.api.export.districts import read_districts
from hazegrid.api.export.plan import Plan
from hazegrid.api.export.values import sheets
from hazegrid.api.history.series import stored_hours
from hazegrid.api.maps import Maps
from hazegrid.api.queries import FAULTS, BoxQuery, EndQuery, RegionQuery, StartQuery, as_meant
from hazegrid.domain.faults import UserError
from hazegrid.runtime.web import Fault

MOST_CELL_HOURS = 150_000_000  # read for one export; a year of 17,000 cells
MOST_BYTES = 250_000_000
MOST_DISTRICT_BYTES = 5_000_000
ROW_BYTES = {Format.CSV: 137, Format.PARQUET: 20, Format.GEOJSON: 560, Format.GEOTIFF: 20}
MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.PARQUET: "application/vnd.apache.parquet",
    Format.GEOJSON: "application/geo+json",
    Format.GEOTIFF: "image/tiff",
}
ANSWERS = FAULTS | {
    200: {"description": "The file.", "content": {each: {} for each in MEDIA_TYPES.values()}}
}
DISTRICTS: dict[str, Any] = {
    "required": True,
    "description": "A GeoJSON FeatureCollection of named polygons, in WGS84.",
    "content": {"application/json": {"schema": {"type": "object"}}},
}


def export_routes(maps: Maps) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=ANSWERS, default_response_class=Response)

    def planned(
        box: BoxQuery,
        region: RegionQuery = None,
        start: StartQuery = None,
        end: EndQuery = None,
        format: Format = Format.CSV,
        per: Annotated[Per, Query(description="What each value covers.")] = Per.HOUR,
        above: Annotated[
            float | None, Query(description="Count the hours and days above this, in µg/m³.")
        ] = None,
    ) -> Plan:
        found = maps.region(region, box)
        start, end = (each and as_meant(each) for each in (start, end))
        with _as_bad_query():
            stored = stored_hours(maps.history(found), found)
            return Plan(found, stored, format, per, start, end, box, above=above)

    def answer(plan: Plan) -> Response:
        from hazegrid.api.export.writing import write  # late: most servers never load pyarrow

        _check_size(plan)
        # Made whole on disk first, so that a fault gives an error and never a shortened file.
        with ExitStack() as stack:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="hazegrid-"))
            write(plan, sheets(maps.history(plan.region), plan), file)
            suffix = next(suffix for suffix, each in SUFFIXES.items() if each == plan.format)
            name = quote(f"{plan.region.name}-{plan.per}{suffix}")
            headers = {
                "Content-Length": str(file.seek(0, os.SEEK_END)),
                "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
                "X-Content-Type-Options": "nosniff",
            }
            stack.pop_all()
        return StreamingResponse(_pieces(file), 200, headers, MEDIA_TYPES[plan.format])

    @router.get("/export")
    def export_cells(plan: Annotated[Plan, Depends(planned)]) -> Response:
        """A file of cells; by default, of all that is stored."""
        return answer(plan)

    @router.post(
        "/export",
        openapi_extra={"requestBody": DISTRICTS},
        responses={413: {"model": Fault, "description": "The districts are too large."}},
    )
    def export_districts(
        geojson: Annotated[bytes, Depends(_body)],
        plan: Annotated[Plan, Depends(planned)],
        name_property: Annotated[str, Query(description="What names a district.")] = "name",
    ) -> Response:
        """A file of the posted districts. It stores nothing."""
        with _as_bad_query():
            districts = read_districts(geojson, plan.region.cells, name_property)
            plan = replace(plan, districts=districts)
        return answer(plan)

    return router


@contextmanager
def _as_bad_query() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise HTTPException(422, str(error)) from None


async def _body(request: Request) -> bytes:
    body = b""
    with suppress(ClientDisconnect):
        async for piece in request.stream():
            if len(body := body + piece) > MOST_DISTRICT_BYTES:
                most = MOST_DISTRICT_BYTES // 10**6
                raise HTTPException(413, f"the districts are over {most} MB; simplify them")
    return body


def _check_size(plan: Plan) -> None:
    districts = plan.districts or []
    cells = sum(len(each.cells) for each in districts) or len(plan.cells)
    sheet = len(districts or plan.cells) * ROW_BYTES[plan.format]
    sheet += sum(len(d.name) + len(d.geometry) * (plan.format == Format.GEOJSON) for d in districts)
    if (read := cells * len(plan.hours)) > MOST_CELL_HOURS:
        fault = f"it would read {read:,} cell-hours, and the limit is {MOST_CELL_HOURS:,}"
    elif (size := sheet * len(plan.spans)) > MOST_BYTES:
        fault = f"it would be about {size // 10**6:,} MB, and the limit is {MOST_BYTES // 10**6} MB"
    else:
        return
    raise HTTPException(422, f"{fault}; shorten the period, give a bbox, or use `hazegrid export`")


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(256 * 1024):
            yield piece
