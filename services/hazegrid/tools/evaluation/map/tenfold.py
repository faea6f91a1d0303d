"""The paper's protocol: ten folds over rows.

It is optimistic. A row's own station, and its future, are among what is learned from.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.quantiles import LEVELS
from hazegrid.messages.fuser import nothing_disputed
from hazegrid.messages.learner import CellFeatures, Samples, TickProcessed
from hazegrid.pipeline.crowd.service import Crowd
from hazegrid.pipeline.fuser.service import Fuser
from hazegrid.pipeline.grid.service import Grid
from hazegrid.pipeline.learner.rebuilds import REBUILD_HOURS
from hazegrid.pipeline.learner.service import Learner
from hazegrid.pipeline.rebuild.service import Rebuild
from hazegrid.storage.store import Store
from hazegrid.tools.evaluation.map.guesses import HAZEGRID, Guesses, Trial
from hazegrid.tools.evaluation.map.parts import unfused
from hazegrid.tools.evaluation.map.recording import Recording
from hazegrid.tools.evaluation.map.records import Records
from hazegrid.tools.evaluation.map.replay import blank, columns_of, guesses_of, inputs_of
from hazegrid.tools.evaluation.map.rivals.contest import examples_of
from hazegrid.tools.evaluation.map.rivals.models import band_of
from hazegrid.tools.evaluation.map.rivals.neighbours import KRIGING, surroundings
from hazegrid.tools.evaluation.map.rivals.training import Rival
from hazegrid.tools.evaluation.services import Services

FOLDS = 10
LEAST_ROWS, MOST_ROWS = 200, 12_000  # past the most, a random sample of hours

Hour = tuple[int, Samples, Array]  # its row in the records, its samples, and each one's site


def ten_folds(
    recording: Recording,
    records: Records,
    first: int,
    rivals: Sequence[Rival],
    store: Store,
    unscored: Sequence[str] = (),
) -> Trial | None:
    """Over the hours from `first` on. None if they hold too few rows."""
    random, read = np.random.default_rng(0), np.isfinite(records.pm25)
    order = random.permutation(np.arange(first, len(read)))
    chosen = order[read[order][:, records.sites.trusted].sum(axis=1).cumsum() <= MOST_ROWS]
    hours = [*_samples(recording, records, set(chosen.tolist()), store)]
    around, rows = surroundings(records, read), np.zeros_like(read)
    for row, samples, sites in hours:
        rows[row, sites[~samples.thinned]] = True
    base = to_log(around.plain[KRIGING])
    rows &= read & records.sites.trusted & ~np.isin(records.sites.stations, unscored)
    rows &= np.isfinite(base)
    if rows.sum() < LEAST_ROWS:
        return None
    folds = np.full(rows.shape, -1)
    folds[rows] = random.permutation(rows.sum()) % FOLDS

    examples, dealt = examples_of(records, rows, around.features, base), folds[rows]
    logs = {
        n: to_log(each[rows])[:, None] + band_of(examples.y) for n, each in around.plain.items()
    }
    for rival in rivals:
        logs[rival.name] = np.tile(base[rows][:, None], len(LEVELS))
        for fold in range(FOLDS):
            model = rival.fitted(examples.only(dealt != fold))
            logs[rival.name][dealt == fold] += model.quantiles(examples.x[dealt == fold])
    table = blank(rows.shape, records.region)
    for fold in range(FOLDS):
        for row, sites, columns in _estimates(hours, folds == fold, store):
            table[row, sites] = columns
    guesses = {name: Guesses.from_quantiles(q, records.region.scale) for name, q in logs.items()}
    guesses = {HAZEGRID: guesses_of(table[rows])} | guesses
    return Trial(records.pm25[rows], records.days[examples.hours], guesses)


def _samples(
    recording: Recording, records: Records, rows: set[int], store: Store
) -> Iterator[Hour]:
    """What the grid makes of the whole network. It numbers stations as it first hears of them."""
    services = Services([Crowd(store), Grid(store)])
    numbered = [*dict.fromkeys(records.sites.stations.tolist())]
    inputs = inputs_of(recording, None, cells=[int(records.sites.cells.max())])
    for row, messages in enumerate(inputs, start=-1):
        for each in (output for message in messages for output in services.send(message)):
            if isinstance(each, Samples) and row in rows and each.hour == records.hours[row]:
                site_of = records.sites.at(each.hour)
                yield row, each, np.array([site_of[numbered[n]] for n in each.stations], int)


def _estimates(hours: list[Hour], held: Array, store: Store) -> Iterator[tuple[int, Array, Array]]:
    """From a real learner that has had one rebuild, on all the other rows."""
    learner, fuser = Learner(store), Fuser(store)
    region, first, last = hours[0][1].settings, hours[0][1].hour, hours[-1][1].hour
    start, end = (
        TickProcessed(region=region.name, tick="", hour=hour, time=region.start_of(hour))
        for hour in (first, last + REBUILD_HOURS)
    )
    shown = [samples.only(~held[row, sites]) for row, samples, sites in hours]
    list(Services([learner, Rebuild(store)]).send(start, *(s for s in shown if len(s.truth)), end))
    for row, samples, sites in hours:
        if (asked := held[row, sites] & ~samples.thinned).any():
            for tile in unfused(fuser, learner.handle(_as_cells(samples.only(asked)))):
                yield row, sites[asked], columns_of(tile)


def _as_cells(samples: Samples) -> CellFeatures:
    """Cells that have no station of their own, and fresh evidence."""
    zeros = np.zeros(len(samples.truth))
    shared = {name: value for name, value in samples if name in CellFeatures.model_fields}
    del shared["version"]  # each type has its own
    edition = {"type": "cell-features", "revision": 1, "provisional": False}
    tile = {"tile": 0, "last_tile": True, "cells": np.arange(len(zeros))}
    unmeasured = {"reading": zeros + np.nan, "measured": zeros > 0, "unchecked": False}
    fresh = {"age": zeros, "norm": 0.0, "persistence": zeros + 1, "drift": zeros}
    fresh |= nothing_disputed(zeros)
    return CellFeatures.model_validate(shared | edition | tile | unmeasured | fresh)
