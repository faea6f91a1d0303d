"""The regions of a deployment, as kept in the object store."""

from pydantic_core import to_json

from hazegrid.domain.region import Region, is_region_name
from hazegrid.formats import Format
from hazegrid.formats.envelope import Unreadable
from hazegrid.storage.damage import Damaged, reading
from hazegrid.storage.store import Store

REGION = Format("region", Region, {2: []})


def region_key(name: str, *parts: str) -> str:
    return "/".join(("regions", name, *parts))


def find_region(store: Store, name: str) -> Region | None:
    """Raises `Damaged`."""
    if not is_region_name(name):
        return None
    try:
        stored = store.get(key := region_key(name, "region.json"))
    except NotADirectoryError:  # a stray file among the regions
        return None
    with reading(key):
        region = None if stored is None else REGION.load(stored)
        if region and region.name != name:
            raise Unreadable(f"it holds the settings of {region.name}")
    return region


def all_regions(store: Store) -> list[Region]:
    """Without those whose settings are damaged, so that the rest can still be served."""
    return _sound_and_damaged(store)[0]


def require_none_damaged(store: Store) -> None:
    """Before saying that no region fits: the one that does may be damaged. Raises `Damaged`."""
    if damaged := _sound_and_damaged(store)[1]:
        raise damaged[0]


def _sound_and_damaged(store: Store) -> tuple[list[Region], list[Damaged]]:
    sound, damaged = [], []
    for name in store.names("regions"):
        try:
            sound += [region] if (region := find_region(store, name)) else []
        except Damaged as error:
            damaged.append(error)
    return sound, damaged


def replay_key(region: str) -> str:
    """Of the mark that a region's map was made by a replay."""
    return region_key(region, "replay")


def save_region(store: Store, region: Region) -> None:
    text = to_json(dict(region))  # with its alerts
    store.put(region_key(region.name, "region.json"), REGION.wrap(text))
