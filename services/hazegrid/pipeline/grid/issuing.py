"""Issues again whatever hours and tiles have changed."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.messages.crowd import StationHour
from hazegrid.messages.learner import Samples
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.description import Describer
from hazegrid.pipeline.grid.evidence import Evidence
from hazegrid.pipeline.grid.outlook import Outlook
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.samples import samples_of
from hazegrid.pipeline.grid.state import GridState, Issue
from hazegrid.pipeline.grid.street.street import Street
from hazegrid.pipeline.grid.tiles import tiles_of

FEW_CELLS = 500
OUTLOOK_HOURS = 6  # between refits


def reissue(state: GridState, first: int, last: int | None = None) -> Iterator[Message]:
    """Later hours lean on earlier ones, so by default every hour from the first is looked at."""
    last = state.newest_hour if last is None else min(last, state.newest_hour)
    for hour in range(first, last + 1):
        if evidence := state.evidence(hour, hindsight=state.tick.live):
            yield from _issue(state, hour, evidence)


def settled_samples(state: GridState) -> Iterator[Samples]:
    """Live, an hour is learned and scored once its readings have had time to come, and have
    stopped changing. So the order in which they came makes no difference.
    """
    for hour, changed in sorted(state.unsampled.items()):
        is_quiet = changed < state.open_hour - 1 and hour <= state.open_hour - STALE_AFTER_HOURS
        if is_quiet or hour < state.oldest_hour or not state.tick.live:
            del state.unsampled[hour]
            if samples := samples_for(state, hour):
                yield samples


def samples_for(state: GridState, hour: int) -> Samples | None:
    """With no hindsight, as scores are of the map as it was first issued."""
    if hour >= state.open_hour or not (evidence := state.evidence(hour)):
        return None
    describer, _ = _describer(state, hour, evidence, street := state.street(hour))
    return samples_of(state.region, hour, describer, street)


def _issue(state: GridState, hour: int, evidence: Evidence) -> Iterator[Message]:
    region, street, cells = state.region, state.street(hour), state.region.cells
    wanted = region.mapped if state.tick.cells is None else np.array(state.tick.cells)
    # A few scattered cells travel together: a tile costs far more than a cell.
    are_few = state.tick.cells and len(wanted) <= FEW_CELLS
    tiles = {0: wanted} if are_few else dict(cells.tiles(wanted))
    last = state.issues.get(hour, Issue())
    issue = Issue(
        revision=last.revision + 1,
        evidence=evidence.fingerprint(),
        provisional=hour == state.open_hour,
    )
    streets = dict.fromkeys(tiles, street)
    for tile, members in tiles.items() if street else ():
        streets[tile] = street.near(km := cells.centres_km(members))
        if fingerprint := streets[tile].fingerprint(km):
            issue.streets[tile] = fingerprint
    everywhere = (issue.evidence, issue.provisional) != (last.evidence, last.provisional)
    if not everywhere:
        tiles = {t: c for t, c in tiles.items() if issue.streets.get(t) != last.streets.get(t)}
    if not tiles:
        return
    state.issues[hour] = issue

    describer, outlook = _describer(state, hour, evidence, street)
    if not issue.provisional:
        if everywhere:
            yield _station_hour(state, hour, describer)
        if state.tick.live:
            state.unsampled[hour] = state.open_hour
        elif samples := samples_of(region, hour, describer, street):
            yield samples
    for message in tiles_of(region, hour, issue, tiles, describer, outlook, streets):
        message.clock_set_at = state.clock_set_at if issue.provisional else None
        yield message


def _describer(
    state: GridState, hour: int, evidence: Evidence, street: Street
) -> tuple[Describer, Outlook]:
    newest = hour - int(evidence.field.age.min())
    outlook = _outlook(state, newest)
    return Describer(evidence, state.tuning(newest), street.roads, outlook.norm), outlook


def _station_hour(state: GridState, hour: int, describer: Describer) -> StationHour:
    field = describer.evidence.field
    kept = field.trusted & (field.age == 0)
    return StationHour(
        region=state.region.name,
        settings=state.region,
        hour=hour,
        km=field.km[kept],
        pm25=field.pm25[kept],
        noise=describer.prior.kriging.known.noise[kept],
        norm=describer.norm,
        humidity=describer.evidence.sky.humidity,
    )


def _outlook(state: GridState, newest: int) -> Outlook:
    """Refitted every few hours, and every hour while the record is under a day long."""
    basis = (newest // OUTLOOK_HOURS, min(len(state.readings.means), 24))
    if state.outlook is None or basis != state.outlook_basis:
        hours = range(newest - HOURS_KEPT, newest + 1)
        table = state.readings.used(hours, len(state.stations.entries))
        state.outlook, state.outlook_basis = Outlook.of(to_log(table)), basis
    return state.outlook
