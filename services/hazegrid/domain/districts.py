"""Districts, which are named groups of a region's cells."""

from dataclasses import dataclass, field, replace
from typing import Self

import shapely

from hazegrid.domain.arrays import Array
from hazegrid.domain.boxes import Box
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region

Property = str | float | bool


@dataclass(frozen=True)
class District:
    """A named area, with the numbers of the grid cells that it covers."""

    name: str
    geometry: str  # as GeoJSON
    cells: Array
    properties: dict[str, Property] = field(default_factory=dict)  # other than its name

    def within(self, region: Region) -> Self:
        """Returns it without the cells outside the boundary, which are not missing data."""
        at = region.mapped.searchsorted(self.cells).clip(max=len(region.mapped) - 1)
        return replace(self, cells=self.cells[region.mapped[at] == self.cells])


def whole_city(region: Region, box: Box | None = None) -> District:
    """Returns all of a region's mapped cells, or those in a box, as one district."""
    if not len(cells := box.mapped(region) if box else region.mapped):
        raise UserError(f"the bbox lies outside {region.name}; its order is west,south,east,north")
    return District(region.name, shapely.to_geojson(shapely.box(*(box or region.bbox))), cells)
