"""Decides which hours and tiles have changed, and publishes a new revision of just those."""

from collections.abc import Generator, Iterator

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.forecasting.persistence import PersistenceModel
from hazegrid.geostat.evidence import Evidence
from hazegrid.geostat.patches import patches_of
from hazegrid.geostat.sketches import Sketcher, are_close
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.learner import HourWithoutEvidence, Samples
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.corrections import readings_in_use, were_corrected
from hazegrid.pipeline.grid.crowd_evidence import local_evidence
from hazegrid.pipeline.grid.features import FeatureBuilder
from hazegrid.pipeline.grid.local.evidence import LocalEvidence
from hazegrid.pipeline.grid.prior_fits import REFIT_HOURS, prior_builder
from hazegrid.pipeline.grid.quality.control import evidence_for
from hazegrid.pipeline.grid.quality.hindsight import HINDSIGHT_HOURS
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.samples import build_samples
from hazegrid.pipeline.grid.state import GridState, Publication
from hazegrid.pipeline.grid.tiles import Tile, build_tiles, tiles_of

YOUNG_HOURS = 24  # until a region has this many hours of data, its persistence is fitted every hour
PERSISTENCE_STATIONS = 64  # a larger network's persistence is fitted to a sample of this size
# Between two ticks, batches may have this many station-hours recomputed at once. After that they
# wait for the next tick, or until this share of the stations has sent a record.
WORK_BETWEEN_TICKS, WORTHWHILE_SHARE = 6000, 0.25


def publish(state: GridState, first: int, last: int | None = None) -> Iterator[Message]:
    """Publishes whatever has changed in the maps of the hours from `first` to `last`, inclusive.

    By default it goes on to the newest hour, because later maps depend on earlier readings.
    """
    last = state.newest_hour if last is None else min(last, state.newest_hour)
    builder = None
    for hour in range(first, last + 1):
        if evidence := evidence_for(state, hour, hindsight=state.tick.live):
            builder = yield from _publish_hour(state, hour, evidence, builder)


def publish_or_retract(state: GridState, hour: int) -> Iterator[Message]:
    """Publishes an hour's changes, or retracts its map if no usable reading remains for it."""
    if evidence_for(state, hour):
        yield from publish(state, hour, hour)
    elif last := state.published.get(hour):
        last.revision, last.fingerprint = last.revision + 1, ""
        state.forecast_is_outdated = True
        yield HourWithoutEvidence(
            region=state.region.name,
            settings=state.region,
            hour=hour,
            revision=last.revision,
            provisional=hour == state.open_hour,
            cells=state.tick.cells,
        )


def publish_batch(state: GridState, changed_records: int) -> Iterator[Message]:
    """Publishes the changes that a batch has made, unless they are better left for the next tick.

    A large network may send many small batches a second, and could not afford a map for each. The
    first batch after a tick is always published. The smaller the network, the more can follow.
    """
    if not state.dirty_hours:
        return
    state.waiting_records += changed_records
    stations = len(state.stations.entries)
    work = stations * max(state.open_hour + 1 - min(state.dirty_hours), 1)
    is_affordable = not state.work_since_tick or state.work_since_tick + work <= WORK_BETWEEN_TICKS
    if is_affordable or state.waiting_records >= WORTHWHILE_SHARE * stations or not state.tick.live:
        state.work_since_tick += work
        yield from publish_dirty(state, may_retract=False)


def publish_dirty(state: GridState, may_retract: bool) -> Iterator[Message]:
    """Averages the hours whose records have changed, and publishes their maps.

    The maps of the last few hours are revised too. Other hours that may be affected wait for the
    next tick, or a backlog would take quadratic time. Pass `may_retract` after a station's status
    changes, which can take away all of a map's evidence.
    """
    dirty, state.waiting_records = sorted(state.dirty_hours), 0
    if not dirty:
        return
    for hour in dirty:
        state.readings.average(hour)
    recent = max(dirty[0], state.open_hour - STALE_AFTER_HOURS)
    for hour in (older := [hour for hour in dirty if hour < recent]):
        yield from publish(state, hour, hour)
    yield from publish(state, recent)
    state.dirty_hours = []  # only now, so that those maps could say whether a later one follows
    # The new readings may settle earlier doubts. A replay's maps stay as they were first published.
    for hour in range(dirty[0] - HINDSIGHT_HOURS, recent) if state.tick.live else ():
        means = state.readings.means.get(hour)
        if hour in state.published and means and means.qc and means.qc.doubted.any():
            older.append(hour)
    if older:
        state.republish_from = min(*older, state.republish_from or recent)
    for hour in range(dirty[0], state.newest_hour + 1) if may_retract else ():
        if evidence_for(state, hour):
            break
        yield from publish_or_retract(state, hour)


def due_samples(state: GridState) -> Iterator[Samples]:
    """Yields the training rows of each pending hour whose readings have stopped changing.

    In a live region, this wait keeps the rows from depending on the order in which readings came.
    In a replay, or once an hour is too old for late data, the rows are sent without waiting.
    """
    for hour, changed in sorted(state.pending_samples.items()):
        is_quiet = changed < state.open_hour - 1 and hour <= state.open_hour - STALE_AFTER_HOURS
        if is_quiet or hour < state.oldest_hour or not state.tick.live:
            del state.pending_samples[hour]
            if samples := samples_for(state, hour):
                yield samples


