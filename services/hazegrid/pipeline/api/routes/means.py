"""The routes that give a city's districts, and its means over a period or in each hour."""

from datetime import datetime
from typing import Annotated, Literal

import numpy as np
import orjson
import shapely
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District, whole_city
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.http.usage import RequestUsage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.averages import Averages
from hazegrid.pipeline.api.costs import QueryQueues, district_bytes
from hazegrid.pipeline.api.export.choices import Format, Per
from hazegrid.pipeline.api.export.plan import ExportPlan, NoMaps
from hazegrid.pipeline.api.export.values import MIN_COMPLETENESS
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.storage.history.series import stored_hours

MAX_HOURS = 366 * 24
MAX_CELL_HOURS = 200_000_000  # a year of 22,000 cells, or a month of the largest map
USUAL_MEANS_HOURS, USUAL_CURVE_HOURS = 24, 7 * 24
MEAN = f"In µg/m³. Null if under {MIN_COMPLETENESS:.0%} of the hours count."
COVERAGE = "The share of the hours that count: those not missing, provisional, stale or disputed."

DistrictName = Annotated[str | None, Query(description="The default is the whole city.")]


class DistrictProperties(BaseModel):
    name: str
    cells: int = Field(description="How many mapped cells it has.")
    cell_numbers: list[int]
    lat: float = Field(description="With `lon`, a point in the district that has estimates.")
    lon: float


class DistrictFeature(BaseModel):
    type: Literal["Feature"]
    properties: DistrictProperties
    geometry: dict[str, object] = Field(description="The outline, simplified for drawing.")


class DistrictCollection(BaseModel):
    """A city's districts, as GeoJSON."""

    type: Literal["FeatureCollection"]
    features: list[DistrictFeature]


class AreaMean(BaseModel):
    mean: float | None = Field(description=MEAN)
    coverage: float = Field(description=COVERAGE)


class DistrictMean(AreaMean):
    name: str


class PeriodMeans(BaseModel):
    """Mean PM2.5 over a period. Entry `i` of `mean` and of `coverage` belongs to `cells[i]`."""

    region: str
    start: datetime
    end: datetime = Field(description="The first hour that is not included.")
    hours: int = Field(description="The length of the period.")
    simulated: bool
    cells: list[int]
    mean: list[float | None] = Field(description=MEAN)
    coverage: list[float] = Field(description=COVERAGE)
    city: AreaMean
    districts: list[DistrictMean]


class Curve(BaseModel):
    """An area's mean PM2.5 in each hour that has a map. Entry `i` of each list is for `time[i]`."""

    region: str
    simulated: bool
    time: list[datetime]
    mean: list[float | None] = Field(description="In µg/m³. Null if too much of the area is stale.")
    provisional: list[bool] = Field(description="Whether the hour is still open.")
    disputed: list[bool] = Field(
        description="Whether so much of the area is disputed that `mean` includes those cells. An "
        "export has no mean for such an hour."
    )


