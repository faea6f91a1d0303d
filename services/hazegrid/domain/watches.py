"""Turns a region's `[[alerts]]` tables into the groups of cells whose air is watched."""

import hashlib
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District
from hazegrid.domain.errors import UserError, some_of
from hazegrid.domain.places import EVERY, Place, WatchedPlace
from hazegrid.domain.region import Region

MAX_DISTRICT_ALERTS = 500  # a table for every district counts once for each


class Watch(NamedTuple):
    """One threshold on one position or district."""

    code: str  # identifies its alerts, and ends their ids
    place: WatchedPlace
    cell: int  # the one at the place's position
    cells: Array  # those whose mean is watched
    site: str  # changes if the position or the district's cells do


def code_of(text: str) -> str:
    """Returns a short, stable hash."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def watches_of(region: Region, districts: Sequence[District] = ()) -> list[Watch]:
    """Lists a region's watches on the air. A table for a district that is not given has none.

    A table that names a district replaces one for every district that has the same threshold.
    """
    found: list[Watch] = []
    own = {(table.district, table.above, table.hours) for table in region.alerts}
    for table in region.alerts:
        if table.lat is not None and table.lon is not None:
            found.append(_of_position(region, table, table.lat, table.lon))
        elif table.district == EVERY:
            rest = (each for each in districts if (each.name, table.above, table.hours) not in own)
            found += (_of_district(region, table, each) for each in rest)
        else:
            found += (_of_district(region, table, d) for d in districts if d.name == table.district)
    return [*{each.code: each for each in found}.values()]


def check_districts(region: Region, districts: Sequence[District]) -> None:
    """Raises `UserError` if the alerts name an unknown district, or watch too many."""
    names = {each.name.casefold(): each.name for each in districts}
    known, wanted = {d.name for d in districts}, [t.district for t in region.alerts if t.district]
    if wanted and not known:
        raise UserError("an alert watches a district, but the city has none; set `districts`")
    for name in sorted({*wanted} - known - {EVERY}):
        near = [names[each] for each in get_close_matches(name.casefold(), names, cutoff=0.5)]
        hint = f"did you mean {' or '.join(near)}?" if near else f"it has {some_of(sorted(known))}"
        raise UserError(f"an alert watches the district {name}, which the map lacks; {hint}")
    count = sum(len(known) if name == EVERY else 1 for name in wanted)
    if count > MAX_DISTRICT_ALERTS:
        raise UserError(
            f"there are {count:,} alerts on districts, and the limit is {MAX_DISTRICT_ALERTS}"
        )


def _of_position(region: Region, table: Place, lat: float, lon: float) -> Watch:
    place = WatchedPlace(**table.model_dump(exclude={"station"}))
    cell = region.cells.at(lat, lon)
    assert cell is not None  # the region has checked this
    return Watch(_code(region, place), place, cell, np.array([cell]), f"{lat},{lon}")


def _of_district(region: Region, table: Place, district: District) -> Watch:
    km = region.cells.centres_km(district.cells)
    cell = int(district.cells[np.square(km - km.mean(axis=0)).sum(axis=1).argmin()])
    lat, lon = region.cells.centre(cell)
    own = {"name": table.name or district.name, "district": district.name, "lat": lat, "lon": lon}
    place = WatchedPlace(**table.model_dump(exclude={"station"}) | own)
    site = hashlib.sha256(district.name.encode() + district.cells.astype(np.int64).tobytes())
    return Watch(_code(region, place), place, cell, district.cells, site.hexdigest()[:16])


def _code(region: Region, place: WatchedPlace) -> str:
    kinds = {"/forecast": place.chance, "/district": place.district, "/24h": place.hours > 1}
    suffix = "".join(text for text, applies in kinds.items() if applies)
    return code_of(f"{region.name}/{place.name}/{place.above}{suffix}")
