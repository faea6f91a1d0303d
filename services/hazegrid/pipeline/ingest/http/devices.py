"""A device sees its points and erases its data; the operator lists, blocks and erases devices."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request
from pydantic import BaseModel, Field

from hazegrid.domain.devices import CODE_OR_HASH_PATTERN, CODE_PATTERN, Standing, device_code
from hazegrid.domain.region import RegionName
from hazegrid.http.operators import Operators
from hazegrid.http.tokens import DeviceTokens
from hazegrid.pipeline.ingest.eraser import Eraser
from hazegrid.pipeline.ingest.http.gate import ComeBack, Gate, Lane, address_of
from hazegrid.pipeline.ingest.http.rates import Limit
from hazegrid.pipeline.ingest.http.token_cookie import cookie_routes
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.storage import blocks, erasures

QUESTIONS_A_DEVICE = Limit(120, "questions from one device")
QUESTIONS_AN_ADDRESS = Limit(10_000, "questions from one address")
# Each refits a model, and revises two days of maps.
ERASURES_AN_ADDRESS = Limit(30, "erasures from one address")
ERASURE_PATIENCE_SECONDS = 20
POLL_SECONDS = 0.1
NOT_YET = "the request is stored, but not yet carried out; ask again"

Code = Annotated[str, Path(pattern=CODE_PATTERN, description="As the list gives it.")]
Blocked = Annotated[str, Path(pattern=CODE_OR_HASH_PATTERN, description="As the list gives it.")]


class Score(BaseModel):
    device: str = Field(description="Its code, by which the operator knows it.")
    points: int = Field(description="They come about three hours after a useful contribution.")
    photos: int
    reports: int


class DeviceList(BaseModel):
    devices: list[Standing] = Field(description="Each region's least trusted first, up to 1,000.")
    blocked: list[str] = Field(description="Codes; for an erased device, a longer keyed hash.")


def device_routes(gate: Gate, operators: Operators) -> APIRouter:
    eraser = Eraser(gate.courier.bus, gate.courier.store)

    @asynccontextmanager
    async def erasing(_: FastAPI) -> AsyncIterator[None]:
        with eraser.running():
            yield

    router, courier, lane = APIRouter(prefix="/v1/devices", lifespan=erasing), gate.courier, Lane()
    store, by_operator = courier.store, [Depends(operators.of_all_regions)]
    devices = DeviceTokens(store)
    router.include_router(cookie_routes())

    async def ask(
        action: Literal["show", "block"], device: str | None, region: str | None = None
    ) -> list[Standing]:
        regions = [name for name in courier.regions if region in (None, name)]
        if action == "show":  # a stopped region would keep the others' answers back
            regions = [name for name in regions if name not in gate.stopped] or regions
        # A block joins the queue, however long that is.
        gate.require_room(*(regions if action == "show" else ()), operator=True)
        try:
            if device and action == "show":
                device = await lane.run(name_to_ask_by, device)
            return await lane.run(courier.about_devices, action, device, regions)
        except (TimeoutError, ServiceFailed):
            raise HTTPException(503, NOT_YET, {"Retry-After": "10"}) from None

    def name_to_ask_by(device: str) -> str:
        """Checking on an erasure must not put the code back in the queue."""
        return erasures.keyed_hash(store, device) if erasures.erased_at(store, device) else device

    async def until_erased(device: str) -> None:
        await lane.run(eraser.request, device)
        began = time.monotonic()
        with suppress(ComeBack):  # which would say that it was not taken, and refund it
            while (waited := time.monotonic() - began) < ERASURE_PATIENCE_SECONDS:
                await asyncio.sleep(POLL_SECONDS + waited / 8)  # each look reads the store
                if not await lane.run(eraser.is_pending, device):
                    return
        raise HTTPException(503, NOT_YET, {"Retry-After": "2"})

    @router.get("/me")
    async def get_score(
        request: Request,
        device: Annotated[str, Depends(devices.identify)],
        region: Annotated[RegionName | None, Query(description="Only this one; quicker.")] = None,
    ) -> Score:
        """This device's points, over all regions."""
        senders = {QUESTIONS_A_DEVICE: device, QUESTIONS_AN_ADDRESS: address_of(request)}
        async with gate.counted(lane, senders):
            found = await ask("show", code := device_code(device), region)
        counts = ("points", "photos", "reports")
        totals = {name: sum(getattr(each, name) for each in found) for name in counts}
        return Score(device=code, **totals)

    @router.delete("/me", status_code=204)
    async def erase_own(
        request: Request, device: Annotated[str, Depends(devices.identify_even_if_revoked)]
    ) -> None:
        """Erase all that is held about this device. A revoked token can still do this."""
        is_repeat = await lane.run(eraser.is_pending, code := device_code(device))
        limit = QUESTIONS_AN_ADDRESS if is_repeat else ERASURES_AN_ADDRESS
        async with gate.counted(lane, {limit: address_of(request)}):
            await until_erased(code)

    @router.get("")
    async def list_devices(
        region: Annotated[str | None, Depends(operators.of_a_region)],
        device_id: Annotated[str | None, Query(description="Only this id of a gateway's.")] = None,
    ) -> DeviceList:
        found = await ask("show", device_code(device_id) if device_id else None, region)
        blocked, own = await lane.run(blocks.all_blocked, store), {each.device for each in found}
        return DeviceList(devices=found, blocked=[c for c in blocked if not region or c in own])

    @router.put("/{device}/block", status_code=204, dependencies=by_operator)
    async def block(device: Code) -> None:
        """Refuse what it sends from now on, and withdraw what it has sent."""
        await lane.run(blocks.block, store, device)
        await ask("block", device)

    @router.delete("/{device}/block", status_code=204, dependencies=by_operator)
    def unblock(device: Blocked) -> None:
        """It has its name to earn again."""
        blocks.unblock(store, device)

    @router.delete("/{device}", status_code=204, dependencies=by_operator)
    async def erase(device: Code) -> None:
        """Erase all that is held about a device. A block stays."""
        await until_erased(device)

    return router
