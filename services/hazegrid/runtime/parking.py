"""Messages that a service failed on, as kept in the object store."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from hazegrid.domain.internal.base import Parked
from hazegrid.runtime.bus import READ_BY, Delivery, Envelope
from hazegrid.runtime.store import Store
from hazegrid.sealed import FromNewerRelease

NOTES = "parked/notes"
ATTEMPTS = "parked/attempts"
THIS_PROCESS = secrets.token_hex(8).encode()


def park(store: Store, service: str, delivery: Delivery, error: str, personal: bool) -> Parked:
    parked = Parked(
        id=_id_of(delivery),
        region=delivery.envelope.region[:64],
        service=service,
        time=datetime.fromtimestamp(delivery.since, UTC),
        error=error[:1000],
        personal=personal,
    )
    store.put(parked.stored_at, delivery.envelope.value)
    store.put(f"{NOTES}/{parked.id}", parked.encode())
    return parked


def count_parked(store: Store) -> int:
    return len(store.names(NOTES))


def all_parked(store: Store) -> list[Parked]:
    """Oldest first."""
    notes = filter(None, (store.get(f"{NOTES}/{name}") for name in store.names(NOTES)))
    return sorted(map(Parked.model_validate_json, notes), key=lambda parked: parked.time)


def send_again(publish: Callable[[list[Envelope]], None], store: Store, some: list[Parked]) -> None:
    for parked in some:
        if (raw := store.get(parked.stored_at)) is None:
            raise FileNotFoundError(f"{parked.stored_at} is gone from the store")
        with suppress(ValueError, TypeError, KeyError):
            fields = json.loads(raw)
            del fields["origin"]  # or its service would take it for a repeat
            raw = json.dumps(fields, separators=(",", ":")).encode()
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
