"""The one place where input is validated, whether it came by HTTP, from a file or from Kafka."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from hazegrid.domain.faults import describe, explain
from hazegrid.domain.internal import MOST_REFUSALS_QUOTED, Observations
from hazegrid.domain.messages import (
    MOST_BATCH_BYTES,
    Batch,
    Message,
    Refusal,
    Rejected,
    Topic,
    default_batch_id,
)
from hazegrid.domain.photos import INBOX_KEY, Photo
from hazegrid.domain.records import Reading, Record, Station, Weather
from hazegrid.domain.region import Region
from hazegrid.features.sightings import handle_photo
from hazegrid.runtime.regions import find_region
from hazegrid.runtime.service import Service

PART_BYTES = 600_000
KINDS: dict[str, type[Record]] = {"stations": Station, "readings": Reading, "weather": Weather}


class _Outline(BaseModel):
    """What can be made out of any JSON object, however faulty."""

    type: Any = "batch"
    id: Any = None
    device_id: Any = None
    stored_at: Any = None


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
            reason = explain(error, quote=outline.type == "batch" and not outline.device_id)
            batch_id = outline.id[:128] if isinstance(outline.id, str) else batch_id
            yield Rejected(region="", batch=batch_id, code="malformed", reason=reason)
            return
        batch_id = batch.id or batch_id
        if isinstance(batch, Photo):
            yield from handle_photo(self.store, batch, batch_id)
        elif region := find_region(self.store, batch.region):
            yield from _sort(batch, batch_id, region)
        else:
            reason = f"there is no region named {batch.region}"
            yield Rejected(region="", batch=batch_id, code="unknown", reason=reason)


def _sort(batch: Batch, batch_id: str, region: Region) -> Iterator[Message]:
    part, size = Observations(region=region.name, batch=batch_id), 0
    for field, kind in KINDS.items():
        for index, data in enumerate(getattr(batch, field)):
            record, refusals = validate(kind, data, f"{field}[{index}]", region)
            for refusal in refusals:
                yield Rejected(region=region.name, batch=batch_id, **dict(refusal))
            part.refusals += refusals[: MOST_REFUSALS_QUOTED - len(part.refusals)]
            if record is None:
                part.refused += 1
                continue
            getattr(part, field).append(record)
            size += len(record.model_dump_json(exclude_none=True).encode())
            if size > PART_BYTES:
                part.last_part = False
                yield part
                part, size = Observations(region=region.name, batch=batch_id), 0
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
        faults, whole = error.errors(), Refusal(record=ref, code="invalid", reason=explain(error))
    faulty = {fault["loc"][0] if fault["loc"] else None for fault in faults}
    if not faulty <= set(kind.measures):
        return None, [whole]
    try:
        record = kind.model_validate(data | dict.fromkeys(faulty), context=region)
    except ValidationError:
        return None, [whole]
    return record, [Refusal(record=ref, code="value-dropped", reason=describe(f)) for f in faults]
