"""Reads a city's boundary from a GeoJSON file, and finds the grid cells that it covers."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pydantic import BaseModel, ValidationError
from shapely.geometry import shape

from hazegrid.domain.boxes import Box
from hazegrid.domain.cells import Cells
from hazegrid.domain.errors import UserError, explain
from hazegrid.domain.polygons import MultiPolygon, Polygon
from hazegrid.domain.region import MAX_RUNS

MAX_BYTES = 50_000_000
GEOMETRIES: dict[str, type[BaseModel]] = {"Polygon": Polygon, "MultiPolygon": MultiPolygon}


class Boundary:
    """The union of all the polygons in a GeoJSON file.

    Points and lines in the file are ignored. Raises `UserError` if the file cannot be used.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB; simplify it")
            self._polygons = [*_polygons(json.loads(path.read_bytes()))]
        except OSError as error:
            raise UserError(f"cannot read the boundary {path}: {error.strerror}") from None
        except ValidationError as error:
            raise UserError(f"{path}: {explain(error, quote=False)}") from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not GeoJSON: {error}") from None
        if not self._polygons:
            raise UserError(f"{path} holds no Polygon or MultiPolygon")

    @property
    def box(self) -> Box:
        """The bounding box, rounded outwards to a thousandth of a degree (about 100 m)."""
        west, south, east, north = shapely.total_bounds(self._polygons) * 1000
        edges = math.floor(west), math.floor(south), math.ceil(east), math.ceil(north)
        return Box(*(edge / 1000 for edge in edges))

    def runs(self, cells: Cells) -> tuple[int, ...]:
        """Returns a run-length encoding of which grid cells the boundary touches.

        The lengths alternate between unmapped and mapped cells, starting with unmapped ones. Every
        cell that the boundary touches is mapped, so every place inside it has an estimate.
        """
        row, column = np.divmod(np.arange(cells.count), cells.columns)
        width, height = cells.step_degrees
        west, south = cells.west + column * width, cells.south + row * height
        squares = shapely.STRtree(shapely.box(west, south, west + width, south + height))
        inside = np.zeros(cells.count, bool)
        for polygon in self._polygons:
            inside[squares.query(polygon, "intersects")] = True
        if not inside.any():
            raise UserError(
                f"{self._path} lies outside the bbox; its positions are longitude and then latitude"
            )
        changes = np.flatnonzero(np.diff(inside, prepend=False))
        if len(changes) >= MAX_RUNS:
            raise UserError(f"{self._path} is too ragged for cells so small; simplify it")
        return tuple(np.diff([0, *changes, cells.count]).tolist())


def _polygons(node: Any) -> Iterator[shapely.Geometry]:
    """Yields every Polygon and MultiPolygon in a piece of GeoJSON, at any depth."""
    if isinstance(node, list):
        for member in node:
            yield from _polygons(member)
    elif isinstance(node, dict):
        if kind := GEOMETRIES.get(str(node.get("type"))):
            yield shape(kind.model_validate(node).model_dump())
        yield from _polygons([node.get(key) for key in ("features", "geometry", "geometries")])
