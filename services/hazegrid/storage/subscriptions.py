"""Stores residents' push subscriptions, in shards that `ingest` and `notify` both update.

A device's subscription, and the push that waits for it, are in the one shard that is named by the
first digits of the device's code. They are stored nowhere else, so one write erases them.
"""

from collections.abc import Callable

from hazegrid.domain.subscriptions import Subscription
from hazegrid.formats import Format
from hazegrid.storage.damage import Damaged, find
from hazegrid.storage.store import Store
from hazegrid.storage.updates import update

FOLDER = "subscriptions"
SHARD_DIGITS = 2  # of a code, in hexadecimal, which makes 256 shards
MAX_IN_SHARD = 500  # for one region, which makes room for over 100,000 in all

Shard = dict[str, Subscription]  # by the device's code

SHARD = Format("subscriptions", Shard)


class Full(Exception):
    """A region has as many subscriptions as it may."""


def shard_of(device: str) -> str:
    return device[:SHARD_DIGITS]


def shard_names(store: Store) -> list[str]:
    return [name for name in store.names(FOLDER) if len(name) == SHARD_DIGITS]


def update_shard(store: Store, name: str, change: Callable[[Shard], object]) -> Shard:
    """Applies `change` to a shard, as `storage.updates.update` does, and returns the result."""
    return update(store, f"{FOLDER}/{name}", SHARD, dict, change)


def find_subscription(store: Store, device: str) -> Subscription | None:
    return (find(store, f"{FOLDER}/{shard_of(device)}", SHARD.load) or {}).get(device)


def subscribe(store: Store, device: str, wanted: Subscription) -> None:
    """Stores a device's subscription in place of any earlier one. Raises `Full`."""

    def replace(shard: Shard) -> None:
        earlier = shard.pop(device, None)
        if sum(each.region == wanted.region for each in shard.values()) >= MAX_IN_SHARD:
            raise Full
        shard[device] = new = wanted.model_copy()
        if earlier and new.continues(earlier):
            new.last, new.delivered = earlier.last, earlier.delivered

    update_shard(store, shard_of(device), replace)


def unsubscribe(store: Store, device: str) -> None:
    update_shard(store, shard_of(device), lambda shard: shard.pop(device, None))


def erase(store: Store, device: str) -> None:
    """Unsubscribes a device. A damaged shard is deleted, as its bytes may still hold the device."""
    try:
        unsubscribe(store, device)
    except Damaged:
        store.delete(f"{FOLDER}/{shard_of(device)}")
