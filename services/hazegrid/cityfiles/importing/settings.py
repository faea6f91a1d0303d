"""Writes `city.toml`, keeping whatever else it holds, comments too."""

import math
import shutil
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tomlkit
from tomlkit.exceptions import TOMLKitError

from hazegrid.cityfiles.boundary import Boundary
from hazegrid.cityfiles.city_file import parse_settings, region_of
from hazegrid.cityfiles.importing.drafts import Drafts
from hazegrid.cityfiles.sources.clock import standard_offset
from hazegrid.cityfiles.sources.roster import Roster
from hazegrid.domain.boxes import Box
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR, Region, zone_named

BOUNDARY = "boundary.geojson"
SCALE_OF_ZONE = {
    "Asia/Shanghai": "cn-2026",
    "Asia/Urumqi": "cn-2026",
    "Asia/Kolkata": "in-naqi",
    "Asia/Calcutta": "in-naqi",
    "Europe/": "eu-2024",
    "": "us-2024",
}
MARGIN_KM = 5
MOST_EXTENT_KM = 200
MOST_HOURS_FROM_THE_SUN = 3.25  # western China's clocks are three ahead of it


class CityFile:
    def __init__(self, folder: Path, given: dict[str, Any], boundary: Path | None) -> None:
        self._folder, self._boundary, path = folder, boundary, folder / "city.toml"
        if path.exists():
            parse_settings(path)  # for its limits
        try:
            self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self._document = tomlkit.parse(self._text)
        except (TOMLKitError, UnicodeError) as error:
            raise UserError(f"{path}: {error}") from None
        if not (zone := given.get("timezone") or self._document.get("timezone")):
            raise UserError("give the city's --timezone, such as Asia/Shanghai")
        try:
            self.zone = zone_named(str(zone))
        except ValueError as error:
            raise UserError(str(error)) from None
        scale = next(scale for start, scale in SCALE_OF_ZONE.items() if zone.startswith(start))
        usual = {"name": folder.resolve().name, "timezone": zone, "scale": scale}
        for key, value in ({k: v for k, v in usual.items() if not self.has(k)} | given).items():
            self.set(key, value)
        self._outline = Boundary(boundary).box if boundary else None
        if self._outline:
            if not self.has("bbox"):
                self.set("bbox", [*self._outline])
            self.set("boundary", BOUNDARY)

    def has(self, key: str) -> bool:
        return key in self._document

    def set(self, key: str, value: Any) -> None:
        if self._document.unwrap().get(key) != value:
            self._document[key] = value

    def region(self) -> Region | None:
        """None while it has no box."""
        if not (self.has("bbox") or self.has("boundary")):
            return None
        elsewhere = {"boundary": str(self._boundary.resolve())} if self._boundary else {}
        return region_of(self._document.unwrap() | elsewhere, self._folder)

    def notes(self, region: Region) -> list[str]:
        box, cells = self._outline, region.cells
        if not box or not any(
            cells.km_outside(*corner) for corner in ((box.south, box.west), (box.north, box.east))
        ):
            return []
        return [f"The box cuts off part of the boundary: it needs --bbox={','.join(map(str, box))}"]

    def save(self, drafts: Drafts) -> None:
        if self._boundary:
            shutil.copyfile(self._boundary, drafts.of(BOUNDARY))
        if (text := self._document.as_string()) != self._text:
            drafts.of("city.toml").write_bytes(text.encode())


def box_around(roster: Roster, zone: ZoneInfo) -> Box:
    """Only if no station looks misplaced, since a stored map's box cannot change."""
    places = [place for places in roster.places.values() for place in places.values()]
    if not places:
        raise UserError("no file places a station, so give --bbox or --boundary")
    lats, lons = [place.lat for place in places], [place.lon for place in places]
    extent = Cells(min(lons), min(lats), max(lons), max(lats), MARGIN_KM)
    if (km := max(extent.size_km)) > MOST_EXTENT_KM:
        raise UserError(
            f"the stations lie {km:,.0f} km apart, so one may be misplaced: "
            "give --bbox or --boundary"
        )
    hours = standard_offset(zone) / HOUR
    if abs((lons[0] / 15 - hours + 12) % 24 - 12) > MOST_HOURS_FROM_THE_SUN:
        raise UserError(
            f"lat {lats[0]}, lon {lons[0]} is far from the zone {zone}. If they are not swapped, "
            "give --bbox or --boundary"
        )
    wide, high = extent.step_degrees
    west, south = (math.floor(100 * edge) for edge in (extent.west - wide, extent.south - high))
    east, north = (math.ceil(100 * edge) for edge in (extent.east + wide, extent.north + high))
    return Box(west / 100, south / 100, east / 100, north / 100)
