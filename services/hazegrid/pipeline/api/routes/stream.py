"""The route for the live stream of maps and alerts."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse

from hazegrid.http.usage import RequestUsage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.stream import Stream
from hazegrid.pipeline.api.stream.compression import gzipped
from hazegrid.pipeline.api.stream.stream import COMMENT, EVENT

RESUMES = "To resume, give the `id` of the last event that you received."
BEATS = f"Also send a `heartbeat` event after {EVENT.seconds} s without any other."


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


def stream_routes(maps: MapReader, stream: Stream) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/stream", response_class=EventStream)
    async def get_stream(
        usage: RequestUsage,
        box: params.Bbox,
        region: params.RegionName = None,
        last_event_id: Annotated[str, Header(description=RESUMES)] = "",
        after: Annotated[str, Query(description=f"{RESUMES} `Last-Event-ID` overrides it.")] = "",
        heartbeat: Annotated[bool, Query(description=BEATS)] = False,
        accept_encoding: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> Response:
        """Streams `alert` and `estimates` events, as server-sent events.

        A new stream begins with the standing alerts and the current map, and then sends changes.
        """
        found = maps.require_live(await stream.in_thread(maps.region, region, box))
        events = stream.events(
            found, usage, box, last_event_id or after, EVENT if heartbeat else COMMENT
        )
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        if "gzip" in accept_encoding:
            return EventStream(gzipped(events), headers=headers | {"Content-Encoding": "gzip"})
        return EventStream(events, headers=headers)

    return router
