"""The devices that the operator has blocked, in every region."""

from collections.abc import Callable

from hazegrid.domain.errors import Refused
from hazegrid.storage.erasures import keyed_hash
from hazegrid.storage.store import Store

BLOCKED = "blocked"


def block(store: Store, device: str) -> None:
    store.put(f"{BLOCKED}/{device}", b"")


def unblock(store: Store, device: str) -> None:
    """By its code, or by the keyed hash that an erasure left."""
    for name in (device, keyed_hash(store, device)):
        store.delete(f"{BLOCKED}/{name}")


def hash_code(store: Store, device: str) -> None:
    """A block outlasts an erasure, but its code does not."""
    if store.size(f"{BLOCKED}/{device}") is not None:
        block(store, keyed_hash(store, device))
        store.delete(f"{BLOCKED}/{device}")


def all_blocked(store: Store) -> list[str]:
    return store.names(BLOCKED)


def is_blocked(store: Store, device: str) -> bool:
    names = (device, keyed_hash(store, device))  # in this order, as `hash_code` may be at work
    return any(store.size(f"{BLOCKED}/{name}") is not None for name in names)


def blocked_test(store: Store) -> Callable[[str], bool]:
    """As `is_blocked`, for many devices with one request to the store."""
    names = set(all_blocked(store))
    return lambda device: bool(names) and (device in names or keyed_hash(store, device) in names)


def refusal() -> Refused:
    return Refused("blocked", "The operator of this map has blocked this device.")
