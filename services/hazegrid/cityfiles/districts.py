"""Reads districts from a GeoJSON file of polygons, and finds the grid cells of each."""

from codecs import BOM_UTF8
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from hazegrid.cityfiles.boundary import MAX_BYTES
from hazegrid.cityfiles.city_file import read_geometry_files
from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.cells import Cells
from hazegrid.domain.districts import District, Property
from hazegrid.domain.errors import UserError, explain
from hazegrid.domain.polygons import MultiPolygon, Polygon
from hazegrid.domain.region import Region
from hazegrid.domain.watches import check_districts
from hazegrid.runtime.memory import garbage_collection_paused

MAX_DISTRICTS = 2000
MAX_MEMBERS = 2_000_000  # the total number of cells in the districts' bounding boxes
MAX_CROSSINGS = 20_000_000  # times that edges cross a row of cells; real files have thousands
CROSSINGS_AT_ONCE = 200_000
MAX_NAME = 200  # characters of a name, or of a property's key or text
MAX_PROPERTIES = 100  # distinct keys in one file
NOT_GEOJSON = "districts must be a GeoJSON FeatureCollection of polygons"


class Feature(BaseModel):
    geometry: Polygon | MultiPolygon = Field(discriminator="type")
    properties: dict[str, Any] | None = None


