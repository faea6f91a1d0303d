"""The `/v1/devices` routes: a device's score and erasure, and the operator's list and blocks."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Path, Query, Request
from pydantic import BaseModel, Field

from hazegrid.domain.devices import CODE_OR_HASH_PATTERN, CODE_PATTERN, Standing, device_code
from hazegrid.domain.points import PAUSE_REASONS, Check, Pause
from hazegrid.domain.region import RegionName
from hazegrid.http.operators import OperatorAuth
from hazegrid.http.refusals import RetryLater
from hazegrid.http.tokens import DeviceTokens
from hazegrid.pipeline.ingest.eraser import Eraser
from hazegrid.pipeline.ingest.http.gate import BlockingPool, Gate, address_of
from hazegrid.pipeline.ingest.http.rates import HourlyLimit
from hazegrid.pipeline.ingest.http.subscriptions import SubscriptionView, find_view
from hazegrid.pipeline.ingest.http.token_cookie import cookie_routes
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.runtime.holding import stopped_regions
from hazegrid.storage import blocks, contributors, erasures

QUERIES_PER_DEVICE = HourlyLimit(120, "questions from one device")
QUERIES_PER_ADDRESS = HourlyLimit(10_000, "questions from one address")
# An erasure may refit the photo model, and revise two days of maps.
ERASURES_PER_ADDRESS = HourlyLimit(30, "erasures from one address")
ERASURE_TIMEOUT_SECONDS = 20
COMMIT_TIMEOUT_SECONDS = 7  # a little longer than a service takes between checkpoints
MAX_REGIONS_WITHOUT_INDEX = 20  # asking this many is quicker than waiting for the index to catch up
POLL_SECONDS = 0.1
POLL_BACK_OFF = 1 / 8  # the pause between polls grows by this share of the time waited so far
NOT_YET = "the request is stored, but not yet carried out; ask again"

Code = Annotated[str, Path(pattern=CODE_PATTERN, description="From `GET /v1/devices`.")]
Blocked = Annotated[str, Path(pattern=CODE_OR_HASH_PATTERN, description="From `GET /v1/devices`.")]


class Score(BaseModel):
    """What one device has contributed, and the points that it has earned."""

    device: str = Field(description="The device's code: the hash of its id that operators see.")
    points: int = Field(description="Awarded by checks, about three hours after contributions.")
    photos: int
    reports: int
    pauses: list[Pause] = Field(description="One for each region in which it earns no points.")
    reports_ignored: bool = Field(
        description="In some region, its trust is too low for its reports to count in events."
    )
    checks: list[Check] = Field(description="Its latest results in each region, newest first.")
    subscription: SubscriptionView | None = Field(
        None, description="Absent if the device has none.", exclude_if=lambda view: view is None
    )


class DeviceList(BaseModel):
    """The devices that have contributed, and those that are blocked."""

    devices: list[Standing] = Field(description="Up to 1,000 a region, the least trusted first.")
    blocked: list[str] = Field(description="Their codes, or a keyed hash for an erased device.")


def _pauses(found: list[Standing], is_blocked: bool) -> list[Pause]:
    if is_blocked:  # `crowd` does not know whether a block has been lifted
        reason = PAUSE_REASONS["blocked"]
        return [Pause(region=s.region, code="blocked", reason=reason, until=None) for s in found]
    return [each.pause for each in found if each.pause]


def device_routes(gate: Gate, operators: OperatorAuth) -> APIRouter:
    """Builds the routes under `/v1/devices`. The eraser runs for as long as their app does."""
    eraser = Eraser(gate.pipeline_client.bus, gate.pipeline_client.store)

    @asynccontextmanager
    async def erasing(_: FastAPI) -> AsyncIterator[None]:
        with eraser.running():
            yield

    router, client, pool = (
        APIRouter(prefix="/v1/devices", lifespan=erasing),
        gate.pipeline_client,
        BlockingPool(),
    )
    store, by_operator = client.store, [Depends(operators.require_all_regions)]
    devices = DeviceTokens(store)
    router.include_router(cookie_routes())

    async def ask(
        action: Literal["show", "block"], device: str | None, where: Collection[str]
    ) -> list[Standing]:
        regions = [name for name in client.regions if name in where]
        if action == "show":  # skip stopped regions, which would fail the whole request
            regions = [name for name in regions if name not in gate.stopped] or regions
        # A block is accepted however far behind the services are.
        gate.require_capacity(*(regions if action == "show" else ()), operator=True)
        try:
            if device and action == "show":
                device = await pool.run(lookup_key, device)
            return await pool.run(client.ask_about_devices, action, device, regions)
        except (TimeoutError, ServiceFailed):
            raise HTTPException(503, NOT_YET, {"Retry-After": "10"}) from None

    def indexed_regions(device: str) -> Collection[str]:
        """Returns the regions that may have held a device's data at `crowd`'s last checkpoint."""
        if len(client.regions) <= MAX_REGIONS_WITHOUT_INDEX:
            return client.regions
        return contributors.regions_of(store, [device])[device]

    def regions_to_withdraw_from(device: str) -> Collection[str]:
        """Returns the regions that hold a blocked device's data, or that it is on its way to."""
        if len(client.regions) > MAX_REGIONS_WITHOUT_INDEX:
            with suppress(TimeoutError):  # the index is behind, so every region must be asked
                for service in ("features", "crowd"):
                    client.wait_until_committed(service, COMMIT_TIMEOUT_SECONDS)
                # A stopped region's held messages are committed, but not yet in the index.
                return {*stopped_regions(store), *indexed_regions(device)}
        return client.regions

    def lookup_key(device: str) -> str:
        """Returns a device's code unchanged, or an HMAC of the code if it was recently erased.

        The code is itself a hash of the device's id. The HMAC keeps it off the topics once erased.
        """
        return erasures.keyed_hash(store, device) if erasures.erased_at(store, device) else device

    async def until_erased(device: str) -> None:
        """Requests an erasure, and waits for it. Raises 503 if it is not finished in time."""
        await pool.run(eraser.request, device)
        began = time.monotonic()
        with suppress(RetryLater):  # a refusal would wrongly say that the request was not stored
            while (waited := time.monotonic() - began) < ERASURE_TIMEOUT_SECONDS:
                await asyncio.sleep(POLL_SECONDS + waited * POLL_BACK_OFF)
                if not await pool.run(eraser.is_pending, device):
                    return
        raise HTTPException(503, NOT_YET, {"Retry-After": "2"})

    @router.get("/me")
    async def get_score(
        request: Request,
        device: Annotated[str, Depends(devices.identify)],
        region: Annotated[RegionName | None, Query(description="Count only this region.")] = None,
    ) -> Score:
        """Get this device's points and contributions, by default summed over all regions."""
        senders = {QUERIES_PER_DEVICE: device, QUERIES_PER_ADDRESS: address_of(request)}
        async with gate.rate_limited(pool, senders):
            code = device_code(device)
            where = [region] if region else await pool.run(indexed_regions, code)
            found = await ask("show", code, where)
            subscription = await pool.run(find_view, store, code)
            is_blocked = await pool.run(blocks.is_blocked, store, code)
        counts = ("points", "photos", "reports")
        checks = (check for each in found for check in each.checks)
        return Score(
            device=code,
            subscription=subscription,
            pauses=_pauses(found, is_blocked),
            reports_ignored=any(each.reports_ignored for each in found),
            checks=sorted(checks, key=lambda check: check.time, reverse=True),
            **{name: sum(getattr(each, name) for each in found) for name in counts},
        )

    @router.delete("/me", status_code=204)
    async def erase_own(
        request: Request, device: Annotated[str, Depends(devices.identify_even_if_revoked)]
    ) -> None:
        """Erase this device's data. A revoked token can still do this.

        On Kafka, copies stay in the topics until they expire.
        """
        is_repeat = await pool.run(eraser.is_pending, code := device_code(device))
        limit = QUERIES_PER_ADDRESS if is_repeat else ERASURES_PER_ADDRESS
        async with gate.rate_limited(pool, {limit: address_of(request)}):
            await until_erased(code)

    @router.get("")
    async def list_devices(
        region: Annotated[str | None, Depends(operators.allowed_region)],
        device_id: Annotated[str | None, Query(description="List only this device.")] = None,
    ) -> DeviceList:
        """List the contributing devices and the blocked ones. It needs an operator's token."""
        where = [region] if region else client.regions.keys()
        found = await ask("show", device_code(device_id) if device_id else None, where)
        blocked, own = await pool.run(blocks.all_blocked, store), {each.device for each in found}
        return DeviceList(devices=found, blocked=[c for c in blocked if not region or c in own])

    @router.put("/{device}/block", status_code=204, dependencies=by_operator)
    async def block(device: Code) -> None:
        """Block a device: refuse what it sends from now on, and withdraw what it has sent."""
        await pool.run(blocks.block, store, device)
        await ask("block", device, await pool.run(regions_to_withdraw_from, device))

    @router.delete("/{device}/block", status_code=204, dependencies=by_operator)
    def unblock(device: Blocked) -> None:
        """Unblock a device.

        Where it had contributed, it restarts from the lowest reputation, so its reports are ignored
        until that recovers.
        """
        blocks.unblock(store, device)

    @router.delete("/{device}", status_code=204, dependencies=by_operator)
    async def erase(device: Code) -> None:
        """Erase a device's data, except for copies in Kafka. A blocked device stays blocked."""
        await until_erased(device)

    return router
