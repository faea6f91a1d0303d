"""Contributors' requests to erase their devices' data, as kept in the object store.

Here `device` is always a device's code, which is a plain hash of its id. Records are named by a
second hash: an HMAC of that code under a secret key (`keyed_hash`).

A request, which holds the code, is pending until the services `features`, `crowd` and `grid` have
caught up with it and the device's files are deleted. Only the record of its time outlasts it, and
that expires three days after the request.
"""

import hmac
import logging
from collections.abc import Callable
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
    """A device's request that all it sent up to `time` be erased."""

    device: str  # the device's code
    time: datetime
    # The regions that it has been sent to. A retry needs them, as the index of contributors drops a
    # region once `crowd` has erased the device, even if `grid` then fails to.
    regions: frozenset[str] = frozenset()

    @property
    def identity(self) -> tuple[str, datetime]:
        return self.device, self.time


ERASURE = Format("erasure", Erasure)
ERASURE_TIME = Format("erasure time", datetime)


def keyed_hash(store: Store, device: str) -> str:
    """Returns an HMAC of a device's code, from which the code cannot be read back."""
    return hmac.digest(_key(store), device.encode(), "sha256").hex()[:HASH_DIGITS]


def request(store: Store, erasure: Erasure) -> None:
    """Stores a pending request for erasure, and a separate record of its time that outlasts it."""
    store.put(f"{TIMES}/{keyed_hash(store, erasure.device)}", ERASURE_TIME.dump(erasure.time))
    save_pending(store, erasure)


def save_pending(store: Store, erasure: Erasure) -> None:
    store.put(f"{PENDING}/{keyed_hash(store, erasure.device)}", ERASURE.dump(erasure))


def find_pending(store: Store, device: str) -> Erasure | None:
    return _read(store, ERASURE, f"{PENDING}/{keyed_hash(store, device)}")


def all_pending(store: Store) -> list[Erasure]:
    found = (_read(store, ERASURE, f"{PENDING}/{name}") for name in store.names(PENDING))
    return [erasure for erasure in found if erasure]


def finish(store: Store, erasure: Erasure) -> None:
    """Deletes an erasure request that has been carried out. The record of its time is kept."""
    store.delete(f"{PENDING}/{keyed_hash(store, erasure.device)}")


def erased_at(store: Store, device: str) -> datetime | None:
    """Returns when a device last asked to be erased, if that was in the last few days."""
    return _read(store, ERASURE_TIME, f"{TIMES}/{keyed_hash(store, device)}")


def is_erased(store: Store, device: str, *times: datetime | None) -> bool:
    """Says whether a device's record that has these times falls under its request for erasure.

    It does if any of the times is at or before that of the request. A time with no UTC offset is
    ignored here, and left for the `crowd` service to check.
    """
    erased = erased_at(store, device)
    return any(erased and time and time.tzinfo and time <= erased for time in times)


def erasure_checker(store: Store) -> Callable[[str, datetime], bool]:
    """Returns a function like `is_erased`, which checks many devices with few store requests."""
    names = set(store.names(TIMES))
    return lambda device, time: (
        bool(names) and keyed_hash(store, device) in names and is_erased(store, device, time)
    )


def delete_old_times(store: Store, before: datetime, ahead: datetime) -> None:
    """Deletes the records of when devices were erased, if they are old or dated in the future.

    A record is old if it was stored before `before`. One whose time is later than `ahead` comes
    from a wrong clock, and would have its device's new data refused.
    """
    store.delete_older(TIMES, before)
    for key in (f"{TIMES}/{name}" for name in store.names(TIMES)):
        if (time := _read(store, ERASURE_TIME, key)) and time > ahead:
            store.delete(key)


def _read(store: Store, kind: Format[Content], key: str) -> Content | None:
    """Reads an erasure record, or returns None if it is absent or damaged.

    Damage is only logged, so that it does not stop other erasures.
    """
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
