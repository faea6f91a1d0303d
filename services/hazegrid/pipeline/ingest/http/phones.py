"""The routes by which phones register, and send photos and reports."""

import hashlib
import json
import math
import secrets
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile

from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import RefusalCode, Refused
from hazegrid.domain.photos import MAX_PHOTO_BYTES
from hazegrid.domain.records import ReportType, TimeWithHour
from hazegrid.domain.region import locate
from hazegrid.http.bodies import invalid_as_422, json_body, limit_body, read_body
from hazegrid.http.budgets import ByteBudget
from hazegrid.http.tokens import DeviceTokens
from hazegrid.messages.photos import INBOX, Photo, Verdict, photo_key
from hazegrid.pipeline.ingest.client import REPLY_TIMEOUT_SECONDS
from hazegrid.pipeline.ingest.eraser import unless_erased
from hazegrid.pipeline.ingest.http.gate import BlockingPool, Gate, address_of
from hazegrid.pipeline.ingest.http.rates import HourlyLimit
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.storage import blocks
from hazegrid.storage.photos import find_verdict, save_verdict

# A carrier may put thousands of phones behind one address.
REGISTRATIONS_PER_ADDRESS = HourlyLimit(1000, "registrations from one address")
PHOTOS_PER_ADDRESS = HourlyLimit(10_000, "photos from one address")
PHOTOS_PER_DEVICE = HourlyLimit(120, "photos from one device")
REPORTS_PER_ADDRESS = HourlyLimit(10_000, "reports from one address")
REPORTS_PER_DEVICE = HourlyLimit(30, "reports from one device")
MAX_REPORT_BYTES = 2000
MAX_FORM_BYTES = MAX_PHOTO_BYTES + 10_000  # a photo, with the form's other fields
MAX_BYTES_ARRIVING = 8 * MAX_PHOTO_BYTES  # over all uploads at once
PHOTO_TOO_LARGE = f"the photo is over {MAX_PHOTO_BYTES // 10**6} MB"

PRIVACY = (
    "Your photo is deleted as soon as it has been measured, and no EXIF is kept. For up to six "
    "months we keep some numbers about its light, a grey thumbnail of 16 by 16 dots to know copies "
    "by, its time, its rough place (to 200 m, by default) and a code for this device. Of a report "
    "we keep its type, time and rough place. If you subscribe to warnings, we keep your "
    "choices, the square of the map and your browser's push address until you stop them. None of "
    "that is published, except as an event that several devices agree on. You can erase it at any "
    "time."
)
COPIES = " Copies in this server's message log cannot be erased, and expire within {} days."
FORM: dict[str, Any] = {
    "type": "object",
    "required": ["photo"],
    "properties": {
        "photo": {"type": "string", "format": "binary", "description": "JPEG, HEIC, PNG or WebP"},
        "time": {"type": "string", "description": "ISO 8601; by default, from EXIF"},
        "lat": {"type": "number", "description": "WGS84; by default, from EXIF"},
        "lon": {"type": "number"},
    },
}


class Privacy(BaseModel):
    """What this server keeps of a contribution."""

    privacy: str = Field(description="The privacy notice. Show it to the contributor.")
    copies_days: int = Field(
        description="The days for which copies in Kafka may outlast an erasure; 0 without Kafka."
    )


class Registration(Privacy):
    """A new device's bearer token, with the privacy notice."""

    token: str


class PhotoReceipt(BaseModel):
    """The photo was received. Ask at `outcome` whether it was used."""

    photo: str = Field(description="The photo's id. The same upload always gets the same id.")
    outcome: str = Field(description="The path at which to ask what became of the photo.")
    privacy: str


class PhoneReport(BaseModel):
    """What a contributor sees, with its place and time."""

    model_config = ConfigDict(extra="forbid")

    type: ReportType
    lat: float = Field(ge=-180, le=180, description="WGS84 degrees")
    lon: float = Field(ge=-180, le=180)
    time: TimeWithHour | None = Field(None, description="ISO 8601; by default, now.")


class ReportOutcome(BaseModel):
    """Whether a report was counted, and if not, why."""

    code: Literal["counted", "duplicate", "pending"] | RefusalCode
    reason: str = Field(description="The outcome in words, to show to the contributor.")


COUNTED = ReportOutcome(code="counted", reason="Thank you. It counts once others here agree.")
DUPLICATE = ReportOutcome(code="duplicate", reason="You have reported this here already.")
PENDING = ReportOutcome(code="pending", reason="Thank you. It will be counted shortly.")