def mean_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router, averages = APIRouter(prefix="/v1", responses=params.ERRORS), Averages()

    def plan_of(
        region: Region, start: str | None, end: str | None, usual: int, area: District | None = None
    ) -> ExportPlan:
        """Plans the export that would give the same values. Raises `NoMaps` if it has no hours."""
        hours = params.parse_period(region, start, end, maps.now(region), usual)
        if len(hours) > MAX_HOURS:
            raise HTTPException(422, f"the period may be at most {MAX_HOURS // 24} days long")
        if not (stored := stored_hours(maps.history(region), region)) or not hours:
            raise NoMaps(f"{region.name} has no map for that period yet")
        start = params.restore_plus(start or region.start_of(hours.start).isoformat())
        end = params.restore_plus(end or region.start_of(hours.stop).isoformat())
        areas = [area] if area else None
        try:
            plan = ExportPlan(region, stored, Format.CSV, Per.PERIOD, start, end, districts=areas)
        except NoMaps:
            raise
        except UserError as error:
            raise HTTPException(422, str(error)) from None
        if len(plan.hours) > (most := MAX_CELL_HOURS // len(plan.cells)):
            limit = f"a period may have at most {most // 24} days of maps"
            raise HTTPException(422, f"for {len(plan.cells):,} cells, {limit}")
        return plan

    @router.get("/districts", response_model=DistrictCollection)
    async def get_districts(usage: RequestUsage, region: params.RegionName = None) -> Response:
        """Returns the city's districts as GeoJSON. The list is empty if it has none."""
        found = await run_in_threadpool(maps.region, region)
        districts = await run_in_threadpool(maps.districts, found)

        def answer() -> Response:
            features = [_feature(found, each) for each in districts]
            body = orjson.dumps({"type": "FeatureCollection", "features": features})
            return Response(body, media_type="application/geo+json")

        return await queries.run(usage, district_bytes(districts), answer)

    @router.get("/means", response_model=PeriodMeans)
    async def get_means(
        usage: RequestUsage,
        region: params.RegionName = None,
        start: params.Start = None,
        end: params.End = None,
    ) -> Response:
        """Returns the mean PM2.5 over a period for each cell, each district and the whole city.

        The default period is the last 24 hours, and the longest is a year.
        """
        found = await run_in_threadpool(maps.region, region)
        try:
            plan = await run_in_threadpool(plan_of, found, start, end, USUAL_MEANS_HOURS)
        except NoMaps as error:
            raise HTTPException(404, str(error)) from None

        def answer() -> Response:
            districts = [each.within(found) for each in maps.districts(found)]
            areas, (period,) = [whole_city(found), *districts], plan.spans
            totals = averages.totals(maps.history(found), plan, areas, usage.check_not_abandoned)
            mean = np.where(totals.is_complete(len(period)), totals.mean, np.nan)
            body = _encode_means(plan, districts, mean, totals.completeness(len(period)))
            return Response(body, media_type="application/json")

        return await queries.run_average(usage, plan, answer)

    @router.get("/curve", response_model=Curve)
    async def get_curve(
        usage: RequestUsage,
        region: params.RegionName = None,
        start: params.Start = None,
        end: params.End = None,
        district: DistrictName = None,
    ) -> Response:
        """Returns the mean PM2.5 of the city or of a district in each hour, oldest first.

        The default period is the last week, and the longest is a year. Hours that have no map are
        left out.
        """

        def prepare() -> ExportPlan | None:
            area = area_named(maps, found, district)
            try:
                return plan_of(found, start, end, USUAL_CURVE_HOURS, area)
            except NoMaps:
                return None

        def answer() -> Response:
            check = usage.check_not_abandoned
            hours = averages.curve(maps.history(found), plan, check) if plan else []
            curve = Curve(
                region=found.name,
                simulated=found.simulated,
                time=[found.start_of(each.hour) for each in hours],
                mean=[each.mean for each in hours],
                provisional=[each.provisional for each in hours],
                disputed=[each.disputed for each in hours],
            )
            return Response(curve.model_dump_json(), media_type="application/json")

        found = await run_in_threadpool(maps.region, region)
        plan = await run_in_threadpool(prepare)
        return await queries.run_average(usage, plan, answer) if plan else answer()

    return router


def area_named(maps: MapReader, region: Region, district: str | None) -> District:
    """Returns the district of that name in any case of letters, or by default the whole city."""
    if not district:
        return whole_city(region)
    wanted = district.strip().casefold()
    if alike := [each for each in maps.districts(region) if each.name.casefold() == wanted]:
        return min(alike, key=lambda each: each.name != district)
    raise HTTPException(404, f"{region.name} has no such district; /v1/districts lists them")


def _feature(region: Region, district: District) -> dict[str, object]:
    point = shapely.point_on_surface(shapely.from_geojson(district.geometry))
    lat, lon, cells = round(point.y, 6), round(point.x, 6), region.cells
    if cells.at(lat, lon) not in district.cells:  # as where a district overhangs the boundary
        gaps = cells.centres_km(district.cells) - cells.km(lat, lon)
        nearest = district.cells[np.hypot(*gaps.T).argmin()]
        lat, lon = (round(each, 6) for each in cells.centre(nearest))
    properties = DistrictProperties(
        name=district.name,
        cells=len(district.cells),
        cell_numbers=district.cells.tolist(),
        lat=lat,
        lon=lon,
    )
    geometry = orjson.Fragment(district.geometry)
    return {"type": "Feature", "properties": dict(properties), "geometry": geometry}


def _encode_means(
    plan: ExportPlan, districts: list[District], mean: Array, coverage: Array
) -> bytes:
    """Encodes `PeriodMeans` from arrays that hold the cells, then the city, then the districts."""
    region, (period,), count = plan.region, plan.spans, len(plan.cells)
    city, *rest = (
        {"mean": value, "coverage": share}
        for value, share in zip(mean[count:], coverage[count:], strict=True)
    )
    fields = {
        "region": region.name,
        "start": region.start_of(period.start),
        "end": region.start_of(period.stop),
        "hours": len(period),
        "simulated": region.simulated,
        "cells": plan.cells,
        "mean": mean[:count],  # orjson writes NaN as null
        "coverage": coverage[:count],
        "city": city,
        "districts": [{"name": d.name} | each for d, each in zip(districts, rest, strict=True)],
    }
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z)
