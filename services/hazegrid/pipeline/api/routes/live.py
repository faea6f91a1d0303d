"""What is pushed to people: the stream, and the alerts that it carries."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.places import Place
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import Alert
from hazegrid.pipeline.api.costs import Queries, alert_bytes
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
    hours_named,
    page_of_files,
)
from hazegrid.pipeline.api.stream import Stream
from hazegrid.pipeline.api.stream.compression import gzipped
from hazegrid.storage.alerts import AlertLog

USUAL_HOURS = 7 * 24
RESUMES = "The `id` of the last event received, to resume from."


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


class AlertList(Paged):
    places: list[Place] = Field(description="Those that the operator watches.")
    standing: list[Alert] = Field(description="Raised, and not yet cleared, whatever the period.")
    alerts: list[Alert] = Field(description="The period's crossings, oldest first.")


def alert_routes(maps: Maps, queries: Queries) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=FAULTS)

    @router.get("/alerts")
    async def get_alerts(
        usage: RequestUsage,
        box: BoxQuery,
        start: StartQuery = None,
        end: EndQuery = None,
        region: RegionQuery = None,
        limit: LimitQuery = MOST_LISTED,
        after: AfterQuery = None,
    ) -> AlertList:
        """The alerts that stand, and a period's crossings; by default, the last week's."""
        found = await run_in_threadpool(maps.region, region, box)

        def inside(each: Alert | Place) -> bool:
            return not box or box.holds(each.lat, each.lon)

        def answer() -> AlertList:
            log = AlertLog(maps.store, found.name)
            hours = hours_named(found, start, end, maps.now(found), USUAL_HOURS)
            page, more = page_of_files(
                log.months(found.start_of(hours.start), found.start_of(hours.stop)),
                inside,
                lambda each: each.id,
                after,
                limit,
            )
            return AlertList(
                places=[*filter(inside, found.alerts)],
                standing=[] if found.retired else [*filter(inside, log.standing().alerts)],
                alerts=page,
                next=more,
            )

        return await queries.run(usage, alert_bytes(found), answer)

    return router


def stream_routes(maps: Maps, stream: Stream) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=FAULTS)

    @router.get("/stream", response_class=EventStream)
    async def get_stream(
        usage: RequestUsage,
        box: BoxQuery,
        region: RegionQuery = None,
        last_event_id: Annotated[str, Header(description=RESUMES)] = "",
        after: Annotated[str, Query(description=f"{RESUMES} The header comes first.")] = "",
        accept_encoding: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> Response:
        """Server-sent `alert` and `estimates` events: the current state, and then each change."""
        found = maps.require_live(await stream.in_thread(maps.region, region, box))
        events = stream.events(found, usage, box, last_event_id or after)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        if "gzip" in accept_encoding:
            return EventStream(gzipped(events), headers=headers | {"Content-Encoding": "gzip"})
        return EventStream(events, headers=headers)

    return router
