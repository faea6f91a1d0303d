"""Marks a region as retired when no city folder keeps it live any more."""

from collections.abc import Collection
from datetime import UTC, datetime

from hazegrid.domain.region import Region
from hazegrid.messages.grid import Expiry
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.console import echo
from hazegrid.storage.regions import all_regions, region_key, save_region
from hazegrid.storage.store import Store


def has_run(store: Store, region: str) -> bool:
    """Returns whether a region has ever been loaded as a live city, and not only replayed."""
    return store.size(region_key(region, "loaded")) is not None


def unretire(store: Store, region: Region) -> Region:
    """Clears a stored region's retired mark, if it has one, and returns the region without it."""
    if region.retired:
        save_region(store, region := region.model_copy(update={"retired": None}))
    return region


def retire_all_but(store: Store, live: Collection[str]) -> None:
    """Retires each region that was once live and is not in `live`, and unretires those in it.

    A live region may have been retired by a replica that has an older list of cities.
    """
    for region in all_regions(store):
        if region.name in live:
            unretire(store, region)
        elif not region.retired and has_run(store, region.name):
            save_region(store, region.model_copy(update={"retired": datetime.now(UTC)}))
            echo(f"{region.name} is retired, as no city folder has that name. Its history stays.")


def expire_retired(bus: Bus, store: Store) -> None:
    """Sends the current time to each retired region, so that its personal data still expires.

    A retired region gets no ticks, so it gets an `Expiry` message on a private topic instead.
    """
    now, names = datetime.now(UTC), [each.name for each in all_regions(store) if each.retired]
    bus.publish([Envelope.of(Expiry(region=name, time=now)) for name in names])
