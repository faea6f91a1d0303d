"""Builds the `CellFeatures` messages that describe an hour's cells to the learner."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import LOG_OFFSET, Array, to_log
from hazegrid.domain.region import STALE_AFTER_HOURS, Region
from hazegrid.geostat.disputes import CellEstimates, disputes_at, with_current_cover
from hazegrid.geostat.distances import bounds
from hazegrid.geostat.evidence import UsedStations
from hazegrid.geostat.neighbours import NearestStations
from hazegrid.geostat.space_time import PointObservations
from hazegrid.messages.learner import MAX_MESSAGE_CELLS, CameraCells, CellFeatures, LocalEstimate
from hazegrid.pipeline.grid.features import FeatureBuilder, PlaceFeatures
from hazegrid.pipeline.grid.forecasts import regional_levels
from hazegrid.pipeline.grid.local.evidence import LocalEvidence
from hazegrid.pipeline.grid.state import GridState

# If a tick asks for at most this many cells, they are sent as one tile, because a tile costs far
# more than a cell.
FEW_CELLS = 500
# Features are computed for many messages' cells at once, or a patch would be solved again for each.
CELLS_AT_ONCE = 128_000
UNCHECKED_BIAS = 0.35  # on the log scale, of low-cost sensors that no reference has calibrated
# A reference's reading is not shown in its cell if a station this near has a newer one.
FRESHER_KM = 2
# A plume overrides a reference if it makes up this share of the prior, and the prior is this many
# times the reference's reading.
PLUME_SHARE, PLUME_FACTOR = 0.3, 2


class Tile(NamedTuple):
    """The cells of one tile that get an estimate."""

    number: int
    cells: Array
    km: Array  # their centres
    south_west: Array  # the least of `km`
    north_east: Array


def tiles_of(region: Region, chosen: list[int] | None) -> list[Tile]:
    """Returns the tiles of the `chosen` cells, or by default of all the region's mapped cells."""
    if chosen is None:
        return _mapped_tiles(region)
    split = (
        [(0, np.array(chosen))]
        if len(chosen) <= FEW_CELLS
        else region.cells.tiles(np.array(chosen))
    )
    return [_tile(region, number, cells) for number, cells in split if chosen]


@lru_cache(maxsize=8)
def _mapped_tiles(region: Region) -> list[Tile]:
    return [_tile(region, number, cells) for number, cells in region.cells.tiles(region.mapped)]


def _tile(region: Region, number: int, cells: Array) -> Tile:
    km = region.cells.centres_km(cells)
    return Tile(number, cells.astype(np.int32), km, *bounds(km))


def build_tiles(
    state: GridState, hour: int, tiles: list[Tile], builder: FeatureBuilder, local: LocalEvidence
) -> Iterator[CellFeatures]:
    """Yields messages that hold all of `tiles`, with the hour's revision in `state.published`."""
    region, publication, model = state.region, state.published[hour], builder.persistence
    when_read, now = regional_levels(state, hour, builder.stations)

    def priors(points: PointObservations) -> Array:
        """Returns the log of the prior at each point, brought up to this hour by its age."""
        if not points:
            return np.zeros(0)
        places, each = np.unique(points.km, axis=0, return_inverse=True)
        persistence, _ = model.after((there := builder.at(places)).age)
        return np.asarray(now.level + persistence * (to_log(there.prior) - when_read))[each]

    def local_estimates(tile: Tile) -> tuple[LocalEstimate, LocalEstimate]:
        near = local.near(tile.km) if any(local.points) else local
        return (
            near.photos.local_estimate(tile.km, priors(near.photos), now.spread),
            near.events.local_estimate(tile.km, priors(near.events), model.norm),
        )

    def by_cameras(group: list[Tile]) -> CameraCells | None:
        if not local.cameras:
            return None
        near = [(tile.km, local.cameras.near(tile.km)) for tile in group]
        return CameraCells.joined([c.at_cells(km, priors(c), now.spread) for km, c in near])

    unchecked = not builder.stations.calibrated.any()
    references = _reference_cells(builder.stations)
    for group, km, rows in _with_features(tiles, builder):
        cells = np.concatenate([tile.cells for tile in group])
        reading, lowest, highest, own_age = references.at(cells)
        age = np.where(np.isnan(reading), rows.age, own_age)
        # Smoke that reliable sensors agree on is shown, even where a reference has yet to see it.
        outvoted = (rows.plume > PLUME_SHARE) & (rows.prior > PLUME_FACTOR * reading)
        reading[outvoted], highest[outvoted] = np.nan, rows.prior[outvoted]
        shown, own = np.where(np.isnan(reading), rows.prior, reading), np.array([lowest, highest])
        estimates = CellEstimates(km, shown, own, age, rows.nearest_km, rows.fog.T)
        estimates = with_current_cover(builder.stations, estimates, region.stale_after_hours)
        disputes = disputes_at(builder.evidence, estimates)
        persistence, drift = model.after(age)
        drift = np.hypot(drift, now.spread)
        if unchecked:
            # A bias is a share of the value, which counts for less on the log scale in clean air.
            drift = np.hypot(drift, UNCHECKED_BIAS * shown / (shown + LOG_OFFSET))
        photos, events = map(LocalEstimate.joined, zip(*map(local_estimates, group), strict=True))
        yield CellFeatures(
            region=region.name,
            settings=region,
            hour=hour,
            revision=publication.revision,
            provisional=publication.provisional,
            tiles={tile.number: len(tile.cells) for tile in group},
            last_tile=group[-1] is tiles[-1],
            cells=cells,
            features=rows.features,
            prior=rows.prior,
            nearest_km=rows.nearest_km,
            suggestions=rows.suggestions,
            photos=photos,
            events=events,
            cameras=by_cameras(group),
            reading=reading,
            measured=np.isfinite(reading) & (age == 0),
            **disputes._asdict(),
            unchecked=unchecked,
            level_when_read=when_read,
            is_newest=hour == state.newest_hour,
            regional=now,
            persistence=persistence.astype(np.float32),
            drift=drift.astype(np.float32),
            catching_up=_is_catching_up(state, hour),
            corrected=publication.corrected,
            clock_set_at=state.clock_set_at if publication.provisional else None,
        )


