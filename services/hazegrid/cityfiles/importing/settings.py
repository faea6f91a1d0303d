"""Creates or updates `city.toml` for an import, keeping its other settings and its comments."""

import math
import shutil
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import tomlkit
from tomlkit.exceptions import TOMLKitError

from hazegrid.cityfiles.boundary import Boundary
from hazegrid.cityfiles.city_file import parse_settings, region_of
from hazegrid.cityfiles.importing.staging import StagedFiles
from hazegrid.cityfiles.sources.clock_signs import standard_offset
from hazegrid.cityfiles.sources.registry import StationRegistry
from hazegrid.domain.boxes import Box
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import HOUR, Region, parse_zone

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
DEGREES_PER_HOUR = 15
MAX_EXTENT_KM = 200
MAX_HOURS_FROM_SOLAR_TIME = 3.25  # western China's clocks are three hours ahead of the sun


class CityFile:
    """An editable `city.toml`, with the `given` settings applied and defaults for a new city."""

    def __init__(self, folder: Path, given: dict[str, Any], boundary: Path | None) -> None:
        self._folder, self._boundary, path = folder, boundary, folder / "city.toml"
        if path.exists():
            parse_settings(path)  # checks the limits on size and depth
        try:
            self._text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            self._document = tomlkit.parse(self._text)
        except (TOMLKitError, UnicodeError) as error:
            raise UserError(f"{path}: {error}") from None
        if not (zone := given.get("timezone") or self._document.get("timezone")):
            raise UserError("give the city's --timezone, such as Asia/Shanghai")
        try:
            self.zone = parse_zone(str(zone))
        except ValueError as error:
            raise UserError(str(error)) from None
        if "scale" in given and isinstance(self._document.get("scale"), dict):
            raise UserError(f"--scale would replace the city's own scale; edit {path} instead")
        scale = next(scale for start, scale in SCALE_OF_ZONE.items() if zone.startswith(start))
        defaults = {"name": folder.resolve().name, "timezone": zone, "scale": scale}
        missing = {key: value for key, value in defaults.items() if key not in self._document}
        for key, value in (missing | given).items():
            self.set(key, value)
        self._outline = Boundary(boundary).box if boundary else None
        if self._outline:
            if "bbox" not in self._document:
                self.set("bbox", [*self._outline])
            self.set("boundary", BOUNDARY)

    def set(self, key: str, value: Any) -> None:
        if self._document.unwrap().get(key) != value:
            self._document[key] = value

    def region(self) -> Region | None:
        """Returns the region that the settings describe, or None without a box or a boundary."""
        if not {"bbox", "boundary"} & {*self._document}:
            return None
        elsewhere = {"boundary": str(self._boundary.resolve())} if self._boundary else {}
        return region_of(self._document.unwrap() | elsewhere, self._folder)

    def notes(self, region: Region) -> list[str]:
        """Returns a warning if the bounding box cuts off part of a newly given boundary."""
        box, cells = self._outline, region.cells
        if not box or None not in (cells.at(box.south, box.west), cells.at(box.north, box.east)):
            return []
        return [f"The box cuts off part of the boundary: it needs --bbox={','.join(map(str, box))}"]

    def save(self, staged: StagedFiles) -> None:
        if self._boundary:
            shutil.copyfile(self._boundary, staged.path_for(BOUNDARY))
        if (text := self._document.as_string()) != self._text:
            staged.path_for("city.toml").write_bytes(text.encode())


def box_around(registry: StationRegistry, zone: ZoneInfo) -> Box:
    """Returns a bounding box around all the stations, with a margin.

    Raises `UserError` if there is no station. It also does so if a station looks misplaced, because
    the box of a stored map cannot be changed later.
    """
    places = [place for places in registry.places.values() for place in places.values()]
    if not places:
        raise UserError("no file places a station, so give --bbox or --boundary")
    lats, lons = [place.lat for place in places], [place.lon for place in places]
    extent = Cells(min(lons), min(lats), max(lons), max(lats), MARGIN_KM)
    if (km := max(extent.size_km)) > MAX_EXTENT_KM:
        raise UserError(
            f"the stations lie {km:,.0f} km apart, so one may be misplaced: "
            "give --bbox or --boundary"
        )
    hours = standard_offset(zone) / HOUR
    if abs((lons[0] / DEGREES_PER_HOUR - hours + 12) % 24 - 12) > MAX_HOURS_FROM_SOLAR_TIME:
        raise UserError(
            f"lat {lats[0]}, lon {lons[0]} is far from the zone {zone}. If they are not swapped, "
            "give --bbox or --boundary"
        )
    width, height = extent.step_degrees
    west, south = (math.floor(100 * edge) for edge in (extent.west - width, extent.south - height))
    east, north = (math.ceil(100 * edge) for edge in (extent.east + width, extent.north + height))
    return Box(west / 100, south / 100, east / 100, north / 100)
