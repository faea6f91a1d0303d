"""What is held out, and which of those readings are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.evaluation.map.records import Records
from hazegrid.tools.evaluation.map.rivals.cleaning import unsound_sensors

FOLDS = 4
WARM_UP_HOURS = 14 * 24


class Fold(NamedTuple):
    """Its masks are [hour, site]. Every method answers in the order of `np.nonzero(scored)`."""

    stations: frozenset[str]
    hours: Array  # in which those stations are hidden
    visible: Array  # PM2.5 readings
    scored: Array
    first_scored: int  # the row of the hour that ends the warm-up


def unfit_truths(records: Records) -> list[str]:
    """Where sensors are the truths, the broken ones are hidden like the rest, but not scored."""
    return [] if records.sites.reference.any() else unsound_sensors(records)


def folds_of(records: Records, unscored: Sequence[str] = ()) -> list[Fold]:
    """Stations, sorted by id, are dealt out. A lone one is silenced every second day instead."""
    sites, read = records.sites, np.isfinite(records.pm25)
    usable = sites.trusted & (sites.cells >= 0) & read.any(axis=0)
    stations = sorted(set(sites.stations[usable].tolist()))
    if has_lone_station(records):
        odd = records.days.astype(int) % 2 == 1
        folds = [_fold(records, stations, hours, lone=True) for hours in (odd, ~odd)]
    else:
        always = np.ones(len(records.hours), bool)
        folds = [_fold(records, stations[n::FOLDS], always, lone=False) for n in range(FOLDS)]
    fit = ~np.isin(sites.stations, unscored)
    folds = [fold._replace(scored=fold.scored & fit) for fold in folds]
    return [fold for fold in folds if fold.scored.any()]


def has_lone_station(records: Records) -> bool:
    """No two trusted stations ever report together."""
    return bool(np.isfinite(records.pm25[:, records.sites.trusted]).sum(axis=1).max() < 2)


def _fold(records: Records, stations: list[str], hours: Array, lone: bool) -> Fold:
    sites, read = records.sites, np.isfinite(records.pm25)
    hidden = hours[:, None] & np.isin(sites.stations, stations)
    visible = read & ~hidden
    informed = np.asarray(visible[:, sites.trusted].any(axis=1))
    if lone:
        informed = np.logical_or.accumulate(informed)
    first = min(WARM_UP_HOURS, len(hours) // 4)
    informed[:first] = False
    scored = read & hidden & informed[:, None] & (sites.cells >= 0)
    return Fold(frozenset(stations), hours, visible, scored, first)
