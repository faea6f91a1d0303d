"""An hour's cells, described tile by tile."""

from collections.abc import Iterator, Sequence

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.internal import CellFeatures, Tick
from hazegrid.grid.description import Describer
from hazegrid.grid.evidence import Evidence, Field
from hazegrid.grid.kriging import Variogram
from hazegrid.grid.outlook import Outlook


def tiles_of(
    tick: Tick,
    hour: int,
    revision: int,
    evidence: Evidence,
    variograms: Sequence[Variogram],
    outlook: Outlook,
) -> Iterator[CellFeatures]:
    region, describer = tick.settings, Describer(evidence, variograms)
    wanted = np.arange(region.cells.count) if tick.cells is None else np.array(tick.cells)
    tiles = list(region.cells.tiles(wanted))
    for tile, cells in tiles:
        described = describer.places(region.cells.centres_km(cells))
        reading, age = _own_readings(evidence.field, cells, described.age)
        persistence, drift = outlook.after(age)
        yield CellFeatures(
            region=region.name,
            settings=region,
            hour=hour,
            revision=revision,
            provisional=hour == region.hour_of(tick.time),
            tile=tile,
            last_tile=tile == tiles[-1][0],
            cells=cells.astype(np.int32),
            features=described.features,
            prior=described.prior,
            nearest_km=described.nearest_km,
            reading=reading,
            measured=np.isfinite(reading) & (age == 0),
            age=age.astype(np.float32),
            norm=outlook.norm,
            persistence=persistence.astype(np.float32),
            drift=drift.astype(np.float32),
        )


def _own_readings(field: Field, cells: Array, age: Array) -> tuple[Array, Array]:
    """A cell with stations takes the mean of their newest readings, and those readings' age."""
    reading, age = np.full(len(cells), np.nan, np.float32), age.copy()
    for cell in np.intersect1d(field.cells[field.trusted], cells):
        here, at = field.trusted & (field.cells == cell), cells == cell
        age[at] = newest = field.age[here].min()
        reading[at] = field.pm25[here & (field.age == newest)].mean()
    return reading, age
