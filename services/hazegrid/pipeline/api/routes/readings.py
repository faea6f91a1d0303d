"""The route that gives every station's reading in one hour."""

import math
from datetime import datetime

import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.feeds import PURPLEAIR_PREFIX
from hazegrid.domain.region import Region
from hazegrid.domain.status import FLAGS, Flag
from hazegrid.http.usage import RequestUsage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.costs import QueryQueues, reading_bytes
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.readings import hour_readings
from hazegrid.pipeline.api.stations import station_index


class StationReadings(BaseModel):
    """One hour's readings. Entry `i` of each list belongs to the station `station_id[i]`."""

    region: str
    time: datetime = Field(description="The start of the hour, in UTC.")
    simulated: bool
    station_id: list[str] = Field(description="The stations that have a reading, in order.")
    pm25: list[float] = Field(description="The hour's mean as measured, in µg/m³.")
    corrected: list[float | None] = Field(description="As the map used it; null if it did not.")
    flag: list[Flag | None] = Field(description="Why the reading was left out, if it was.")
    withheld: int = Field(description="How many more there are, which may not be served on.")


def reading_routes(maps: MapReader, queries: QueryQueues, purpleair_consent: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/readings", response_model=StationReadings)
    async def get_readings(
        usage: RequestUsage, region: params.RegionName = None, time: params.Time = None
    ) -> Response:
        """Returns every station's reading in one hour, as measured and as used."""

        def find() -> tuple[Region, datetime, int]:
            found = maps.region(region)
            # A stream's client knows of an hour before its map is stored, so none is required.
            if time:
                start = found.start_of(params.parse_hour(found, time))
            else:
                start = maps.hour(found, None, cells=np.zeros(0, int)).metadata.time
            return found, start, len(station_index(maps.documents, found.name).rows)

        def answer() -> Response:
            ids, hour = hour_readings(maps.documents, found.name, found.hour_of(start))
            numbers, *columns = (each.tolist() for each in hour)
            rows = sorted(zip(map(ids.__getitem__, numbers), *columns, strict=True))
            if not purpleair_consent:
                rows = [row for row in rows if not row[0].startswith(PURPLEAIR_PREFIX)]
            readings = StationReadings(
                region=found.name,
                time=start,
                simulated=found.simulated,
                station_id=[station for station, *_ in rows],
                pm25=[round(pm25, 1) for _, pm25, _, _ in rows],
                corrected=[None if math.isnan(used) else round(used, 1) for *_, used, _ in rows],
                flag=[FLAGS[flag - 1] if flag else None for *_, flag in rows],
                withheld=len(numbers) - len(rows),
            )
            return Response(readings.model_dump_json(), media_type="application/json")

        found, start, stations = await run_in_threadpool(find)
        return await queries.run(usage, reading_bytes(stations), answer)

    return router
