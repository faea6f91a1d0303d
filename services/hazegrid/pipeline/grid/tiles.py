"""Builds the `CellFeatures` messages that describe an hour's cells to the learner, tile by tile."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import LOG_OFFSET, Array, to_log
from hazegrid.geostat.disputes import disputes_at
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.space_time import PointObservations
from hazegrid.messages.learner import CellFeatures
from hazegrid.pipeline.grid.features import FeatureBuilder
from hazegrid.pipeline.grid.local.evidence import LocalEvidence
from hazegrid.pipeline.grid.state import GridState

UNCHECKED_BIAS = 0.35  # on the log scale, of low-cost sensors that no reference has calibrated
# A reference's reading is not shown in its cell if a station this near has a newer one.
FRESHER_KM = 2
# A plume overrides a reference if it makes up this share of the prior, and the prior is this many
# times the reference's reading.
PLUME_SHARE, PLUME_FACTOR = 0.3, 2


def build_tiles(
    state: GridState,
    hour: int,
    tiles: dict[int, tuple[Array, LocalEvidence]],
    builder: FeatureBuilder,
) -> Iterator[CellFeatures]:
    """Yields a message for each of `tiles`, with the hour's revision in `state.published`.

    `tiles` holds each tile's cells, with the local evidence near them, by tile number.
    """
    region, publication, model = state.region, state.published[hour], builder.persistence

    def priors(points: PointObservations) -> Array:
        """Returns the log of the prior at each point, damped towards the norm by its age."""
        if not points:
            return np.zeros(0)
        places, each = np.unique(points.km, axis=0, return_inverse=True)
        persistence, _ = model.after((there := builder.at(places)).age)
        return np.asarray(model.norm + persistence * (to_log(there.prior) - model.norm))[each]

    unchecked = not builder.stations.calibrated.any()
    for tile, (cells, local) in tiles.items():
        rows = builder.at(km := region.cells.centres_km(cells))
        reading, lowest, highest, age = _reference_readings(builder.stations, cells, rows.age)
        # Smoke that reliable sensors agree on is shown, even where a reference has yet to see it.
        outvoted = (rows.plume > PLUME_SHARE) & (rows.prior > PLUME_FACTOR * reading)
        reading[outvoted], highest[outvoted] = np.nan, rows.prior[outvoted]
        shown = np.where(np.isnan(reading), rows.prior, reading)
        disputes = disputes_at(builder.evidence, km, shown, np.column_stack([lowest, highest]), age)
        persistence, drift = model.after(age)
        # A bias is a share of the value, which counts for less on the log scale in clean air.
        drift = np.hypot(drift, UNCHECKED_BIAS * unchecked * shown / (shown + LOG_OFFSET))
        yield CellFeatures(
            region=region.name,
            settings=region,
            hour=hour,
            revision=publication.revision,
            provisional=publication.provisional,
            tile=tile,
            last_tile=tile == max(tiles),
            cells=cells.astype(np.int32),
            features=rows.features,
            prior=rows.prior,
            nearest_km=rows.nearest_km,
            suggestions=rows.suggestions.astype(np.float32),
            photos=local.photos.local_estimate(km, priors(local.photos)),
            events=local.events.local_estimate(km, priors(local.events), model.norm),
            reading=reading,
            measured=np.isfinite(reading) & (age == 0),
            **disputes._asdict(),
            unchecked=unchecked,
            norm=model.norm,
            persistence=persistence.astype(np.float32),
            drift=drift.astype(np.float32),
            clock_set_at=state.clock_set_at if publication.provisional else None,
        )


def _reference_readings(stations: UsedStations, cells: Array, age: Array) -> tuple[Array, ...]:
    """Returns four arrays by cell: its references' mean, lowest and highest PM2.5, and their age.

    Only the newest readings in a cell are used. A cell gets NaN for the first three, and keeps the
    given `age`, if it has no reference or if a station within `FRESHER_KM` has a newer reading.
    """
    readings, age = np.full((len(cells), 3), np.nan, np.float32), age.copy()
    for cell in np.intersect1d(stations.cells[stations.reference], cells):
        here = stations.reference & (stations.cells == cell)
        apart = np.linalg.norm(stations.km - stations.km[here][0], axis=1)
        if (newest := stations.age[here].min()) <= stations.age[apart < FRESHER_KM].min():
            pm25 = stations.pm25[here & (stations.age == newest)]
            readings[cells == cell], age[cells == cell] = (
                (pm25.mean(), pm25.min(), pm25.max()),
                newest,
            )
    return *readings.T, age
