"""Each region's settings in the object store, and the keys of the objects that a region owns."""

from functools import lru_cache
from typing import NamedTuple

from pydantic_core import to_json

from hazegrid.domain.region import Region, is_region_name
from hazegrid.formats import Format
from hazegrid.formats.envelope import Unreadable
from hazegrid.storage.damage import Damaged, reading
from hazegrid.storage.store import Store

REGION = Format("region", Region, {2: []})
# Nearly every request reads a region, and validating one with many alerts is slow.
_decode = lru_cache(maxsize=32)(REGION.load)


class RegionListing(NamedTuple):
    """The regions whose settings could be read, and an error for each of the others."""

    readable: list[Region]
    damaged: list[Damaged]

    def require_none_damaged(self) -> None:
        """Raises `Damaged` if any region's settings could not be read.

        Call it before telling a client that no region matches, as the damaged one might have
        matched.
        """
        if self.damaged:
            raise self.damaged[0]


def region_key(name: str, *parts: str) -> str:
    return "/".join(("regions", name, *parts))


def find_region(store: Store, name: str) -> Region | None:
    """Returns a region's settings, or None if there is no such region.

    Raises `Damaged` if the settings cannot be read.
    """
    if not is_region_name(name):
        return None
    try:
        stored = store.get(key := region_key(name, "region.json"))
    except NotADirectoryError:  # a stray file among the regions
        return None
    with reading(key):
        region = None if stored is None else _decode(stored)
        if region and region.name != name:
            raise Unreadable(f"it holds the settings of {region.name}")
    return region


def list_regions(store: Store) -> RegionListing:
    """Reads every region's settings, and returns the readable ones and the errors of the others."""
    listing = RegionListing([], [])
    for name in store.names("regions"):
        try:
            listing.readable.extend(filter(None, [find_region(store, name)]))
        except Damaged as error:
            listing.damaged.append(error)
    return listing


def all_regions(store: Store) -> list[Region]:
    """Returns the regions whose settings can be read, so that a damaged one stops no other."""
    return list_regions(store).readable


def replay_key(region: str) -> str:
    """Returns the store key of the marker which says that a region's past data was replayed."""
    return region_key(region, "replay")


def save_region(store: Store, region: Region) -> None:
    text = to_json(dict(region))  # `dict` keeps the alerts, which the model does not serialise
    store.put(region_key(region.name, "region.json"), REGION.wrap(text))
