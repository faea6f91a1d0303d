"""A device sees its points and erases its data; the operator lists, blocks and erases devices."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from limits import RateLimitItemPerHour
from pydantic import BaseModel, Field

from hazegrid.domain.devices import CODE_PATTERN, Standing, device_code
from hazegrid.domain.internal.crowd import DeviceAction
from hazegrid.ingest.courier import Courier, ServiceFailed
from hazegrid.ingest.gate import Gate, address_of
from hazegrid.ingest.routes import require_live
from hazegrid.runtime import blocks
from hazegrid.runtime.tokens import DeviceTokens, operator

QUESTIONS_A_DEVICE = RateLimitItemPerHour(120)
QUESTIONS_AN_ADDRESS = RateLimitItemPerHour(10_000)
ERASURES_AN_ADDRESS = RateLimitItemPerHour(30)  # each refits a model and revises two days of maps

Code = Annotated[str, Path(pattern=CODE_PATTERN, description="As the list gives it.")]


class Score(BaseModel):
    device: str = Field(description="Its code, by which the operator knows it.")
    points: int = Field(description="They come about three hours after a useful contribution.")
    photos: int
    reports: int


class DeviceList(BaseModel):
    devices: list[Standing] = Field(description="Each region's least trusted first, up to 1,000.")
    blocked: list[str]


def device_routes(courier: Courier, token: str) -> APIRouter:
    router, devices, gate = APIRouter(prefix="/v1/devices"), DeviceTokens(courier.store), Gate()
    by_operator = [Depends(operator(token))]

    def ask(action: DeviceAction, device: str | None) -> list[Standing]:
        require_live(courier)
        try:
            return courier.about_devices(action, device)
        except (TimeoutError, ServiceFailed):
            detail = "the request is stored, but not yet carried out; ask again"
            raise HTTPException(503, detail, {"Retry-After": "10"}) from None

    def asker(request: Request, device: Annotated[str, Depends(devices.identify)]) -> str:
        gate.admit(QUESTIONS_A_DEVICE, "questions from one device", device)
        gate.admit(QUESTIONS_AN_ADDRESS, "questions from one address", address_of(request))
        return device_code(device)

    @router.get("/me")
    def get_score(device: Annotated[str, Depends(asker)]) -> Score:
        """This device's points, over all regions."""
        found = ask("show", device)
        totals = {
            n: sum(getattr(each, n) for each in found) for n in ("points", "photos", "reports")
        }
        return Score(device=device, **totals)

    @router.delete("/me", status_code=204)
    def erase_own(request: Request, device: Annotated[str, Depends(asker)]) -> None:
        """Erase all that is held about this device."""
        gate.admit(ERASURES_AN_ADDRESS, "erasures from one address", address_of(request))
        ask("erase", device)

    @router.get("", dependencies=by_operator)
    def list_devices(
        device_id: Annotated[str | None, Query(description="Only this id of a gateway's.")] = None,
    ) -> DeviceList:
        found = ask("show", device_code(device_id) if device_id else None)
        return DeviceList(devices=found, blocked=blocks.all_blocked(courier.store))

    @router.put("/{device}/block", status_code=204, dependencies=by_operator)
    def block(device: Code) -> None:
        """Refuse what it sends from now on, and withdraw what it has sent."""
        blocks.block(courier.store, device)
        ask("block", device)

    @router.delete("/{device}/block", status_code=204, dependencies=by_operator)
    def unblock(device: Code) -> None:
        """It has its name to earn again."""
        blocks.unblock(courier.store, device)

    @router.delete("/{device}", status_code=204, dependencies=by_operator)
    def erase(device: Code) -> None:
        """Erase all that is held about a device. A block stays."""
        ask("erase", device)

    return router
