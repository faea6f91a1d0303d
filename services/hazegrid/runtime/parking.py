"""The dead-letter store: messages that a service failed on, each with a note of why.

`parked/ID` holds the message, and `parked/notes/ID` the note. An operator can send a parked message
again, or drop it.
"""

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
from hazegrid.formats.attachments import has_attachments, without_field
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
MAX_REGION_CHARS, MAX_ERROR_CHARS = 64, 1000
THIS_PROCESS = secrets.token_hex(8).encode()


def park(store: Store, service: str, delivery: Delivery, error: str, personal: bool) -> Parked:
    """Stores a failed message with a note of why it failed, and returns the note.

    `personal` says that the message holds a contributor's data. The call is safe to repeat.
    """
    region = delivery.envelope.region[:MAX_REGION_CHARS]
    if personal and not (is_region_name(region) and store.names(region_key(region))):
        region = ""  # on the ingest topic, a key may name a photo or a device
    parked = Parked(
        id=_id_of(delivery),
        region=region,
        service=service,
        time=datetime.fromtimestamp(delivery.since, UTC),
        error=error[:MAX_ERROR_CHARS],
        personal=personal,
    )
    store.put(parked.stored_at, delivery.envelope.value)
    store.put(f"{NOTES}/{parked.id}", parked.encode())
    return parked


def count_parked(store: Store) -> int:
    return len(_ids(store))


def all_parked(store: Store) -> list[Parked]:
    """Returns the note of each parked message, oldest first."""
    found = []
    for key in (f"{NOTES}/{name}" for name in _ids(store)):
        with suppress(Damaged):  # a damaged note is logged, and must not hide the others
            found.append(find(store, key, _decode_note))
    return sorted(filter(None, found), key=lambda parked: parked.time)


def _ids(store: Store) -> list[str]:
    """Returns the ids of the parked messages, from their notes. Stray files are ignored."""
    return [name for name in store.names(NOTES) if re.fullmatch("[0-9a-f]{16}", name)]


def _decode_note(stored: bytes) -> Parked:
    with decoding("note"):
        return Parked.model_validate_json(stored)


def send_again(publish: Callable[[list[Envelope]], None], store: Store, some: list[Parked]) -> None:
    """Publishes each parked message on its service's topic, and then drops it from the store."""
    for parked in some:
        if (raw := store.get(parked.stored_at)) is None:
            raise FileNotFoundError(f"{parked.stored_at} is gone from the store")
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            raw = _without_origin(raw)  # or its service would take it for a repeat
        publish([Envelope(READ_BY[parked.service], parked.region, raw, time.time())])
        drop(store, parked)


def _without_origin(raw: bytes) -> bytes:
    if has_attachments(raw):
        return without_field(raw, "origin")
    fields = json.loads(raw)
    del fields["origin"]
    return _encoded(fields)


def drop(store: Store, parked: Parked) -> None:
    store.delete(parked.stored_at)
    store.delete(f"{NOTES}/{parked.id}")


def delete_old_personal(store: Store, before: datetime) -> None:
    """Deletes the parked messages from before a time that hold contributors' data.

    It also deletes the records from before that time that `attempt` wrote to count crashes.
    """
    store.delete_older(ATTEMPTS, before)
    for parked in all_parked(store):
        if parked.personal and parked.time < before:
            drop(store, parked)


def erase_device(store: Store, device: str) -> list[dict[str, Any]]:
    """Removes a device's data from all parked messages. `device` is its code (its id's hash).

    Other senders' records in the same message stay parked. A message with no other records is
    deleted, along with any photo file that it refers to. Returns the JSON fields of each deleted
    message.
    """
    dropped = []
    for name in store.names("parked"):  # not through the notes, which a crash may leave unwritten
        if (key := f"parked/{name}") in (NOTES, ATTEMPTS):
            continue
        if not _mentions(raw := store.get(key) or b"", device):
            continue
        fields = _fields_of(raw)
        for kind in ("reports", "claims"):  # release 0.1.0 used the second name on `crowd`'s topic
            if isinstance(records := fields.get(kind), list):
                fields[kind] = [each for each in records if not _mentions(_encoded(each), device)]
        has_records = any(each and isinstance(each, list) for each in fields.values())
        if has_records and not _mentions(rest := _encoded(fields), device):
            store.put(key, rest)
            continue
        if isinstance(file := fields.get("stored_at"), str) and re.fullmatch(INBOX_KEY, file):
            store.delete(file)
        store.delete(f"{NOTES}/{name}")  # first, as only the message names the device
        store.delete(key)
        dropped.append(fields)
    return dropped


def _mentions(raw: bytes, device: str) -> bool:
    """Says whether a message holds the device code `device`, or a device id that hashes to it.

    The message need not be valid JSON.
    """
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
    """Records in the store that this process is handling a message, for the length of the block.

    A crash, or an error such as `MemoryError`, leaves the record behind. The value yielded is how
    many other processes have crashed on this message.
    """
    key = f"{ATTEMPTS}/{_id_of(delivery)}"
    others = set((store.get(key) or b"").split()) - {THIS_PROCESS}
    store.put(key, b" ".join([*others, THIS_PROCESS]))
    try:
        yield len(others)
    except (OSError, GeneratorExit, FromNewerRelease):  # none of these is a crash
        with suppress(OSError):
            store.delete(key)
        raise
    store.delete(key)


def _id_of(delivery: Delivery) -> str:
    position = f"{delivery.log} {delivery.offset} ".encode()
    return hashlib.sha256(position + delivery.envelope.value).hexdigest()[:16]
