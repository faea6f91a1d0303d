"""Reads the points at which `hazegrid replay --at` reports its estimates."""

from pathlib import Path

from hazegrid.cityfiles.tables import SimpleTable
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region

MAX_POINTS = 50_000  # every tick message lists the points' cells


def read_points(path: Path, region: Region) -> dict[str, int]:
    """Maps each point's id to its grid cell. Raises `UserError` at the first unusable row."""
    points: dict[str, int] = {}
    for row in SimpleTable(path, ("id", "lat", "lon")):
        try:
            name, lat, lon = row.cells["id"], float(row.cells["lat"]), float(row.cells["lon"])
        except (KeyError, ValueError):
            cause = row.error or "it needs an id, and numbers for lat and lon"
            raise UserError(f"{row.ref}: {cause}") from None
        if (cell := region.cells.at(lat, lon)) is None:
            hint = "" if region.cells.at(lon, lat) is None else "; lat and lon look swapped"
            raise UserError(f"{row.ref}: {name} is outside the box of {region.name}{hint}")
        if not region.maps(cell):
            raise UserError(f"{row.ref}: {name} is outside the boundary of {region.name}")
        if points.setdefault(name, cell) != cell:
            raise UserError(f"{row.ref}: {name} is listed at two places")
        if len(points) > MAX_POINTS:
            raise UserError(f"{path} has over {MAX_POINTS:,} points; replay the whole grid instead")
    if not points:
        raise UserError(f"{path} lists no points")
    return points
