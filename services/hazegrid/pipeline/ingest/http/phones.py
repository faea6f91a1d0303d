"""Phones register, and post photos and reports."""

import hashlib
import json
import math
import secrets
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import UploadFile

from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import RefusalCode, Refused, explain
from hazegrid.domain.records import Moment, ReportType
from hazegrid.domain.region import locate
from hazegrid.http.tokens import DeviceTokens
from hazegrid.messages.photos import INBOX, Photo, Verdict, photo_key
from hazegrid.pipeline.ingest.client import PATIENCE_SECONDS
from hazegrid.pipeline.ingest.eraser import unless_erased
from hazegrid.pipeline.ingest.http.bodies import Uploads, json_body, read_body
from hazegrid.pipeline.ingest.http.gate import Gate, Lane, address_of
from hazegrid.pipeline.ingest.http.rates import Limit
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.storage import blocks
from hazegrid.storage.photos import find_verdict, save_verdict

# A carrier may put thousands of phones behind one address.
REGISTRATIONS_AN_ADDRESS = Limit(1000, "registrations from one address")
PHOTOS_AN_ADDRESS = Limit(10_000, "photos from one address")
PHOTOS_A_DEVICE = Limit(120, "photos from one device")
REPORTS_AN_ADDRESS = Limit(10_000, "reports from one address")
REPORTS_A_DEVICE = Limit(30, "reports from one device")
MOST_REPORT_BYTES = 2000

