"""Stores the message catalogues that a region's city folder adds to the built-in ones."""

from hazegrid.formats import Format
from hazegrid.i18n.catalogue import Catalogue
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

CATALOGUES = Format("catalogues", dict[str, Catalogue])


def catalogues_key(region: str) -> str:
    return region_key(region, "catalogues")


def find_catalogues(store: Store, region: str) -> dict[str, Catalogue]:
    """Returns a city's own catalogues, by language."""
    return find(store, catalogues_key(region), CATALOGUES.unseal) or {}


def save_catalogues(store: Store, region: str, catalogues: dict[str, Catalogue]) -> None:
    if catalogues:
        store.put(catalogues_key(region), CATALOGUES.seal(catalogues))
    else:
        store.delete(catalogues_key(region))
