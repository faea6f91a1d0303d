"""Validates all input, whether it came by HTTP, from a file or straight from Kafka."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from hazegrid.domain.devices import device_code, erased_refusal
from hazegrid.domain.errors import describe_error, explain
from hazegrid.domain.records import (
    BatchRecord,
    Poi,
    Reading,
    Report,
    Station,
    Traffic,
    Weather,
    WeatherForecast,
)
from hazegrid.domain.region import Region
from hazegrid.messages.crowd import CrowdReport, CrowdReports, PhotoFeatures
from hazegrid.messages.grid import ValidReading, ValidRecords
from hazegrid.messages.photos import INBOX_KEY, Photo, Verdict
from hazegrid.messages.progress import Outcome, Receipt
from hazegrid.messages.public import (
    MAX_BATCH_BYTES,
    Batch,
    Message,
    Refusal,
    Rejected,
    default_batch_id,
)
from hazegrid.pipeline.features.photos import handle_photo
from hazegrid.pipeline.features.readings import PlainReadings
from hazegrid.runtime.service import Service
from hazegrid.storage import blocks, erasures
from hazegrid.storage.photos import erase_photos
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

PART_BYTES = 600_000  # once a message's records exceed this, the rest go in a further message
MAX_ID_LENGTH, MAX_REF_LENGTH = 128, 200  # of a batch's id and a record's ref, in a refusal
KINDS: dict[str, type[BatchRecord]] = {
    "stations": Station,
    "readings": Reading,
    "weather": Weather,
    "weather_forecasts": WeatherForecast,
    "traffic": Traffic,
    "pois": Poi,
}

# The outgoing message's field for a record, the record (None if it is refused), and its refusals.
Validated = tuple[str, BaseModel | ValidReading | None, list[Refusal]]


class _LenientHeader(BaseModel):
    """The fields needed to route or reject a message. Any JSON object is valid for this model."""

    type: Any = "batch"
    id: Any = None
    device_id: Any = None
    stored_at: Any = None
    reports: Any = None


class Features(Service[bytes]):
    """Validates the ingest topic's batches and photos, and passes on what is usable."""

    name = "features"

    def decode(self, raw: bytes) -> bytes:
        return raw  # anyone may have written it, so bad input must be refused and not parked

    def handle(self, message: bytes) -> Iterator[Message]:
        """Yields the messages for `grid` and `crowd`, and a `Rejected` for each refusal."""
        batch_id = default_batch_id(message)
        if len(message) > MAX_BATCH_BYTES:
            reason = f"the batch is over {MAX_BATCH_BYTES:,} bytes; split it"
            yield Rejected(region="", batch=batch_id, code="limit", reason=reason)
            return
        header = _LenientHeader()
        try:
            header = _LenientHeader.model_validate_json(message)
            batch = (Photo if header.type == "photo" else Batch).model_validate_json(message)
        except ValidationError as error:
            if isinstance(key := header.stored_at, str) and re.fullmatch(INBOX_KEY, key):
                self.store.delete(key)
            # Refusals go on a public topic, so they must not quote a contributor's id or position.
            personal = header.type != "batch" or header.device_id or header.reports
            reason = explain(error, quote=not personal)
            batch_id = header.id[:MAX_ID_LENGTH] if isinstance(header.id, str) else batch_id
            yield Rejected(region="", batch=batch_id, code="malformed", reason=reason)
            return
        batch_id = batch.id or batch_id
        if isinstance(batch, Photo):
            for output in handle_photo(self.store, batch, batch_id):
                yield _unless_erased(self.store, output)
        elif not (region := find_region(self.store, batch.region)):
            reason = f"there is no region named {batch.region}"
            yield Rejected(region="", batch=batch_id, code="unknown", reason=reason)
        elif reason := region.retired_reason:
            yield Rejected(region=region.name, batch=batch_id, code="retired", reason=reason)
        else:
            yield from _route(batch, batch_id, region, self.store)


def _unless_erased(store: Store, photo: Message) -> Message:
    """Refuses an erased device's photo whose time was not known until it had been examined."""
    if isinstance(photo, PhotoFeatures) and erasures.is_erased(store, photo.device, photo.time):
        erase_photos(store, photo.photo)
        why = erased_refusal()
        return Verdict(region="", photo=photo.photo, code=why.code, reason=why.reason)
    return photo