PRIVACY = (
    "Your photo is deleted as soon as it has been measured, and no EXIF is kept. For up to six "
    "months we keep some numbers about its light, a grey thumbnail of 16 by 16 dots to know copies "
    "by, its time, its rough place (to 200 m, by default) and a code for this device. Of a report "
    "we keep its type, time and square of the map. None of that is published, except as an event "
    "that several devices agree on. You can erase it at any time."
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
    privacy: str = Field(description="Show this to the contributor.")
    copies_days: int = Field(
        description="For how long copies may outlast an erasure, in Kafka's topics; otherwise 0."
    )


class Registration(Privacy):
    token: str


class PhotoReceipt(BaseModel):
    photo: str = Field(description="Its id. Sending the same upload again gives the same one.")
    outcome: str = Field(description="The path at which to ask what became of it.")
    privacy: str


class PhoneReport(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: ReportType
    lat: float = Field(ge=-180, le=180, description="WGS84 degrees")
    lon: float = Field(ge=-180, le=180)
    time: Moment | None = Field(None, description="ISO 8601; by default, now.")


class ReportOutcome(BaseModel):
    code: Literal["counted", "duplicate", "pending"] | RefusalCode
    reason: str = Field(description="In words for the contributor.")


COUNTED = ReportOutcome(code="counted", reason="Thank you. It counts once others here agree.")
DUPLICATE = ReportOutcome(code="duplicate", reason="You have reported this here already.")
PENDING = ReportOutcome(code="pending", reason="Thank you. It will be counted shortly.")


def phone_routes(gate: Gate) -> APIRouter:
    router, courier, lane, uploads = APIRouter(prefix="/v1"), gate.courier, Lane(), Uploads()
    devices = DeviceTokens(courier.store)
    days = math.ceil(courier.bus.retention_hours / 24)
    terms = Privacy(privacy=PRIVACY + (COPIES.format(days) if days else ""), copies_days=days)

    def contributor(device: Annotated[str, Depends(devices.identify)]) -> str:
        gate.require_room()
        if blocks.is_blocked(courier.store, device_code(device)):
            raise HTTPException(403, blocks.refusal().reason)
        return device

    @router.get("/devices/privacy")
    async def get_privacy() -> Privacy:
        """What is kept of a contribution, to show before a device registers."""
        return terms

    @router.post("/devices", status_code=201)
    async def register_device(request: Request) -> Registration:
        """Get a token that can post photos and reports."""
        async with gate.counted(lane, {REGISTRATIONS_AN_ADDRESS: address_of(request)}):
            return Registration(token=await lane.run(devices.new_token), **dict(terms))

    @router.post(
        "/photos",
        status_code=202,
        openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": FORM}}}},
    )
    async def post_photo(
        request: Request, response: Response, device: Annotated[str, Depends(contributor)]
    ) -> PhotoReceipt:
        """Send a photo of the sky over a distant skyline."""
        began = datetime.now(UTC)
        senders = {PHOTOS_A_DEVICE: device, PHOTOS_AN_ADDRESS: address_of(request)}
        async with (
            gate.counted(lane, senders),
            uploads.metered(request) as metered,
            metered.form(max_files=1) as form,
        ):
            if not isinstance(file := form.get("photo"), UploadFile):
                raise HTTPException(422, "send a multipart form, with the file named photo")
            fields = {name: form[name] for name in ("time", "lat", "lon") if form.get(name)}
            try:
                photo_id = await lane.run(submit, device, fields, await file.read(), began)
            except Refused as refused:
                raise HTTPException(410, refused.reason) from None
        response.headers["Location"] = path = f"/v1/photos/{photo_id}"
        return PhotoReceipt(photo=photo_id, outcome=path, privacy=terms.privacy)

    def submit(device: str, fields: dict[str, Any], data: bytes, began: datetime) -> str:
        """Raises `Refused` if the device has been erased since the upload began."""
        # With the fields in it, a photo refused for want of a position can be sent with one.
        digest = hashlib.sha256(f"{device}{fields}".encode())
        digest.update(data)
        key = photo_key(device, photo_id := digest.hexdigest()[:32])
        try:
            photo = Photo(
                type="photo", device_id=device, id=photo_id, stored_at=f"{INBOX}/{key}", **fields
            )
        except ValidationError as error:
            raise HTTPException(422, explain(error)) from None
        with unless_erased(courier.store, device_code(device), began, photo.time):
            if not find_verdict(courier.store, key):
                publish(photo, key, data)
        return photo_id

    def publish(photo: Photo, key: str, data: bytes) -> None:
        if position := photo.position:
            try:
                region, _ = locate(courier.regions.values(), *position)
            except Refused as refused:
                verdict = Verdict(region="", photo=key, code=refused.code, reason=refused.reason)
                save_verdict(courier.store, verdict)
                return
            # The exact position never reaches the queue.
            photo.region, (photo.lat, photo.lon) = region.name, region.blurred(*position)
        gate.require_room(*([photo.region] if photo.region else courier.regions))
        courier.post_photo(photo, data)

    @router.post("/reports", openapi_extra={"requestBody": json_body(PhoneReport)})
    async def post_report(
        request: Request, device: Annotated[str, Depends(contributor)]
    ) -> ReportOutcome:
        """Report smoke, dust, haze, clear air or a traffic jam."""
        began = datetime.now(UTC)
        senders = {REPORTS_A_DEVICE: device, REPORTS_AN_ADDRESS: address_of(request)}
        try:
            async with gate.counted(lane, senders):
                body = await read_body(request, MOST_REPORT_BYTES, "the report is over {:,} bytes")
                return await lane.run(count, device, PhoneReport.model_validate_json(body), began)
        except ValidationError as error:
            raise HTTPException(422, explain(error)) from None
        except Refused as refused:
            return ReportOutcome(code=refused.code, reason=refused.reason)

    def count(device: str, report: PhoneReport, began: datetime) -> ReportOutcome:
        region, _ = locate(courier.regions.values(), report.lat, report.lon)
        gate.require_room(region.name)
        lat, lon = region.blurred(report.lat, report.lon)
        time = (report.time or datetime.now(UTC)).isoformat()
        record = {"time": time, "lat": lat, "lon": lon, "device_id": device, "type": report.type}
        batch_id = secrets.token_hex(16)
        batch = json.dumps({"region": region.name, "id": batch_id, "reports": [record]})
        try:
            with unless_erased(courier.store, device_code(device), began, report.time):
                receipt = courier.send(region.name, batch_id, batch.encode(), PATIENCE_SECONDS)
        except (TimeoutError, ServiceFailed):
            return PENDING
        if receipt.refusals:
            return ReportOutcome(**dict(receipt.refusals[0]))
        return COUNTED if receipt.used else DUPLICATE

    return router
