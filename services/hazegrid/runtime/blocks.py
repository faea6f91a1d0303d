"""The devices that the operator has blocked, in every region."""

from hazegrid.domain.faults import Refused
from hazegrid.runtime.store import Store

BLOCKED = "blocked"


def block(store: Store, device: str) -> None:
    store.put(f"{BLOCKED}/{device}", b"")


def unblock(store: Store, device: str) -> None:
    store.delete(f"{BLOCKED}/{device}")


def all_blocked(store: Store) -> list[str]:
    return store.names(BLOCKED)


def is_blocked(store: Store, device: str) -> bool:
    return store.size(f"{BLOCKED}/{device}") is not None


def refusal() -> Refused:
    return Refused("blocked", "The operator of this map has blocked this device.")
