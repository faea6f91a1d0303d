"""The one place where input is validated, whether it came by HTTP, from a file or from Kafka."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import describe, explain
from hazegrid.domain.records import Poi, Reading, Record, Report, Station, Traffic, Weather
from hazegrid.domain.region import Region
from hazegrid.messages.crowd import CrowdReport, CrowdReports
from hazegrid.messages.grid import ValidRecords
from hazegrid.messages.photos import INBOX_KEY, Photo
from hazegrid.messages.progress import Outcome, Receipt
from hazegrid.messages.public import (
    MOST_BATCH_BYTES,
    Batch,
    Message,
    Refusal,
    Rejected,
    default_batch_id,
)
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.features.sightings import handle_photo
from hazegrid.runtime.service import Service
from hazegrid.storage import blocks
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

PART_BYTES = 600_000
KINDS: dict[str, type[Record]] = {
    "stations": Station,
    "readings": Reading,
    "weather": Weather,
    "traffic": Traffic,
    "pois": Poi,
}

Judged = tuple[str, BaseModel | None, list[Refusal]]  # the field that it goes to, first


class _Outline(BaseModel):
    """What can be made out of any JSON object, however faulty."""

    type: Any = "batch"
    id: Any = None
    device_id: Any = None
    stored_at: Any = None
    reports: Any = None


class Features(Service[bytes]):
    name = "features"
    topic = Topic.INGEST

    def decode(self, raw: bytes) -> bytes:
        return raw  # anyone may have written it: a fault is a refusal, not a failure

    def handle(self, message: bytes) -> Iterator[Message]:
        batch_id = default_batch_id(message)
        if len(message) > MOST_BATCH_BYTES:
            reason = f"the batch is over {MOST_BATCH_BYTES:,} bytes; split it"
            yield Rejected(region="", batch=batch_id, code="limit", reason=reason)
            return
        outline = _Outline()
        try:
            outline = _Outline.model_validate_json(message)
            batch = (Photo if outline.type == "photo" else Batch).model_validate_json(message)
        except ValidationError as error:
            if isinstance(key := outline.stored_at, str) and re.fullmatch(INBOX_KEY, key):
                self.store.delete(key)
            # The topic is public, so a contributor's id or position is never quoted.
            personal = outline.type != "batch" or outline.device_id or outline.reports
            reason = explain(error, quote=not personal)
            batch_id = outline.id[:128] if isinstance(outline.id, str) else batch_id
            yield Rejected(region="", batch=batch_id, code="malformed", reason=reason)
            return
        batch_id = batch.id or batch_id
        if isinstance(batch, Photo):
            yield from handle_photo(self.store, batch, batch_id)
        elif not (region := find_region(self.store, batch.region)):
            reason = f"there is no region named {batch.region}"
            yield Rejected(region="", batch=batch_id, code="unknown", reason=reason)
        elif reason := region.why_retired:
            yield Rejected(region=region.name, batch=batch_id, code="retired", reason=reason)
        else:
            yield from _sort(batch, batch_id, region, self.store)


def _sort(batch: Batch, batch_id: str, region: Region, store: Store) -> Iterator[Message]:
    """Reports go to `crowd`, and the other records to `grid`."""
    blank = Receipt(region=region.name, batch=batch_id)
    has_records = any(getattr(batch, field) for field in KINDS)
    if has_records or not batch.reports:
        part = ValidRecords(region=region.name, mode=batch.mode, receipt=blank.model_copy())
        part.receipt.half = "records" if batch.reports else None
        yield from _in_parts(part, _records(batch, region))
    if batch.reports:
        claims = CrowdReports(region=region.name, receipt=blank.model_copy())
        claims.receipt.half = "reports" if has_records else None
        yield from _in_parts(claims, _claims(batch, region, store))


def _records(batch: Batch, region: Region) -> Iterator[Judged]:
    for field, kind in KINDS.items():
        for index, data in enumerate(getattr(batch, field)):
            yield field, *validate(kind, data, f"{field}[{index}]", region)


def _claims(batch: Batch, region: Region, store: Store) -> Iterator[Judged]:
    is_blocked = blocks.blocked_test(store)
    for index, data in enumerate(batch.reports):
        report, refusals = validate(Report, data, f"reports[{index}]", region)
        if not isinstance(report, Report):
            yield "claims", None, refusals
        elif is_blocked(device := device_code(report.device_id)):
            refused = blocks.refusal()
            refusal = Refusal(record=report.ref, code=refused.code, reason=refused.reason)
            yield "claims", None, [refusal]
        else:
            cell = region.cells.at(report.lat, report.lon)
            yield "claims", CrowdReport(**dict(report), device=device, cell=cell), []


def _in_parts(empty: ValidRecords | CrowdReports, judged: Iterator[Judged]) -> Iterator[Message]:
    part, size = empty.model_copy(deep=True), 0
    for field, record, refusals in judged:
        batch = part.receipt.batch
        for refusal in refusals:
            yield Rejected(region=part.region, batch=batch, **dict(refusal))
        if refusals:
            part.receipt.include(Outcome(batch=batch, refused=record is None, refusals=refusals))
        if record is None:
            continue
        getattr(part, field).append(record)
        size += len(record.model_dump_json(exclude_none=True).encode())
        if size > PART_BYTES:
            part.last_part = False
            yield part
            part, size = empty.model_copy(deep=True), 0
    yield part


def validate(
    kind: type[Record], data: Any, place: str, region: Region
) -> tuple[Record | None, list[Refusal]]:
    """A faulty measurement is dropped alone, so a broken ozone sensor costs no PM2.5 reading."""
    if not isinstance(data, dict):
        return None, [Refusal(record=place, code="invalid", reason="a record is a JSON object")]
    ref = str(data.get("ref") or place)[:200]
    data = {name: value for name, value in data.items() if value is not None} | {"ref": ref}
    try:
        return kind.model_validate(data, context=region), []
    except ValidationError as error:
        faults, reason = error.errors(), explain(error, quote=kind is not Report)
        whole = Refusal(record=ref, code="invalid", reason=reason)
    faulty = {fault["loc"][0] if fault["loc"] else None for fault in faults}
    if not faulty <= {*kind.measures, *kind.extras}:
        return None, [whole]
    try:
        record = kind.model_validate(data | dict.fromkeys(faulty), context=region)
    except ValidationError:
        return None, [whole]
    return record, [Refusal(record=ref, code="value-dropped", reason=describe(f)) for f in faults]
