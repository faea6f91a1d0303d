"""Messages that a service failed on, as kept in the object store."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from hazegrid.domain.devices import device_code
from hazegrid.domain.region import is_region_name
from hazegrid.formats.envelope import FromNewerRelease, decoding
from hazegrid.messages.base import Parked
from hazegrid.messages.photos import INBOX_KEY
from hazegrid.messages.topics import READ_BY
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

NOTES = "parked/notes"
ATTEMPTS = "parked/attempts"
FOLDERS = ("parked", NOTES)
DEVICE_ID = re.compile(rb'"device_id"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d+)')
THIS_PROCESS = secrets.token_hex(8).encode()


def park(store: Store, service: str, delivery: Delivery, error: str, personal: bool) -> Parked:
    region = delivery.envelope.region[:64]
    if personal and not (is_region_name(region) and store.names(region_key(region))):
        region = ""  # on the ingest topic, a key may name a photo or a device
    parked = Parked(
        id=_id_of(delivery),
        region=region,
        service=service,
        time=datetime.fromtimestamp(delivery.since, UTC),
        error=error[:1000],
        personal=personal,
    )
    store.put(parked.stored_at, delivery.envelope.value)
    store.put(f"{NOTES}/{parked.id}", parked.encode())
    return parked


def count_parked(store: Store) -> int:
    return len(_ids(store))


def all_parked(store: Store) -> list[Parked]:
    """Oldest first."""
    found = []
    for key in (f"{NOTES}/{name}" for name in _ids(store)):
        with suppress(Damaged):  # it is logged, and must not hide the others
            found.append(find(store, key, _decode_note))
    return sorted(filter(None, found), key=lambda parked: parked.time)


def _ids(store: Store) -> list[str]:
    """Anything else in the folder is not ours."""
    return [name for name in store.names(NOTES) if re.fullmatch("[0-9a-f]{16}", name)]


def _decode_note(stored: bytes) -> Parked:
    with decoding("note"):
        return Parked.model_validate_json(stored)


def send_again(publish: Callable[[list[Envelope]], None], store: Store, some: list[Parked]) -> None:
    for parked in some:
        if (raw := store.get(parked.stored_at)) is None:
            raise FileNotFoundError(f"{parked.stored_at} is gone from the store")
        with suppress(ValueError, TypeError, KeyError):
            fields = json.loads(raw)
            del fields["origin"]  # or its service would take it for a repeat
            raw = _encoded(fields)
        publish([Envelope(READ_BY[parked.service], parked.region, raw, time.time())])
        drop(store, parked)


def drop(store: Store, parked: Parked) -> None:
    store.delete(parked.stored_at)
    store.delete(f"{NOTES}/{parked.id}")


def forget_personal(store: Store, before: datetime) -> None:
    store.delete_older(ATTEMPTS, before)
    for parked in all_parked(store):
        if parked.personal and parked.time < before:
            drop(store, parked)


def erase_device(store: Store, device: str) -> list[dict[str, Any]]:
    """Others' records in the same message stay parked. Returns the messages that went whole."""
    dropped = []
    for name in store.names("parked"):  # not by their notes: a crash may have left one without
        if (key := f"parked/{name}") in (NOTES, ATTEMPTS):
            continue
        if not _names(raw := store.get(key) or b"", device):
            continue
        fields = _fields_of(raw)
        for kind in ("reports", "claims"):
            if isinstance(records := fields.get(kind), list):
                fields[kind] = [each for each in records if not _names(_encoded(each), device)]
        has_records = any(each and isinstance(each, list) for each in fields.values())
        if has_records and not _names(rest := _encoded(fields), device):
            store.put(key, rest)
            continue
        if isinstance(file := fields.get("stored_at"), str) and re.fullmatch(INBOX_KEY, file):
            store.delete(file)
        store.delete(f"{NOTES}/{name}")  # first, as only the message can be found again
        store.delete(key)
        dropped.append(fields)
    return dropped


def _names(raw: bytes, device: str) -> bool:
    """Whether it holds that code, or an id that has it. It need not be valid JSON."""
    for quoted in DEVICE_ID.findall(raw):
        with suppress(ValueError):
            given = str(json.loads(quoted))
            if device in (device_code(given), device_code(given.strip())):
                return True
    return device.encode() in raw


def _fields_of(raw: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(raw), dict):
            return fields
    return {}


def _encoded(fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


@contextmanager
def attempt(store: Store, delivery: Delivery) -> Iterator[int]:
    """Yields how many other processes have died with this message in hand."""
    key = f"{ATTEMPTS}/{_id_of(delivery)}"
    others = set((store.get(key) or b"").split()) - {THIS_PROCESS}
    store.put(key, b" ".join([*others, THIS_PROCESS]))
    try:
        yield len(others)
    except (OSError, GeneratorExit, FromNewerRelease):  # none of these is a death
        with suppress(OSError):
            store.delete(key)
        raise
    store.delete(key)


def _id_of(delivery: Delivery) -> str:
    place = f"{delivery.log} {delivery.offset} ".encode()
    return hashlib.sha256(place + delivery.envelope.value).hexdigest()[:16]