class FeatureCollection(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[Feature] = Field(min_length=1, max_length=MAX_DISTRICTS, fail_fast=True)


class Outline:
    """A district's edges, in grid coordinates in which cell centres are whole numbers."""

    def __init__(self, geometry: Polygon | MultiPolygon, cells: Cells) -> None:
        parts = [geometry.coordinates] if isinstance(geometry, Polygon) else geometry.coordinates
        rings = [*chain.from_iterable(parts)]
        self._cells, self._degrees = cells, np.array([*chain.from_iterable(rings)])
        self._ring_ends = np.cumsum([0, *map(len, rings)])
        self._part_ends = np.cumsum([0, *map(len, parts)])
        box = Box(*self._degrees.min(axis=0), *self._degrees.max(axis=0))
        self._rows, self._columns = box.extent(cells)
        self.members = len(self._rows) * len(self._columns)

        corner = np.array([self._columns.start, self._rows.start]) + 0.5
        self._starts = (self._degrees - (cells.west, cells.south)) / cells.step_degrees - corner
        self._stops = np.roll(self._starts, -1, axis=0)
        self._stops[self._ring_ends[1:] - 1] = self._starts[self._ring_ends[:-1]]
        rows = np.ceil([self._starts[:, 1], self._stops[:, 1]]).clip(0, len(self._rows)).astype(int)
        self._first_rows, self._rows_crossed = rows.min(axis=0), np.ptp(rows, axis=0)
        self.crossings = int(self._rows_crossed.sum())

    def cells(self) -> Array:
        """Returns the cells whose centres lie inside the district.

        A district that contains no centre gets the one cell in which it lies, or no cell if it is
        off the grid.
        """
        row, column = np.nonzero(self._filled())
        if len(row):
            return (row + self._rows.start) * self._cells.columns + column + self._columns.start
        rings: Any = shapely.linearrings(self._degrees, indices=_owners(self._ring_ends))
        parts: Any = shapely.polygons(rings, indices=_owners(self._part_ends))
        point: Any = shapely.point_on_surface(shapely.multipolygons(parts))
        cell = None if point.is_empty else self._cells.at(point.y, point.x)
        return np.array([] if cell is None else [cell], int)

    def _filled(self) -> Array:
        """Returns a [row, column] mask of the centres inside the district, by a scanline fill.

        A centre is inside if an odd number of edges cross its row to the west of it. Testing each
        centre separately would multiply the cost by the number of columns.
        """
        width = len(self._columns) + 1
        crossed = np.zeros(len(self._rows) * width, int)
        groups = self._rows_crossed.cumsum() // CROSSINGS_AT_ONCE
        for edges in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
            counts = self._rows_crossed[edges := edges[self._rows_crossed[edges] > 0]]
            (x, y), (to_x, to_y) = self._starts[edges].T, self._stops[edges].T
            slope = (to_x - x) / (to_y - y)
            first_rows = self._first_rows[edges] - (counts.cumsum() - counts)
            row = np.arange(counts.sum()) + first_rows.repeat(counts)
            column = np.ceil(x.repeat(counts) + (row - y.repeat(counts)) * slope.repeat(counts))
            at = row * width + column.clip(0, width - 1).astype(int)
            crossed += np.bincount(at, minlength=len(crossed))
        return np.asarray(crossed.reshape(-1, width)[:, :-1].cumsum(axis=1) % 2)


def read_districts(geojson: bytes, cells: Cells, name_property: str) -> list[District]:
    """Reads a GeoJSON FeatureCollection. Raises `UserError` if it is invalid or too complex.

    Each district is named by its property `name_property`, whatever the case of the key.
    """
    districts, keys, members, crossings = [], set[str](), 0, 0
    for number, feature in enumerate(_features(geojson), 1):
        properties = {key.lower(): value for key, value in (feature.properties or {}).items()}
        if (name := properties.get(name_property.lower())) is None:
            raise UserError(
                f"district {number} has no property {name_property[:50]!r} to name it by; "
                f"it has: {', '.join(properties)[:200] or 'none'}"
            )
        outline = Outline(feature.geometry, cells)
        if (members := members + outline.members) > MAX_MEMBERS:
            raise UserError(f"the districts' boxes hold over {MAX_MEMBERS:,} cells; send fewer")
        if (crossings := crossings + outline.crossings) > MAX_CROSSINGS:
            raise UserError(
                f"the districts' edges cross rows of cells over {MAX_CROSSINGS:,} times; "
                "simplify them"
            )
        geometry = feature.geometry.model_dump_json()
        own = _plain_properties(feature.properties or {}, name_property, keys)
        districts.append(District(str(name)[:MAX_NAME], geometry, outline.cells(), own))
    if not any(len(each.cells) for each in districts):
        raise UserError("no district lies on the map; positions are longitude and then latitude")
    return districts


def read_city_districts(folder: Path, region: Region) -> list[District]:
    """Returns a city's districts that have mapped cells. Raises `UserError`.

    A city that names no file of districts has those of its boundary, if that is made of several
    named polygons. The districts that the city's alerts name must be among them.
    """
    districts = _city_districts(folder, region)
    try:
        check_districts(region, districts)
    except UserError as error:
        raise UserError(f"{folder / 'city.toml'}: {error}") from None
    return districts


def _city_districts(folder: Path, region: Region) -> list[District]:
    files = read_geometry_files(folder)
    if files.districts:
        return _read_file(folder / files.districts, region, files.district_name_property)
    if not files.boundary:
        return []
    try:
        parts = _read_file(folder / files.boundary, region, files.district_name_property)
    except UserError:
        # A boundary need not be made of districts, unless the settings rely on that.
        is_named = "district_name_property" in files.model_fields_set
        if is_named or any(each.district for each in region.alerts):
            raise
        return []
    return parts if len(parts) > 1 else []


def _read_file(path: Path, region: Region, name_property: str) -> list[District]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"it is over {MAX_BYTES // 10**6} MB; simplify it")
        districts = read_districts(path.read_bytes(), region.cells, name_property)
    except OSError as error:
        raise UserError(f"cannot read the districts {path}: {error.strerror}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    mapped = [each for each in (whole.within(region) for whole in districts) if len(each.cells)]
    mapped = [replace(each, name=each.name.strip()) for each in mapped]
    for name, count in Counter(each.name for each in mapped).items():
        if not name:
            raise UserError(f"{path}: a district's {name_property} is empty")
        if count > 1:
            raise UserError(f"{path}: {count} districts are named {name}; join or rename them")
    return mapped


def _plain_properties(given: dict[str, Any], without: str, keys: set[str]) -> dict[str, Property]:
    """Returns the properties that are texts or numbers. `keys` collects those that are kept."""
    plain: dict[str, Property] = {}
    for key, value in given.items():
        is_plain = isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**53)
        has_room = key[:MAX_NAME] in keys or len(keys) < MAX_PROPERTIES
        if is_plain and has_room and key.lower() != without.lower():
            keys.add(key[:MAX_NAME])
            plain[key[:MAX_NAME]] = value[:MAX_NAME] if isinstance(value, str) else value
    return plain


@garbage_collection_paused()
def _features(geojson: bytes) -> list[Feature]:
    try:
        # In two steps, as `model_validate_json` takes several times the memory.
        return FeatureCollection.model_validate(from_json(geojson.removeprefix(BOM_UTF8))).features
    except ValidationError as error:
        problem = explain(error, quote=False)
    except ValueError as error:
        problem = f"Invalid JSON: {error}"
    raise UserError(f"{NOT_GEOJSON}: {problem}")


def _owners(ends: Array) -> Array:
    """Returns each item's group number, given the groups' boundaries as offsets starting at 0."""
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends))
