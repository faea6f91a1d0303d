"""Stores the districts of a region, which its city folder defines."""

from collections.abc import Sequence

import shapely
from pydantic import BaseModel

from hazegrid.domain.arrays import Packed
from hazegrid.domain.districts import District
from hazegrid.domain.region import Region
from hazegrid.formats import Format
from hazegrid.storage.damage import find
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

OUTLINE_TOLERANCE = 0.05  # of a cell's side; outlines are only drawn, so they are simplified


class StoredDistrict(BaseModel):
    name: str
    geometry: str  # as GeoJSON
    cells: Packed  # the mapped ones, in rising order


DISTRICTS = Format("districts", list[StoredDistrict])


def districts_key(region: str) -> str:
    return region_key(region, "districts")


def decode_districts(stored: bytes) -> list[District]:
    return [District(**dict(each)) for each in DISTRICTS.unseal(stored)]


def find_districts(store: Store, region: str) -> list[District]:
    """Returns a region's districts. Their names differ, and each has at least one mapped cell."""
    return find(store, districts_key(region), decode_districts) or []


def save_districts(store: Store, region: Region, districts: Sequence[District]) -> None:
    if not districts:
        store.delete(districts_key(region.name))
        return
    tolerance = OUTLINE_TOLERANCE * min(region.cells.step_degrees)
    outlines = shapely.simplify(shapely.from_geojson([d.geometry for d in districts]), tolerance)
    stored = [
        StoredDistrict(name=each.name, geometry=shapely.to_geojson(outline), cells=each.cells)
        for each, outline in zip(districts, outlines, strict=True)
    ]
    store.put(districts_key(region.name), DISTRICTS.seal(stored))
