"""Queries, the stream and the map page."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse, StreamingResponse

from hazegrid.api.answers import Deployment, GridEstimates, PointEstimate, RegionInfo
from hazegrid.api.history import History, HourMap
from hazegrid.api.stream import Stream
from hazegrid.domain.faults import Refused
from hazegrid.domain.messages import STALE_AFTER_HOURS
from hazegrid.domain.region import Region, locate
from hazegrid.domain.sources import FuserReport
from hazegrid.runtime.networks import find_fuser_report
from hazegrid.runtime.regions import all_regions, find_region
from hazegrid.runtime.store import Store

WEB = Path(__file__).with_name("web")
PAGE_FILES = {path.name: path for path in WEB.rglob("*.*")}
PAGE_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src * data:"}

Degrees = Annotated[float, Query(ge=-180, le=180, description="WGS84 degrees")]
RegionQuery = Annotated[str | None, Query(description="Needed only to choose among several.")]
TimeQuery = Annotated[
    str | None,
    Query(description="ISO 8601; with no offset, in the region's zone. By default, now."),
]


@dataclass(frozen=True)
class Maps:
    """Finds stored maps, or raises the HTTP error that says why there is none."""

    store: Store
    clock: Callable[[], datetime] | None  # None where "now" is simply the newest hour

    def region(self, name: str | None) -> Region:
        if name and (region := find_region(self.store, name.lower())):
            return region
        regions = all_regions(self.store)
        if not name and len(regions) == 1:
            return regions[0]
        names = ", ".join(region.name for region in regions) or "there are none yet"
        raise HTTPException(404 if name or not regions else 422, f"name a region: {names}")

    def locate(self, lat: float, lon: float, name: str | None) -> tuple[Region, int]:
        try:
            return locate([self.region(name)] if name else all_regions(self.store), lat, lon)
        except Refused as refused:
            raise HTTPException(404, refused.reason) from None

    def hour(self, region: Region, written: str | None) -> HourMap:
        history = History(self.store, region.name)
        if written:
            time = hour_start(region, written)
            if found := history.read(time):
                return found
            raise HTTPException(404, f"{region.name} has no map for {time:%FT%H:%MZ}")
        if not (latest := history.latest()) or not (found := history.read(latest)):
            raise HTTPException(404, f"{region.name} has no map yet: no reading has arrived")
        if self.clock:
            # If the services have stopped, their last map must not pass for a current one.
            behind = max(region.hour_of(self.clock()) - region.hour_of(latest), 0)
            age = (found.columns["evidence_age_hours"] + behind).round(1)
            found.columns.update(evidence_age_hours=age, stale=age > STALE_AFTER_HOURS)
        return found


def hour_start(region: Region, written: str) -> datetime:
    if "T" in written:
        written = written.replace(" ", "+")  # an offset's plus sign, left unescaped in the URL
    try:
        time = datetime.fromisoformat(written)
    except ValueError:
        raise HTTPException(422, "write time in ISO 8601, such as 2025-03-01T08:00Z") from None
    if not 1970 < time.year < 2200:
        raise HTTPException(422, "time: the year is out of range")
    try:
        return region.start_of(region.hour_of(region.instant(time)))
    except (ValueError, OverflowError) as error:
        raise HTTPException(422, f"time: {error}") from None


def api_routes(maps: Maps, stream: Stream, tiles: str, tiles_credit: str) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/regions")
    def get_regions() -> Deployment:
        """The regions, with their grids and scales."""
        regions = [
            RegionInfo.of(region, History(maps.store, region.name).latest())
            for region in all_regions(maps.store)
        ]
        live = maps.clock is not None
        return Deployment(live=live, tiles=tiles, tiles_credit=tiles_credit, regions=regions)

    @router.get("/v1/estimate")
    def get_estimate(
        lat: Degrees, lon: Degrees, time: TimeQuery = None, region: RegionQuery = None
    ) -> PointEstimate:
        """The air at one place."""
        found, cell = maps.locate(lat, lon, region)
        hour = maps.hour(found, time)
        if (index := hour.index_of(cell)) is None:
            raise HTTPException(404, "this cell was not estimated: the replay was given --at")
        return PointEstimate.of(found, hour, index)

    @router.get("/v1/grid", response_model=GridEstimates)
    def get_grid(time: TimeQuery = None, region: RegionQuery = None) -> Response:
        """A region's whole map for one hour."""
        found = maps.region(region)
        hour = maps.hour(found, time)
        answer = GridEstimates(**dict(hour.edition), **hour.columns, region=found.name)
        return Response(answer.model_dump_json(), media_type="application/json")

    @router.get("/v1/fuser")
    def get_fuser(region: RegionQuery = None) -> FuserReport:
        """The fuser's current network, its blanket, and when sources entered or left."""
        if not (report := find_fuser_report(maps.store, name := maps.region(region).name)):
            raise HTTPException(404, f"{name} has no map yet: no reading has arrived")
        return report

    @router.get("/v1/stream", response_class=StreamingResponse)
    def get_stream(region: RegionQuery = None) -> Response:
        """Server-sent events named `estimates`: each tile's newest, then every new one."""
        if stream.full:
            raise HTTPException(503, "too many open streams", {"Retry-After": "30"})
        return StreamingResponse(
            stream.events(maps.region(region).name),
            media_type="text/event-stream",
            headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
        )

    @router.get("/", include_in_schema=False)
    def get_page() -> Response:
        return FileResponse(PAGE_FILES["index.html"], headers=PAGE_POLICY)

    @router.get("/page/{name}", include_in_schema=False)
    def get_page_file(name: str) -> Response:
        if name not in PAGE_FILES:
            raise HTTPException(404)
        return FileResponse(PAGE_FILES[name], headers={"Cache-Control": "no-cache"})

    return router
