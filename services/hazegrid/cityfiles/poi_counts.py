"""Points of interest as the grid keeps them: one count for each cell and category."""

from collections import Counter
from collections.abc import Iterable

from hazegrid.domain.cells import Cells
from hazegrid.domain.records import Poi

MOST_IN_A_CELL = 100_000


def counts_by_cell(pois: Iterable[Poi], cells: Cells) -> list[Poi]:
    """Leaves out those beyond the box. Common categories come first, in case the grid fills."""
    counts: Counter[tuple[str, int]] = Counter()
    totals: Counter[str] = Counter()
    for poi in pois:
        if (cell := cells.at(poi.lat, poi.lon)) is not None:
            counts[poi.category, cell] += poi.count
            totals[poi.category] += poi.count
    counted = []
    for category, cell in sorted(counts, key=lambda key: (-totals[key[0]], key)):
        lat, lon = cells.centre(cell)
        # The box may cut the last row and column short of their centres.
        lat, lon = min(lat, cells.north), min(lon, cells.east)
        count = min(counts[category, cell], MOST_IN_A_CELL)
        counted.append(Poi(lat=lat, lon=lon, category=category, count=count))
    return counted
