"""The route that gives the forecast: every hour for one place, or every cell for one hour."""

from datetime import datetime
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.boxes import Box
from hazegrid.domain.region import MAX_CELLS
from hazegrid.domain.scales import ScaleName, scale_named
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import (
    ForecastCells,
    ForecastColumns,
    ForecastMetadata,
    encode_with_arrays,
)
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.best_hours import BestHours, best_hours
from hazegrid.pipeline.api.costs import QueryQueues, map_bytes
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import Paged, cursor, decode_cursor, whole_number
from hazegrid.pipeline.api.responses import OneCell
from hazegrid.storage.forecasts import CurrentForecast

OptionalDegrees = Annotated[
    float | None, Query(ge=-180, le=180, description="WGS84 degrees. Leave both out for a grid.")
]
Hour = Annotated[
    str | None, Query(description=f"For a grid: the hour. The default is the next. {params.ISO}")
]
Above = Annotated[
    float | None, Query(ge=0, le=5000, description="For a place: a threshold, in µg/m³.")
]
CellLimit = Annotated[int, Query(ge=1, le=MAX_CELLS, description="The most cells on a page.")]


class Exceedance(BaseModel):
    """The probability that a place's air will be over a threshold."""

    above: float
    by_hour: list[float]
    next_day: float = Field(description="In any of the 24 hours that follow the origin.")


class PointForecast(ForecastColumns, ForecastMetadata, OneCell):
    """One cell's forecast, from the current hour on. Entry `i` of each list is for `time[i]`."""

    time: list[datetime]
    evidence_age_hours: float
    stale: bool
    disputed: bool
    overtaken: bool = Field(
        description="The current hour's map is above the forecast's interval. Go by the map."
    )
    best_hours: list[BestHours] = Field(description="Today's and tomorrow's. Empty if stale.")
    chance: Exceedance | None = Field(description="Null unless you give `above`.")


class GridForecast(Paged, ForecastColumns, ForecastCells, ForecastMetadata):
    """One hour's forecast for many cells. Entry `i` of each list belongs to the cell `cells[i]`."""

    region: str
    time: datetime
    first_time: datetime = Field(description="The first hour that the forecast covers.")
    last_time: datetime


def forecast_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/forecast", response_model=PointForecast | GridForecast)
    async def get_forecast(
        usage: RequestUsage,
        box: params.Bbox,
        lat: OptionalDegrees = None,
        lon: OptionalDegrees = None,
        above: Above = None,
        time: Hour = None,
        region: params.RegionName = None,
        scale: params.Scale = None,
        limit: CellLimit = MAX_CELLS,
        after: params.After = None,
    ) -> Response:
        """Returns the next 48 hours for one place or, with no place, one hour for the whole map."""
        if (lat is None) != (lon is None):
            raise HTTPException(422, "give both lat and lon, or neither")
        if lat is not None and lon is not None:
            if time or box:
                raise HTTPException(422, "time and bbox are for a grid; a place gets every hour")
            found, cell = await run_in_threadpool(maps.locate, lat, lon, region)
            params.check_scale(found, scale)
            return await run_in_threadpool(
                lambda: _json(_point(maps, maps.forecast(found), cell, scale, above))
            )
        if above is not None:
            raise HTTPException(422, "above is for a place; give lat and lon")
        found = await run_in_threadpool(maps.region, region, box)
        params.check_scale(found, scale)
        # Later pages stay on the first page's hour, even if a new hour has begun.
        hour, passed = decode_cursor(after, _hour_and_cell) if after else (None, -1)
        hour = hour or (params.parse_hour(found, time) if time else None)

        def answer() -> Response:
            return _json(_grid(maps.forecast(found), hour, box, scale, passed, limit))

        return await queries.run(usage, map_bytes(found, box), answer)

    return router


def _point(
    maps: MapReader,
    forecast: CurrentForecast,
    cell: int,
    scale: ScaleName | None,
    above: float | None,
) -> PointForecast:
    if (index := forecast.issued.index_of(cell)) is None:
        raise HTTPException(404, "this cell has no forecast: the replay was given --at")
    forecast = forecast.only(np.array([index]))
    region, issued, leads = forecast.region, forecast.issued, forecast.leads
    scale, times = scale or region.scale, issued.times(leads)
    values = {name: each[:, 0] for name, each in issued.outcomes(leads, scale).expanded().items()}
    evidence = {name: each.item() for name, each in forecast.evidence.items()}
    # Smoke reaches the map a few minutes before the forecast is revised.
    now = maps.history(region).read(times[0], issued.cells)
    overtaken = bool(now and (now.columns["pm25"] > values["high"][0]).any())
    best = best_hours(region, times, values, scale_named(scale), overtaken)
    chance = None
    if above is not None:
        chance = Exceedance(
            above=above,
            by_hour=issued.forecasts.hourly(leads).chance_above(above)[:, 0].round(2).tolist(),
            next_day=round(issued.forecasts.chance_of_peak_above(above).item(), 2),
        )
    return PointForecast(
        **dict(issued.metadata)
        | OneCell.where(region, cell)
        | values
        | evidence
        | {"scale": scale},
        time=times,
        overtaken=overtaken,
        best_hours=[] if evidence["stale"] else [*best],
        chance=chance,
    )


def _grid(
    forecast: CurrentForecast,
    hour: int | None,
    box: Box | None,
    scale: ScaleName | None,
    passed: int,
    limit: int,
) -> GridForecast:
    """Returns up to `limit` of the cells after the cell `passed`, for one hour."""
    region, issued, leads = forecast.region, forecast.issued, forecast.leads
    origin, times = region.hour_of(issued.metadata.origin), issued.times(leads)
    lead = int(leads[:2][-1]) if hour is None else hour - origin
    if lead not in leads:
        period = f"from {times[0]:%FT%H:%MZ} to {times[-1]:%FT%H:%MZ}"
        raise HTTPException(404, f"the forecast of {region.name} covers the hours {period}")
    wanted = issued.cells > passed
    if box:
        wanted &= np.isin(issued.cells, box.overlapped(region.cells))
    page = forecast.only((rows := np.flatnonzero(wanted))[:limit])
    values = page.issued.outcomes(np.array([lead]), scale or region.scale).expanded()
    return GridForecast(
        **dict(issued.metadata) | page.evidence | {"scale": scale or region.scale},
        **{name: each[0] for name, each in values.items()},
        region=region.name,
        cells=page.issued.cells,
        time=region.start_of(origin + lead),
        first_time=times[0],
        last_time=times[-1],
        next=cursor(f"{origin + lead}/{page.issued.cells[-1]}") if len(rows) > limit else None,
    )


def _hour_and_cell(key: str) -> tuple[int, int]:
    hour, cell = map(whole_number, key.split("/"))
    return hour, cell


def _json(answer: BaseModel) -> Response:
    return Response(encode_with_arrays(answer), media_type="application/json")
