"""The regions of a deployment, as kept in the object store."""

from pydantic_core import to_json

from hazegrid.domain.region import Region, is_region_name
from hazegrid.runtime.store import Store
from hazegrid.storage import Format

REGION = Format("region", Region, {2: []})


def region_key(name: str, *parts: str) -> str:
    return "/".join(("regions", name, *parts))


def find_region(store: Store, name: str) -> Region | None:
    stored = is_region_name(name) and store.get(region_key(name, "region.json"))
    return REGION.load(stored) if stored else None


def all_regions(store: Store) -> list[Region]:
    return [region for name in store.names("regions") if (region := find_region(store, name))]


def replay_key(region: str) -> str:
    """Of the mark that a region's map was made by a replay."""
    return region_key(region, "replay")


def save_region(store: Store, region: Region) -> None:
    text = to_json(dict(region))  # with its alerts
    store.put(region_key(region.name, "region.json"), REGION.wrap(text))