def _route(batch: Batch, batch_id: str, region: Region, store: Store) -> Iterator[Message]:
    """Validates a batch's records. Reports go to `crowd`, and all the others to `grid`."""
    blank = Receipt(region=region.name, batch=batch_id)
    has_records = any(getattr(batch, field) for field in KINDS)
    if has_records or not batch.reports:
        part = ValidRecords(region=region.name, mode=batch.mode, receipt=blank.model_copy())
        part.receipt.half = "records" if batch.reports else None
        yield from _in_parts(part, _records(batch, region))
    if batch.reports:
        reports = CrowdReports(region=region.name, receipt=blank.model_copy())
        reports.receipt.half = "reports" if has_records else None
        yield from _in_parts(reports, _reports(batch, region, store))


def _records(batch: Batch, region: Region) -> Iterator[Validated]:
    """Validates each of a batch's records, except for its reports."""
    plain = PlainReadings(region)
    for field, kind in KINDS.items():
        for index, data in enumerate(getattr(batch, field)):
            place = f"{field}[{index}]"
            if kind is Reading and (reading := plain.accept(data, place)):
                yield field, reading, []
                continue
            record, refusals = validate(kind, data, place, region)
            yield field, ValidReading.of(record) if type(record) is Reading else record, refusals


def _reports(batch: Batch, region: Region, store: Store) -> Iterator[Validated]:
    """Validates a batch's reports, and refuses those that are blocked or erased.

    In a valid report, the device's id is replaced by its code, and the position is blurred.
    """
    is_blocked, is_erased = blocks.block_checker(store), erasures.erasure_checker(store)
    for index, data in enumerate(batch.reports):
        report, refusals = validate(Report, data, f"reports[{index}]", region)
        if not isinstance(report, Report):
            yield "reports", None, refusals
        elif is_blocked(device := device_code(report.device_id)) or is_erased(device, report.time):
            why = blocks.refusal() if is_blocked(device) else erased_refusal()
            yield "reports", None, [Refusal(record=report.ref, code=why.code, reason=why.reason)]
        else:
            cell = region.cells.at(report.lat, report.lon)
            position = region.blurred(report.lat, report.lon)
            valid = CrowdReport(**dict(report), device=device, cell=cell, position=position)
            yield "reports", valid, []


def _in_parts(
    empty: ValidRecords | CrowdReports, results: Iterator[Validated]
) -> Iterator[Message]:
    """Packs valid records into copies of `empty`, starting a new one after `PART_BYTES`.

    Yields those messages, and a `Rejected` for each refusal.
    """
    part, size, batch = empty.model_copy(deep=True), 0, empty.receipt.batch
    for field, record, refusals in results:
        if refusals:
            yield from (Rejected(region=part.region, batch=batch, **dict(r)) for r in refusals)
            part.receipt.include(Outcome(batch=batch, refused=record is None, refusals=refusals))
        if record is None:
            continue
        getattr(part, field).append(record)
        size += _encoded_size(record)
        if size > PART_BYTES:
            part.last_part = False
            yield part
            part, size = empty.model_copy(deep=True), 0
    yield part


def _encoded_size(record: BaseModel | ValidReading) -> int:
    if isinstance(record, tuple):
        return len(orjson.dumps(record[:]))  # as a plain tuple
    return len(to_json(record, exclude_none=True))


def validate(
    kind: type[BatchRecord], data: Any, place: str, region: Region
) -> tuple[BatchRecord | None, list[Refusal]]:
    """Validates one record, and returns it (or None) together with any refusals.

    An invalid measurement is dropped alone, so a broken ozone sensor costs no PM2.5 reading.
    Refusals name the record by its `ref`, or else by `place`, such as `readings[3]`.
    """
    if not isinstance(data, dict):
        return None, [Refusal(record=place, code="invalid", reason="a record is a JSON object")]
    ref = str(data.get("ref") or place)[:MAX_REF_LENGTH]
    data = {name: value for name, value in data.items() if value is not None} | {"ref": ref}
    try:
        return kind.model_validate(data, context=region), []
    except ValidationError as error:
        errors, reason = error.errors(), explain(error, quote=kind is not Report)
    invalid = {each["loc"][0] if each["loc"] else None for each in errors}
    if invalid <= {*kind.measures, *kind.extras}:
        dropped = [
            Refusal(record=ref, code="value-dropped", reason=describe_error(e)) for e in errors
        ]
        with suppress(ValidationError):
            return kind.model_validate(data | dict.fromkeys(invalid), context=region), dropped
    return None, [Refusal(record=ref, code="invalid", reason=reason)]
