"""The route that sums up the air of a city or a district in one hour."""

from datetime import datetime
from typing import Self

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.districts import District
from hazegrid.domain.region import Region
from hazegrid.http.usage import RequestUsage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.averages import area_mean
from hazegrid.pipeline.api.cache import SharedResults
from hazegrid.pipeline.api.costs import QueryQueues, layer_bytes
from hazegrid.pipeline.api.export.plan import ESTIMATES
from hazegrid.pipeline.api.export.values import MIN_COMPLETENESS, DistrictMeans, HourValues
from hazegrid.pipeline.api.hours import FoundHour, find_hour
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.routes.means import DistrictName, area_named
from hazegrid.storage.history import HourMap

MAX_CACHED_BYTES = 2_000_000


class AreaAir(BaseModel):
    """The PM2.5 of a city or a district in one hour, in µg/m³. If `stale`, the values are null."""

    region: str
    district: str | None
    time: datetime
    provisional: bool
    simulated: bool
    stale: bool = Field(description="Too much of the area is stale for it to have a mean.")
    mean: float | None = Field(None, description="The area's mean, as in `/v1/curve`.")
    typical: float | None = Field(None, description="The median of the same cells' `pm25`.")
    high: float | None = Field(None, description="The mean of the same cells' `high`.")
    highest: float | None = Field(None, description="The highest `pm25` among those cells.")
    evidence_age_hours: float | None = Field(
        None, description=f"The readings are no older in {MIN_COMPLETENESS:.0%} of the area."
    )
    disputed: bool = Field(False, description="As in `/v1/curve`: `mean` needed disputed cells.")
    dispute: int = Field(0, description="If `disputed`, the code of the commonest cause.")
    disputed_cells: int = Field(description="How many of the area's cells are disputed.")

    @classmethod
    def of(cls, region: Region, area: District, is_district: bool, hour: HourMap) -> Self:
        # A cell that the map lacks has its `estimated` flag off.
        at, columns = area.cells.searchsorted(hour.columns["cells"]), {}
        for name, stored in hour.columns.items():
            columns[name] = np.zeros(len(area.cells), stored.dtype)
            columns[name][at] = stored

        def values(with_disputed: bool) -> HourValues:
            return HourValues.of(lambda n: columns[ESTIMATES.get(n, n)], True, with_disputed)

        mean, disputed = area_mean(DistrictMeans(area.cells, [area]), values)
        air = cls(
            **hour.metadata.model_dump(include={"time", "provisional"}),
            region=region.name,
            district=area.name if is_district else None,
            simulated=region.simulated,
            stale=mean is None,
            mean=mean,
            disputed=disputed,
            disputed_cells=int(columns["disputed"].sum()),
        )
        if mean is not None:
            known = values(disputed).known
            ages = np.where(columns["estimated"], columns["evidence_age_hours"], np.inf)
            air.evidence_age_hours = np.quantile(ages, MIN_COMPLETENESS, method="inverted_cdf")
            air.high = round(float(columns["high"][known].mean()), 1)
            air.typical = float(np.quantile(columns["pm25"][known], 0.5, method="higher"))
            air.highest = float(columns["pm25"][known].max())
        if disputed:
            air.dispute = int(np.bincount(columns["dispute"][columns["disputed"]]).argmax())
        return air


def area_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)
    results = SharedResults[AreaAir](queries, MAX_CACHED_BYTES, size_of=lambda air: 0)

    @router.get("/area")
    async def get_area(
        usage: RequestUsage,
        region: params.RegionName = None,
        district: DistrictName = None,
        time: params.Time = None,
    ) -> AreaAir:
        """Returns the mean PM2.5 of the city or of a district, now or in a past hour."""

        def find() -> tuple[Region, District, FoundHour, int]:
            area = area_named(maps, found := maps.region(region), district)
            hour = find_hour(maps, found, time, area.cells, ("mean", "high", "dispute"))
            return found, area, hour, hash(area.cells.tobytes())

        def compute() -> AreaAir:
            return AreaAir.of(found, area, bool(district), hour.read())

        found, area, hour, cells = await run_in_threadpool(find)
        key = hour.key, district and area.name, cells
        return await results.get(usage, key, layer_bytes(found), compute)

    return router
