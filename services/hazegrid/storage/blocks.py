"""The devices that the operator has blocked. A block holds in every region.

Each block is an empty object, named by the device's code, which is a hash of its id. After an
erasure, the name is an HMAC of that code (`erasures.keyed_hash`).
"""

from collections.abc import Callable

from hazegrid.domain.errors import Refused
from hazegrid.storage.erasures import keyed_hash
from hazegrid.storage.store import Store

BLOCKED = "blocked"


def block(store: Store, device: str) -> None:
    store.put(f"{BLOCKED}/{device}", b"")


def unblock(store: Store, device: str) -> None:
    """Unblocks a device, given its code or the keyed hash that replaced the code at an erasure."""
    for name in (device, keyed_hash(store, device)):
        store.delete(f"{BLOCKED}/{name}")


def pseudonymise(store: Store, device: str) -> None:
    """Replaces a blocked device's code with its keyed hash, so the block outlasts an erasure."""
    if store.size(f"{BLOCKED}/{device}") is not None:
        block(store, keyed_hash(store, device))
        store.delete(f"{BLOCKED}/{device}")


def all_blocked(store: Store) -> list[str]:
    """Returns the code or keyed hash of each blocked device."""
    return store.names(BLOCKED)


def is_blocked(store: Store, device: str) -> bool:
    names = (device, keyed_hash(store, device))  # in this order, as `pseudonymise` may be at work
    return any(store.size(f"{BLOCKED}/{name}") is not None for name in names)


def block_checker(store: Store) -> Callable[[str], bool]:
    """Returns a function like `is_blocked`, which checks many devices with one store request."""
    names = set(all_blocked(store))
    return lambda device: bool(names) and (device in names or keyed_hash(store, device) in names)


def refusal() -> Refused:
    """Returns the refusal that a blocked device's input gets."""
    return Refused("blocked", "The operator of this map has blocked this device.")
