"""Finds the cells whose estimate would be very different if the evidence were misjudged.

A doubted reading may be air or a fault, the humidity correction may be wrong in fog, and smog may
still lie where stations have gone silent. Each such explanation gives a cell an alternative value.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.disputes import CAUSE_BY_CODE, UNDISPUTED, Dispute
from hazegrid.geostat.distances import distance_matrix
from hazegrid.geostat.evidence import Evidence, UsedStations

# An alternative value over `MIN_GAP` from the estimate, on the log scale, widens the interval. One
# over `DISPUTED_GAP` makes the cell disputed or, if a silent station gave it, raises its age.
DISPUTED_GAP, MIN_GAP = float(np.log(2)), 0.1
DOUBT_KM = 1.5  # a doubted station affects cells this near, however many others stand around
# A cell this far from any reporting station takes the age of a much nearer silent one. The second
# distance applies while most stations are silent.
FAR_KM, OUTAGE_FAR_KM = 50, 10
SILENT_MARGIN_KM = 5  # a silent station counts where it is this much nearer than any other
SILENT_FADE_HOURS = (12, 24)  # its last reading fades out between these ages


class CellDisputes(NamedTuple):
    """How far the estimate of each cell is in doubt."""

    dispute: Array  # the code of its cause in `domain.disputes`, or `UNDISPUTED`
    could_be_low: Array  # the lowest alternative on the log scale; NaN if none is much lower
    could_be_high: Array  # likewise, the highest
    age: Array  # of the evidence in hours, raised where the stations that matter are silent


def disputes_at(evidence: Evidence, km: Array, pm25: Array, own: Array, age: Array) -> CellDisputes:
    """Finds how high or low each cell's PM2.5 could be if its evidence were misjudged, and why.

    `km` has the cells' centres, `pm25` their estimates, and `age` their evidence's age in hours.
    `own` is [cell, 2]: the lowest and highest reading of the references inside each cell, or NaN.
    """
    stations, doubted, logs = evidence.stations, evidence.doubted, to_log(pm25)
    distance = distance_matrix(km, stations.km)
    # Each cause has a [cell, explanation] table. A later cause overrides an earlier one.
    causes: dict[Dispute, Array] = {"fog": _fog_alternatives(stations, distance, pm25, own)}
    if len(doubted.numbers):
        undoubted = ~np.isin(stations.numbers, doubted.numbers)
        to_doubted, high = distance_matrix(km, doubted.km), doubted.pm25 > doubted.expected
        nearer = _influence(to_doubted, distance[:, undoubted].min(axis=1, initial=np.inf))
        share = np.maximum(nearer, (1.5 * np.exp(-((to_doubted / DOUBT_KM) ** 2))).clip(0, 1))
        both = np.dstack([_blend(pm25, each, share) for each in (doubted.pm25, doubted.expected)])
        causes["low-reading"] = both[:, ~high].reshape(len(km), -1)
        causes["high-reading"] = both[:, high].reshape(len(km), -1)

    dispute = np.full(len(km), UNDISPUTED, np.uint8)
    for cause, alternatives in causes.items():
        is_far = (abs(to_log(alternatives) - logs[:, None]) > DISPUTED_GAP).any(axis=1)
        dispute[is_far] = CAUSE_BY_CODE.index(cause)
    dispute[np.ptp(to_log(own), axis=1) > DISPUTED_GAP] = CAUSE_BY_CODE.index("high-reading")

    missed, age = _silent_alternative(evidence, km, pm25, distance.min(axis=1), age)
    every = to_log(np.column_stack([pm25, own, missed, *causes.values()]))
    low, high = np.fmin.reduce(every, axis=1), np.fmax.reduce(every, axis=1)
    low = np.where(low < logs - MIN_GAP, low, np.nan)
    high = np.where(high > logs + MIN_GAP, high, np.nan)
    return CellDisputes(dispute, *(each.astype(np.float32) for each in (low, high, age)))


def _fog_alternatives(stations: UsedStations, distance: Array, pm25: Array, own: Array) -> Array:
    """Returns [cell, 2]: the lowest and highest PM2.5 that the humidity correction allows.

    The lowest assumes that the sensors counted as much water as any sensor does, and the highest
    that they counted none. The result has no columns if no station's correction is uncertain.
    """
    if not stations.fog.any():
        return np.zeros((len(pm25), 0))
    weights = stations.weight / (distance**2 + 1)
    fog = weights @ stations.fog / weights.sum(axis=1, keepdims=True) * np.isnan(own)
    return np.asarray(pm25[:, None] * np.exp(fog * [-1, 1]))


def _silent_alternative(
    evidence: Evidence, km: Array, pm25: Array, nearest_km: Array, age: Array
) -> tuple[Array, Array]:
    """Returns each cell's highest PM2.5 if silent stations still read as before, and its new age.

    A cell should not look up to date only because a distant station still reports. So the age of
    its evidence is raised to that of a silent station, if that station last saw much worse air than
    the cell's estimate, or is much nearer than any station that reports.
    """
    silent = evidence.silent
    if not len(silent.age) or nearest_km.max() <= SILENT_MARGIN_KM:
        return pm25, age
    distance, fade = (
        distance_matrix(km, silent.km),
        np.interp(silent.age, SILENT_FADE_HOURS, (1, 0)),
    )
    others = _blend(pm25, silent.pm25, _influence(distance + SILENT_MARGIN_KM, nearest_km) * fade)
    missed = others.max(axis=1)
    hides_smog = to_log(missed) - to_log(pm25) > DISPUTED_GAP
    age = np.where(hides_smog, np.maximum(age, silent.age[others.argmax(axis=1)]), age)
    far_km = OUTAGE_FAR_KM if len(silent.age) > len(evidence.stations) else FAR_KM
    uncovered = nearest_km > np.maximum(far_km, 2 * distance.min(axis=1))
    return missed, np.where(uncovered, np.maximum(age, silent.age[distance.argmin(axis=1)]), age)


def _influence(distance: Array, nearest_km: Array) -> Array:
    """Returns the influence of some stations on each cell, from their [cell, station] distances.

    `nearest_km` is the distance to the nearest of the other stations. The influence is 1 within a
    third of that distance, and falls to 0 at the whole of it.
    """
    return np.asarray((1.5 * (1 - distance / (nearest_km[:, None] + 1e-9))).clip(0, 1))


def _blend(pm25: Array, targets: Array, share: Array) -> Array:
    """Returns [cell, target]: `pm25` moved `share` of the way to each target, in square roots."""
    start = np.sqrt(pm25)[:, None]
    return np.asarray((start + share * (np.sqrt(targets) - start)) ** 2)
