"""Stores contributors' events, in a document for each three-hour bin in which some start."""

from hazegrid.domain.region import Region
from hazegrid.formats import Format
from hazegrid.messages.public import Event
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

EVENTS = Format("events", list[Event])


def find_events(store: Store, region: Region, hour: int) -> list[Event]:
    """Returns a region's events that start in the three-hour bin that contains this hour."""
    return find(store, _key(region, hour), EVENTS.load) or []


def save_events(store: Store, region: Region, hour: int, events: list[Event]) -> None:
    """Replaces a region's events that start in the three-hour bin that contains this hour."""
    store.put(_key(region, hour), EVENTS.dump(events))


def _key(region: Region, hour: int) -> str:
    start = region.start_of(region.time_bin(hour).start)
    return region_key(region.name, "events", f"{start:%F/%H%M}.json")
