"""Counts points of interest (POIs) by grid cell and category, as the grid service stores them."""

from collections import Counter
from collections.abc import Iterable

from hazegrid.domain.cells import Cells
from hazegrid.domain.records import Poi

MAX_COUNT = 100_000


def counts_by_cell(pois: Iterable[Poi], cells: Cells) -> list[Poi]:
    """Returns one `Poi` with a count for each cell and category, placed at the cell's centre.

    Points off the region's grid are left out. The commonest categories come first, because the
    grid keeps only a limited number of categories.
    """
    counts: Counter[tuple[str, int]] = Counter()
    totals: Counter[str] = Counter()
    for poi in pois:
        if (cell := cells.at(poi.lat, poi.lon)) is not None:
            counts[poi.category, cell] += poi.count
            totals[poi.category] += poi.count
    counted = []
    for category, cell in sorted(counts, key=lambda key: (-totals[key[0]], key)):
        lat, lon = cells.centre(cell)
        # Stored counts are keyed by this position, so another would count the edge cells twice.
        lat, lon = min(lat, cells.north), min(lon, cells.east)
        count = min(counts[category, cell], MAX_COUNT)
        counted.append(Poi(lat=lat, lon=lon, category=category, count=count))
    return counted
