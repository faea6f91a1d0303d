"""One fold through the real services; and beside it, the map with fewer of its parts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.region import Region
from hazegrid.domain.scales import SCALES
from hazegrid.messages.fuser import StartingNetwork
from hazegrid.messages.grid import Tick, ValidRecords
from hazegrid.messages.public import Estimates, Message
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.crowd.service import Crowd
from hazegrid.pipeline.fuser.service import Fuser
from hazegrid.pipeline.grid.service import Grid
from hazegrid.pipeline.learner.service import Learner
from hazegrid.pipeline.rebuild.service import Rebuild
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import Store
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.guesses import HAZEGRID, Guesses
from hazegrid.tools.evaluation.map.parts import STEPS, Parts
from hazegrid.tools.evaluation.map.recording import Recording, decoded
from hazegrid.tools.evaluation.map.records import Sites
from hazegrid.tools.evaluation.map.results import Rebuilds
from hazegrid.tools.evaluation.services import Services


class Replayed(NamedTuple):
    guesses: dict[str, Guesses]
    rebuilds: Rebuilds


def replay(recording: Recording, fold: Fold, store: Store, crowd: bool = True) -> Replayed:
    """An hour's estimate is the first, given as it closes: a later revision has seen the future.

    The parts are left out of a replay without the crowd, and of a lone station's.
    """
    region, cells = recording.region, Sites.of(recording).cells
    rows, sites = np.nonzero(fold.scored)
    learner = Learner(store)
    services = Services([Crowd(store), Grid(store), learner, Rebuild(store), Fuser(store)])
    parts, with_parts = Parts(learner, store), crowd and bool(fold.hours.all())
    tables = {name: blank((len(rows),), region) for name in (HAZEGRID, *STEPS * with_parts)}

    def keep(name: str, tile: Estimates, row: int) -> None:
        if region.hour_of(tile.time) == recording.hours.start + row:
            due = np.arange(*np.searchsorted(rows, [row, row + 1]))
            asked, given = np.nonzero(cells[sites[due], None] == tile.cells)
            first = np.isnan(tables[name][due[asked], 0])
            tables[name][due[asked[first]]] = columns_of(tile)[given[first]]

    save_region(store, region)
    wanted = np.unique(cells[sites]).tolist()
    for row, inputs in enumerate(inputs_of(recording, fold, wanted, crowd), start=-1):
        for message in (output for each in inputs for output in services.send(each)):
            if isinstance(message, Estimates):
                keep(HAZEGRID, message, row)
            elif with_parts:
                for name, tile in parts.follow(message, scored=row >= fold.first_scored):
                    keep(name, tile, row)
        if row % 24 == 0:
            learner.tidy()
    return Replayed({name: guesses_of(table) for name, table in tables.items()}, parts.rebuilds)


def inputs_of(
    recording: Recording, fold: Fold | None, cells: list[int], crowd: bool = True
) -> Iterator[list[Message]]:
    """What opens the region; then each hour's records, and the tick that closes it."""
    region, hours = recording.region, recording.hours

    def tick(hour: int) -> Tick:
        time = region.start_of(hour)
        return Tick(region=region.name, id="", time=time, settings=region, live=False, cells=cells)

    def shown(messages: Iterable[Message], hidden: bool) -> Iterator[Message]:
        for each in messages:
            if fold and hidden and isinstance(each, ValidRecords):
                each.stations = [s for s in each.stations if s.station_id not in fold.stations]
                each.readings = [r for r in each.readings if r.station_id not in fold.stations]
            if crowd or each.topic != Topic.CROWD:
                yield each

    hidden = fold.hours if fold else np.zeros(len(hours), bool)
    network = StartingNetwork(region=region.name, nodes=recording.network)
    yield [network, tick(hours.start), *shown(decoded(recording.opening), bool(hidden.all()))]
    for row, envelopes in enumerate(recording.hourly):
        yield [*shown(decoded(envelopes), hidden[row]), tick(hours[row] + 1)]


def blank(shape: tuple[int, ...], region: Region) -> Array:
    """A table for `columns_of` to fill."""
    return np.full((*shape, 4 + len(SCALES[region.scale].levels)), np.nan)


def columns_of(tile: Estimates) -> Array:
    return np.column_stack(
        [tile.pm25, tile.low, tile.high, tile.disputed, tile.level_probabilities]
    )


def guesses_of(table: Array) -> Guesses:
    return Guesses(table[:, 0], table[:, 1], table[:, 2], table[:, 3], table[:, 4:])
