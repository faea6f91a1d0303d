"""Decides which hours and tiles have changed, and publishes a new revision of just those."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.geostat.evidence import Evidence
from hazegrid.geostat.persistence import PersistenceModel
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.learner import HourWithoutEvidence, Samples
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.crowd_evidence import local_evidence
from hazegrid.pipeline.grid.features import FeatureBuilder
from hazegrid.pipeline.grid.local.evidence import LocalEvidence
from hazegrid.pipeline.grid.prior_fits import REFIT_HOURS, prior_parameters
from hazegrid.pipeline.grid.quality.control import evidence_for
from hazegrid.pipeline.grid.quality.hindsight import HINDSIGHT_HOURS
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.samples import build_samples
from hazegrid.pipeline.grid.state import GridState, Publication
from hazegrid.pipeline.grid.tiles import build_tiles

# If a tick asks for at most this many cells, they are sent as one tile, because a tile costs far
# more than a cell.
FEW_CELLS = 500
YOUNG_HOURS = 24  # until a region has this many hours of data, its persistence is fitted every hour


def publish(state: GridState, first: int, last: int | None = None) -> Iterator[Message]:
    """Publishes whatever has changed in the maps of the hours from `first` to `last`, inclusive.

    By default it goes on to the newest hour, because later maps depend on earlier readings.
    """
    last = state.newest_hour if last is None else min(last, state.newest_hour)
    for hour in range(first, last + 1):
        if evidence := evidence_for(state, hour, hindsight=state.tick.live):
            yield from _publish_hour(state, hour, evidence)


def publish_or_retract(state: GridState, hour: int) -> Iterator[Message]:
    """Publishes an hour's changes, or retracts its map if no usable reading remains for it."""
    if evidence_for(state, hour):
        yield from publish(state, hour, hour)
    elif last := state.published.get(hour):
        last.revision, last.fingerprint = last.revision + 1, ""
        yield HourWithoutEvidence(
            region=state.region.name,
            settings=state.region,
            hour=hour,
            revision=last.revision,
            provisional=hour == state.open_hour,
            cells=state.tick.cells,
        )


def publish_dirty(state: GridState, may_retract: bool) -> Iterator[Message]:
    """Averages the hours whose records have changed, and publishes their maps.

    The maps of the last few hours are revised too. Other hours that may be affected wait for the
    next tick, or a backlog would take quadratic time. Pass `may_retract` after a station's status
    changes, which can take away all of a map's evidence.
    """
    dirty, state.dirty_hours = sorted(state.dirty_hours), []
    if not dirty:
        return
    for hour in dirty:
        state.readings.average(hour)
    recent = max(dirty[0], state.open_hour - STALE_AFTER_HOURS)
    for hour in (older := [hour for hour in dirty if hour < recent]):
        yield from publish(state, hour, hour)
    yield from publish(state, recent)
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
    local = local_evidence(state, hour)
    return build_samples(state.region, hour, _builder(state, hour, evidence, local), local)


def _publish_hour(state: GridState, hour: int, evidence: Evidence) -> Iterator[Message]:
    """Publishes a new revision of the tiles that have changed in an hour's map.

    All tiles are published if the stations' or the weather's `evidence` has changed, or if the hour
    has just closed. Otherwise only those whose photos, events or traffic have changed are.
    A closed hour may also yield its readings for `crowd` and, in a replay, its training rows.
    """
    region, local, chosen = state.region, local_evidence(state, hour), state.tick.cells
    wanted = region.mapped if chosen is None else np.array(chosen)
    split = [(0, wanted)] if chosen and len(chosen) <= FEW_CELLS else region.cells.tiles(wanted)
    last, provisional = state.published.get(hour, Publication()), hour == state.open_hour
    new = Publication(
        revision=last.revision + 1, fingerprint=evidence.fingerprint(), provisional=provisional
    )
    everywhere, tiles = (new.fingerprint, provisional) != (last.fingerprint, last.provisional), {}
    for tile, cells in split:
        near = local.near(km := region.cells.centres_km(cells)) if local else local
        if local and (fingerprint := near.fingerprint(km)):
            new.tile_fingerprints[tile] = fingerprint
        if everywhere or new.tile_fingerprints.get(tile) != last.tile_fingerprints.get(tile):
            tiles[tile] = cells, near
    if not tiles:
        return
    state.published[hour], builder = new, _builder(state, hour, evidence, local)
    if not provisional:
        if everywhere:
            yield _station_hour(state, hour, builder)
        if state.tick.live:
            state.pending_samples[hour] = state.open_hour
        elif samples := build_samples(region, hour, builder, local):
            yield samples
    yield from build_tiles(state, hour, tiles, builder)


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
        state.persistence_model, state.persistence_key = PersistenceModel.fit(to_log(table)), key
    parameters = prior_parameters(state, newest)
    return FeatureBuilder(evidence, parameters, local.roads, state.persistence_model)


def _station_hour(state: GridState, hour: int, builder: FeatureBuilder) -> StationHour:
    """Returns the hour's trusted readings, against which `crowd` checks photos and reports."""
    kept = builder.stations.trusted & (builder.stations.age == 0)
    km, pm25, noise = (column[kept] for column in builder.prior.kriging.observed)
    return StationHour(
        region=state.region.name,
        settings=state.region,
        hour=hour,
        km=km,
        pm25=pm25,
        noise=noise,
        norm=builder.persistence.norm,
        humidity=builder.evidence.weather.humidity,
    )
