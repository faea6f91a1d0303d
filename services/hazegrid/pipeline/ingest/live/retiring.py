"""Looks after the regions that were live, and that no city folder keeps live any more."""

from collections.abc import Collection
from datetime import UTC, datetime

from hazegrid.messages.grid import Expiry
from hazegrid.pipeline.ingest.live.loading import has_run
from hazegrid.runtime.bus import Bus, Envelope
from hazegrid.runtime.console import say
from hazegrid.storage.regions import all_regions, save_region
from hazegrid.storage.store import Store


def retire_all_but(store: Store, live: Collection[str]) -> None:
    """A live one loses its mark, which a replica with an older list of cities may have set."""
    for region in all_regions(store):
        if region.name in live and region.retired:
            save_region(store, region.model_copy(update={"retired": None}))
        elif region.name not in live and not region.retired and has_run(store, region.name):
            save_region(store, region.model_copy(update={"retired": datetime.now(UTC)}))
            say(f"{region.name} is retired, as no city folder has that name. Its history stays.")


def expire_retired(bus: Bus, store: Store) -> None:
    now, names = datetime.now(UTC), [each.name for each in all_regions(store) if each.retired]
    bus.publish([Envelope.of(Expiry(region=name, time=now)) for name in names])