def samples_for(state: GridState, hour: int) -> Samples | None:
    """Returns a closed hour's training rows, or None if it has too few readings.

    Later readings are not used to settle the hour's doubted ones, because the rows also score the
    map as it was first published.
    """
    if hour >= state.open_hour or not (evidence := evidence_for(state, hour)):
        return None
    local = local_evidence(state, hour, evidence)
    return build_samples(state.region, hour, _builder(state, hour, evidence, local), local)


def _publish_hour(
    state: GridState, hour: int, evidence: Evidence, earlier: FeatureBuilder | None
) -> Generator[Message, None, FeatureBuilder | None]:
    """Publishes a new revision of the tiles that have changed in an hour's map.

    A closed hour may also yield its readings for `crowd` and, in a replay, its training rows.
    Returns the hour's feature builder if it made one, which the next hour can take as `earlier`.
    """
    region, local = state.region, local_evidence(state, hour, evidence)
    last, provisional = state.published.get(hour, Publication()), hour == state.open_hour
    new = Publication(
        revision=last.revision, fingerprint=evidence.fingerprint(), provisional=provisional
    )
    has_news = (new.fingerprint, provisional) != (last.fingerprint, last.provisional)
    if not (has_news or local or last.tile_fingerprints):
        return None
    tiles = tiles_of(region, state.tick.cells)
    changed = _changed_by_stations(tiles, evidence, last, new) | _changed_locally(
        tiles, local, last, new
    )
    if not (has_news or changed):
        return None
    new.revision += bool(changed)
    if provisional or last.readings is not None:
        readings = readings_in_use(state, hour)
        new.corrected = last.readings is not None and were_corrected(last.readings, readings)
        new.readings = readings if provisional else None
    state.published[hour], builder = new, _builder(state, hour, evidence, local).reusing(earlier)
    if not provisional:
        if has_news:
            yield _station_hour(state, hour, builder)
        if state.tick.live:
            state.pending_samples[hour] = state.open_hour
        elif samples := build_samples(region, hour, builder, local):
            yield samples
    if changed:
        state.forecast_is_outdated |= hour == state.newest_hour
        yield from build_tiles(
            state, hour, [t for t in tiles if t.number in changed], builder, local
        )
    return builder


def _changed_by_stations(
    tiles: list[Tile], evidence: Evidence, last: Publication, new: Publication
) -> set[int]:
    """Returns the numbers of the tiles that new readings or weather change, and notes it in `new`.

    That is all of them if the hour has just closed, or if the network is small enough for every
    station to affect every cell.
    """
    is_revision = bool(last.fingerprint) and new.provisional == last.provisional
    if is_revision and new.fingerprint == last.fingerprint:
        new.tile_sketches = last.tile_sketches
        return set()
    if len(patches_of(evidence.stations.km)) == 1:
        return {tile.number for tile in tiles}
    corners = np.reshape([(tile.south_west, tile.north_east) for tile in tiles], (-1, 2, 2))
    found = Sketcher(evidence).sketches(corners[:, 0], corners[:, 1])
    sketches = dict(zip((tile.number for tile in tiles), found, strict=True))
    before = last.tile_sketches if is_revision else {}
    changed = {n: each for n, each in sketches.items() if not are_close(before.get(n), each)}
    new.tile_sketches = before | changed
    return {*changed}


def _changed_locally(
    tiles: list[Tile], local: LocalEvidence, last: Publication, new: Publication
) -> set[int]:
    """Does the same for the tiles that photos, cameras, events or traffic change."""
    for tile in tiles if local else ():
        if fingerprint := local.near(tile.km).fingerprint(tile.km):
            new.tile_fingerprints[tile.number] = fingerprint
    before, after = last.tile_fingerprints, new.tile_fingerprints
    return {tile.number for tile in tiles if before.get(tile.number) != after.get(tile.number)}


def _builder(
    state: GridState, hour: int, evidence: Evidence, local: LocalEvidence
) -> FeatureBuilder:
    """Returns an hour's feature builder, and refits the persistence model if that is due.

    The prior's parameters are those for the hour of the newest reading in `evidence`.
    """
    newest = hour - int(evidence.stations.age.min())
    key = (newest // REFIT_HOURS, min(len(state.readings.means), YOUNG_HOURS))
    if state.persistence_model is None or key != state.persistence_key:
        table = state.readings.used(
            range(newest - HOURS_KEPT, newest + 1), len(state.stations.entries)
        )
        reporting = np.flatnonzero(np.isfinite(table).any(axis=0))
        levels = to_log(table[:, reporting[:: -(-len(reporting) // PERSISTENCE_STATIONS)]])
        state.persistence_model, state.persistence_key = PersistenceModel.fit(levels), key
    priors = prior_builder(state, newest, evidence.weather.wind)
    return FeatureBuilder(evidence, priors, local.roads, state.persistence_model)


def _station_hour(state: GridState, hour: int, builder: FeatureBuilder) -> StationHour:
    """Returns the hour's trusted readings, against which `crowd` checks photos and reports."""
    kept = builder.stations.trusted & (builder.stations.age == 0)
    km, pm25, noise = (column[kept] for column in builder.prior.observed)
    return StationHour(
        region=state.region.name,
        settings=state.region,
        hour=hour,
        km=km.astype(np.float32),  # so that the largest network fits in a message
        pm25=pm25,
        noise=noise.astype(np.float32),
        norm=builder.persistence.norm,
        humidity=builder.evidence.weather.humidity,
    )
