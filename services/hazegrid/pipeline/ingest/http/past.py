"""Operators list, withdraw and mend a region's readings, and take stations out of use."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from hazegrid.domain.past import (
    Listing,
    Period,
    ReadingsQuery,
    Remaining,
    StationPage,
    StatusSet,
    Withdrawn,
    hour_named,
)
from hazegrid.domain.records import MOST_STATIONS, Id, Status
from hazegrid.domain.region import Region
from hazegrid.http.operators import Operators
from hazegrid.messages.grid import (
    ListReadings,
    ListStations,
    OperatorRequest,
    RepairRequest,
    SetStatus,
    WithdrawReadings,
)
from hazegrid.messages.progress import OperatorReply
from hazegrid.pipeline.ingest.http.gate import ComeBack, Gate, Lane
from hazegrid.pipeline.ingest.replies import ServiceFailed, Stopped
from hazegrid.storage.regions import all_regions, find_region

WATCH_SECONDS = 2  # for which a POST waits for mending to end
LOOK_SECONDS = 0.5


class Unwanted(Period):
    station: list[Id] = Field(min_length=1, max_length=MOST_STATIONS)
    start: str = Field(description="ISO 8601; in the region's zone, with no offset.")


class StatusChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    station: list[Id] = Field(min_length=1, max_length=MOST_STATIONS)
    status: Status
    start: str | None = Field(
        None, description="ISO 8601. By default, the oldest hour that is still current."
    )


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise HTTPException(422, str(error)) from None


def past_routes(gate: Gate, operators: Operators) -> APIRouter:
    router, courier, lane = APIRouter(prefix="/past"), gate.courier, Lane()

    def permitted(
        region: str, allowed: Annotated[str | None, Depends(operators.of_a_region)]
    ) -> Region:
        if allowed not in (None, name := region.lower()):
            raise HTTPException(403, f"the token is for {allowed}, and not for {name}")
        gate.require_room(name, operator=True)
        if not (found := find_region(courier.store, name)):
            raise HTTPException(404, f"there is no region named {name}")
        return found

    @router.get("")
    def get_regions(
        allowed: Annotated[str | None, Depends(operators.of_a_region)],
    ) -> list[Region]:
        """The regions whose past this token may see and change."""
        gate.require_room(operator=True)
        return [each for each in all_regions(courier.store) if allowed in (None, each.name)]

    @router.get("/{region}/readings")
    async def get_readings(
        found: Annotated[Region, Depends(permitted)], wanted: Annotated[ReadingsQuery, Query()]
    ) -> Listing:
        """Stations' hourly means with their flags, oldest first."""
        with _checking():
            inquiry = ListReadings.of(found, wanted)
        return (await lane.run(ask, inquiry)).listing or Listing()

    @router.get("/{region}/stations")
    async def get_station_page(
        found: Annotated[Region, Depends(permitted)],
        after: Annotated[str, Query(max_length=128)] = "",
    ) -> StationPage:
        """As `/v1/stations` gives them, but with the changes of the last few seconds."""
        answer = await lane.run(ask, ListStations(region=found.name, after=after))
        assert answer.stations
        return answer.stations

    @router.post("/{region}/withdrawals")
    async def post_withdrawal(
        found: Annotated[Region, Depends(permitted)], unwanted: Annotated[Unwanted, Query()]
    ) -> Withdrawn:
        """Take readings out of use, and refuse them if they come again."""
        with _checking():
            start, stop = unwanted.hours(found)
        inquiry = WithdrawReadings(
            region=found.name, stations=unwanted.station, start=start, stop=stop
        )
        return (await lane.run(ask, inquiry)).withdrawn or Withdrawn()

    @router.post("/{region}/statuses")
    async def post_status(
        found: Annotated[Region, Depends(permitted)], change: Annotated[StatusChange, Query()]
    ) -> StatusSet:
        """Mute, retire or restore stations, until further notice. All of them change, or none."""
        with _checking():
            start = hour_named(found, "start", change.start)
        inquiry = SetStatus(
            region=found.name, stations=change.station, status=change.status, start=start
        )
        answer = await lane.run(ask, inquiry)
        assert answer.status_set
        return answer.status_set

    @router.post("/{region}/mending")
    async def post_mending(found: Annotated[Region, Depends(permitted)]) -> Remaining:
        """Retrain and reissue now for all changes so far. The server carries on by itself."""
        return await lane.run(start_mending, found.name)

    @router.get("/{region}/mending")
    async def get_mending(found: Annotated[Region, Depends(permitted)]) -> Remaining:
        """What remains to be done after backfills and withdrawals."""
        return await lane.run(remaining_after, RepairRequest(region=found.name, action="watch"))

    def start_mending(region: str) -> Remaining:
        """It watches for a moment, as clients may repeat it with no pause until nothing remains."""
        deadline, left = (
            time.monotonic() + WATCH_SECONDS,
            remaining_after(RepairRequest(region=region)),
        )
        while not (left.done or left.failure) and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS)
            left = remaining_after(RepairRequest(region=region, action="watch"))
        return left

    def remaining_after(request: RepairRequest) -> Remaining:
        remaining = ask(request).remaining
        assert remaining
        return remaining

    def ask(inquiry: OperatorRequest) -> OperatorReply:
        try:
            answer = courier.ask(inquiry)
        except TimeoutError:
            raise ComeBack("behind", "the services have not answered yet", 5) from None
        except Stopped as stopped:
            raise HTTPException(503, f"the request is held, as {stopped}") from None
        except ServiceFailed as failed:
            raise HTTPException(500, str(failed)) from None
        if answer.refusal:
            raise HTTPException(422, answer.refusal)
        return answer

    return router
