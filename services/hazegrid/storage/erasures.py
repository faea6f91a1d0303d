"""What the store holds about erasures. Once one is done, only a keyed hash names its device."""

import hmac
import logging
from datetime import datetime
from typing import TypeVar
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from hazegrid.domain.devices import HASH_DIGITS
from hazegrid.formats import Format
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.storage.secrets import stored_secret
from hazegrid.storage.store import Store

ERASURE_KEY = "erasure-key"  # not the device secret, which is replaced to revoke tokens
PENDING = "erasures/pending"
TIMES = "erasures/times"

Content = TypeVar("Content")

_keys: WeakKeyDictionary[Store, bytes] = WeakKeyDictionary()
logger = logging.getLogger(__name__)


class Erasure(BaseModel, frozen=True):
    device: str  # its code
    time: datetime


ERASURE = Format("erasure", Erasure)
ERASURE_TIME = Format("erasure time", datetime)


def keyed_hash(store: Store, device: str) -> str:
    """Of a device's code. It recognises the code if that comes again, and cannot give it back."""
    return hmac.digest(_key(store), device.encode(), "sha256").hex()[:HASH_DIGITS]


def request(store: Store, erasure: Erasure) -> None:
    name = keyed_hash(store, erasure.device)
    store.put(f"{TIMES}/{name}", ERASURE_TIME.dump(erasure.time))
    store.put(f"{PENDING}/{name}", ERASURE.dump(erasure))


def find_pending(store: Store, device: str) -> Erasure | None:
    return _read(store, ERASURE, f"{PENDING}/{keyed_hash(store, device)}")


def all_pending(store: Store) -> list[Erasure]:
    found = (_read(store, ERASURE, f"{PENDING}/{name}") for name in store.names(PENDING))
    return [erasure for erasure in found if erasure]


def finish(store: Store, erasure: Erasure) -> None:
    store.delete(f"{PENDING}/{keyed_hash(store, erasure.device)}")


def erased_at(store: Store, device: str) -> datetime | None:
    """When it last asked, if that was in the last few days."""
    return _read(store, ERASURE_TIME, f"{TIMES}/{keyed_hash(store, device)}")


def is_erased(store: Store, device: str, *times: datetime | None) -> bool:
    """Whether any of these is from before its erasure. One with no offset is left to `crowd`."""
    erased = erased_at(store, device)
    return any(erased and time and time.tzinfo and time <= erased for time in times)


def forget_times(store: Store, before: datetime, ahead: datetime) -> None:
    """Those past `ahead` are from a wrong clock, and would lock their devices out."""
    store.delete_older(TIMES, before)
    for key in (f"{TIMES}/{name}" for name in store.names(TIMES)):
        if (time := _read(store, ERASURE_TIME, key)) and time > ahead:
            store.delete(key)


def _read(store: Store, kind: Format[Content], key: str) -> Content | None:
    """A damaged one must stop no other erasure. Its device's next request replaces it."""
    try:
        return kind.load(stored) if (stored := store.get(key)) else None
    except FromNewerRelease:
        raise
    except Unreadable as error:
        logger.error("%s: %s", key, error)
        return None


def _key(store: Store) -> bytes:
    if store not in _keys:
        _keys[store] = stored_secret(store, ERASURE_KEY).encode()
    return _keys[store]