def phone_routes(gate: Gate) -> APIRouter:
    """Builds the routes for registering a device, and for sending photos and reports."""
    router, client, pool = APIRouter(prefix="/v1"), gate.pipeline_client, BlockingPool()
    devices, arriving = DeviceTokens(client.store), ByteBudget(MAX_BYTES_ARRIVING)
    days = math.ceil(client.bus.retention_hours / 24)
    terms = Privacy(privacy=PRIVACY + (COPIES.format(days) if days else ""), copies_days=days)

    def contributor(device: Annotated[str, Depends(devices.identify)]) -> str:
        """Returns the calling device's id. Refuses if it is blocked or `ingest` is not ready."""
        gate.require_capacity()
        if blocks.is_blocked(client.store, device_code(device)):
            raise HTTPException(403, blocks.refusal().reason)
        return device

    Contributor = Annotated[str, Depends(contributor)]

    @router.get("/devices/privacy")
    async def get_privacy() -> Privacy:
        """Get the notice of what is kept of a contribution, to show before a device registers."""
        return terms

    @router.post("/devices", status_code=201)
    async def register_device(request: Request) -> Registration:
        """Get a token that can post photos and reports."""
        async with gate.rate_limited(pool, {REGISTRATIONS_PER_ADDRESS: address_of(request)}):
            return Registration(token=await pool.run(devices.new_token), **dict(terms))

    @router.post(
        "/photos",
        status_code=202,
        openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": FORM}}}},
    )
    async def post_photo(request: Request, response: Response, device: Contributor) -> PhotoReceipt:
        """Send a photo of the sky over a distant skyline."""
        began = datetime.now(UTC)
        senders = {PHOTOS_PER_DEVICE: device, PHOTOS_PER_ADDRESS: address_of(request)}
        async with (
            gate.rate_limited(pool, senders),
            limit_body(request, MAX_FORM_BYTES, PHOTO_TOO_LARGE, arriving).form(
                max_files=1
            ) as form,
        ):
            if not isinstance(file := form.get("photo"), UploadFile):
                raise HTTPException(422, "send a multipart form, with the file named photo")
            fields = {name: form[name] for name in ("time", "lat", "lon") if form.get(name)}
            try:
                photo_id = await pool.run(submit, device, fields, await file.read(), began)
            except Refused as refused:
                raise HTTPException(410, refused.reason) from None
        response.headers["Location"] = path = f"/v1/photos/{photo_id}"
        return PhotoReceipt(photo=photo_id, outcome=path, privacy=terms.privacy)

    def submit(device: str, fields: dict[str, Any], data: bytes, began: datetime) -> str:
        """Publishes a photo, unless it already has a verdict, and returns the photo's id.

        Raises `Refused` if the device is being erased, or was erased after the upload began or
        after the form's `time`.
        """
        # The id hashes the form's fields too, so that a photo that was refused for having no
        # position can be sent again with one.
        digest = hashlib.sha256(f"{device}{fields}".encode())
        digest.update(data)
        key = photo_key(device, photo_id := digest.hexdigest()[:32])
        with invalid_as_422():
            photo = Photo(
                type="photo", device_id=device, id=photo_id, stored_at=f"{INBOX}/{key}", **fields
            )
        with unless_erased(client.store, device_code(device), began, photo.time):
            if not find_verdict(client.store, key):
                publish(photo, key, data)
        return photo_id

    def publish(photo: Photo, key: str, data: bytes) -> None:
        if position := photo.position:
            try:
                region, _ = locate(client.regions.values(), *position)
            except Refused as refused:
                verdict = Verdict(region="", photo=key, code=refused.code, reason=refused.reason)
                save_verdict(client.store, verdict)
                return
            # The exact position never reaches the queue.
            photo.region, (photo.lat, photo.lon) = region.name, region.blurred(*position)
        gate.require_capacity(*([photo.region] if photo.region else client.regions))
        client.post_photo(photo, data)

    @router.post("/reports", openapi_extra=json_body(PhoneReport))
    async def post_report(request: Request, device: Contributor) -> ReportOutcome:
        """Report smoke, dust, haze, clear air or a traffic jam."""
        began = datetime.now(UTC)
        senders = {REPORTS_PER_DEVICE: device, REPORTS_PER_ADDRESS: address_of(request)}
        try:
            async with gate.rate_limited(pool, senders):
                body = await read_body(request, MAX_REPORT_BYTES, "the report is over {:,} bytes")
                with invalid_as_422():
                    report = PhoneReport.model_validate_json(body)
                    return await pool.run(send_report, device, report, began)
        except Refused as refused:
            return ReportOutcome(code=refused.code, reason=refused.reason)

    def send_report(device: str, report: PhoneReport, began: datetime) -> ReportOutcome:
        """Sends a report as a batch of one, with its position blurred, and awaits the receipt."""
        region, _ = locate(client.regions.values(), report.lat, report.lon)
        gate.require_capacity(region.name)
        lat, lon = region.blurred(report.lat, report.lon)
        time = (report.time or datetime.now(UTC)).isoformat()
        record = {"time": time, "lat": lat, "lon": lon, "device_id": device, "type": report.type}
        batch_id = secrets.token_hex(16)
        batch = json.dumps({"region": region.name, "id": batch_id, "reports": [record]})
        try:
            with unless_erased(client.store, device_code(device), began, report.time):
                receipt = client.send(region.name, batch_id, batch.encode(), REPLY_TIMEOUT_SECONDS)
        except (TimeoutError, ServiceFailed):
            return PENDING
        if receipt.refusals:
            return ReportOutcome(**dict(receipt.refusals[0]))
        return COUNTED if receipt.used else DUPLICATE

    return router
