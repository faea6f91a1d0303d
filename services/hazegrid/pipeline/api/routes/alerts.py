"""The route that lists alerts."""

from contextlib import suppress
from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from hazegrid.domain.places import WatchedPlace
from hazegrid.domain.watches import watches_of
from hazegrid.formats.envelope import Unreadable
from hazegrid.http.usage import RequestUsage
from hazegrid.messages.public import Alert, AlertKind
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.alerts.chances import LatestChance, latest_chances
from hazegrid.pipeline.api.costs import QueryQueues, alert_bytes
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.paging import Paged, page_of_files
from hazegrid.storage.alerts import AlertLog

USUAL_HOURS = 7 * 24

Subject = Literal["air", "stations"]
KINDS: dict[Subject, list[AlertKind]] = {"air": ["map", "forecast"], "stations": ["station"]}
About = Annotated[Subject, Query(description="`stations` lists the alerts on failing stations.")]


class AlertList(Paged):
    """A region's watched places, its standing alerts, and one page of its alert history."""

    places: list[WatchedPlace] = Field(description="The places and districts whose air is watched.")
    standing: list[Alert] = Field(description="Alerts that have not cleared, from any period.")
    latest_chances: dict[str, LatestChance] = Field(
        description="By the id of a standing alert on the forecast, what the latest forecast says."
    )
    alerts: list[Alert] = Field(description="Alerts raised or cleared in the period, oldest first.")


def alert_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)

    @router.get("/alerts")
    async def get_alerts(
        usage: RequestUsage,
        box: params.Bbox,
        start: params.Start = None,
        end: params.End = None,
        region: params.RegionName = None,
        limit: params.Limit = params.MAX_LIMIT,
        after: params.After = None,
        about: About = "air",
    ) -> AlertList:
        """Lists the alerts that are in force, and those that were raised or cleared in a period.

        The default period is the last seven days.
        """
        found = await run_in_threadpool(maps.region, region, box)
        inside = params.inside(box)

        def answer() -> AlertList:
            logs = [AlertLog(maps.store, found.name, kind) for kind in KINDS[about]]
            hours = params.parse_period(found, start, end, maps.now(found), USUAL_HOURS)
            period = found.start_of(hours.start), found.start_of(hours.stop)
            both = [log.months(*period) for log in logs]
            months = {
                month: chain(*(each.get(month, ()) for each in both))
                for month in sorted({*chain(*both)})
            }
            stored = (alert for log in logs for alert in log.standing().alerts)
            standing, chances = [] if found.retired else [*filter(inside, stored)], {}
            if any(each.kind == "forecast" for each in standing):
                with suppress(HTTPException, Unreadable):  # the alerts stand without a forecast
                    chances = latest_chances(standing, maps.forecast(found))
            page, more = page_of_files(months, inside, lambda each: each.id, after, limit)
            watches = watches_of(found, maps.districts(found)) if about == "air" else []
            return AlertList(
                places=[*filter(inside, (each.place for each in watches))],
                standing=standing,
                latest_chances=chances,
                alerts=page,
                next=more,
            )

        return await queries.run(usage, alert_bytes(found), answer)

    return router