def _is_catching_up(state: GridState, hour: int) -> bool:
    """Whether an hour's map is too old to tell people of, or a later hour's news is to follow."""
    last_news = min(max(state.dirty_hours, default=hour), state.newest_hour)
    return not state.tick.live or hour < max(state.open_hour - STALE_AFTER_HOURS, last_news)


def _with_features(
    tiles: list[Tile], builder: FeatureBuilder
) -> Iterator[tuple[list[Tile], Array, PlaceFeatures]]:
    """Yields the tiles of each message, with their cells' centres and features."""
    for batch in _in_groups(tiles, CELLS_AT_ONCE):
        features, end = builder.at(km := np.concatenate([tile.km for tile in batch])), 0
        for group in _in_groups(batch, MAX_MESSAGE_CELLS):
            rows = slice(end, end := end + sum(len(tile.cells) for tile in group))
            yield group, km[rows], PlaceFeatures._make(each[rows] for each in features)


def _in_groups(tiles: list[Tile], max_cells: int) -> Iterator[list[Tile]]:
    """Groups tiles in order, with as many in each group as `max_cells` allows."""
    group, count = list[Tile](), 0
    for tile in tiles:
        if (count := count + len(tile.cells)) > max_cells:
            yield group
            group, count = [], len(tile.cells)
        group.append(tile)
    yield group


class ReferenceCells(NamedTuple):
    """The cells that show their references' readings."""

    cells: Array  # in rising order
    readings: Array  # [4, cell]: the mean, lowest and highest PM2.5, and their age in hours

    def at(self, cells: Array) -> Array:
        """Returns `readings` for any cells, with NaN for those that have none."""
        found = np.full((4, len(cells)), np.nan, np.float32)
        rows = np.flatnonzero(np.isin(cells, self.cells, kind="table"))
        found[:, rows] = self.readings[:, self.cells.searchsorted(cells[rows])]
        return found


def _reference_cells(stations: UsedStations) -> ReferenceCells:
    """Finds the cells with a reference, unless a station within `FRESHER_KM` has a newer reading.

    Only the newest readings in a cell are used.
    """
    shown = stations.reference & (stations.cells >= 0)
    for age in np.unique(stations.age[shown & (stations.age > stations.age.min())]):
        own, newer = shown & (stations.age == age), stations.age < age
        nearest_km = NearestStations.of_places(stations.km[own], stations.km[newer], 1).km[:, 0]
        shares_cell = np.isin(stations.cells[own], stations.cells[newer & stations.reference])
        shown[own] = (nearest_km >= FRESHER_KM) & ~shares_cell
    rows = np.flatnonzero(shown)[stations.cells[shown].argsort()]
    cells, starts, counts = np.unique(stations.cells[rows], return_index=True, return_counts=True)
    total, *ends = (f.reduceat(stations.pm25[rows], starts) for f in (np.add, np.fmin, np.fmax))
    return ReferenceCells(cells, np.array([total / counts, *ends, stations.age[rows[starts]]]))
