"""The places that a replay is asked about."""

from pathlib import Path

from hazegrid.cityfiles.tables import Table
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region

MOST_POINTS = 50_000  # their cells travel in every tick


def read_points(path: Path, region: Region) -> dict[str, int]:
    """Each point's cell, by its id."""
    points: dict[str, int] = {}
    for row in Table(path, ("id", "lat", "lon")):
        try:
            name, lat, lon = row.cells["id"], float(row.cells["lat"]), float(row.cells["lon"])
        except (KeyError, ValueError):
            cause = row.fault or "it needs an id, and numbers for lat and lon"
            raise UserError(f"{row.ref}: {cause}") from None
        if (cell := region.cells.at(lat, lon)) is None:
            hint = "" if region.cells.at(lon, lat) is None else "; lat and lon look swapped"
            raise UserError(f"{row.ref}: {name} is outside the box of {region.name}{hint}")
        if not region.maps(cell):
            raise UserError(f"{row.ref}: {name} is outside the boundary of {region.name}")
        if points.setdefault(name, cell) != cell:
            raise UserError(f"{row.ref}: {name} is listed at two places")
        if len(points) > MOST_POINTS:
            raise UserError(
                f"{path} has over {MOST_POINTS:,} points; replay the whole grid instead"
            )
    if not points:
        raise UserError(f"{path} lists no points")
    return points
