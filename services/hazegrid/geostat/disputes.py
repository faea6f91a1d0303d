"""Finds the cells whose estimate would be very different if the evidence were misjudged.

A doubted reading may be air or a fault, the humidity correction may be wrong in fog, and smog may
still lie where stations have gone silent. Each such explanation gives a cell an alternative value.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.disputes import CAUSE_BY_CODE, UNDISPUTED, Dispute
from hazegrid.geostat.distances import bounds
from hazegrid.geostat.evidence import Evidence, UsedStations
from hazegrid.geostat.kriging import as_float32
from hazegrid.geostat.neighbours import NearestStations

# An alternative value over `MIN_GAP` from the estimate, on the log scale, widens the interval. One
# over `DISPUTED_GAP` makes the cell disputed or, if a silent station gave it, raises its age.
DISPUTED_GAP, MIN_GAP = float(np.log(2)), 0.1
DOUBT_KM = 1.5  # a doubted station affects cells this near, however many others stand around
MAX_DOUBT_KM = 4 * DOUBT_KM  # where that effect has died away
MAX_EXPLANATIONS = 16  # the nearest doubted stations, and silent ones, that a cell considers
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


class CellEstimates(NamedTuple):
    """What is known of some cells before any doubt is considered."""

    km: Array  # their centres
    pm25: Array
    own: Array  # [2, cell]: the lowest and highest reading of the references in a cell, or NaN
    age: Array  # of the evidence, in hours
    nearest_km: Array  # to a station that is used
    fog: (
        Array  # [2, cell]: the log factors by which the stations nearby may be too high and too low
    )


def with_current_cover(stations: UsedStations, cells: CellEstimates, max_age: int) -> CellEstimates:
    """Caps the cells' age at `max_age`, wherever a station with a reading that young is near.

    An older reading still informs the estimate, but must not make a cell stale that would be
    current without it.
    """
    is_current, late = stations.age <= max_age, np.flatnonzero(cells.age > max_age)
    if not (is_current.any() and len(late)):
        return cells
    current_km = NearestStations.of_places(cells.km[late], stations.km[is_current], 1).km[:, 0]
    age = cells.age.copy()
    age[late[current_km <= np.maximum(OUTAGE_FAR_KM, 2 * cells.nearest_km[late])]] = max_age
    return cells._replace(age=age)


def disputes_at(evidence: Evidence, cells: CellEstimates) -> CellDisputes:
    """Finds how high or low each cell's PM2.5 could be if its evidence were misjudged, and why."""
    logs, own = to_log(cells.pm25), to_log(cells.own)
    # Each cause has an [explanation, cell] table. A later cause overrides an earlier one.
    causes = _fog_alternatives(cells) | _doubted_alternatives(evidence, cells)
    dispute, (low, high) = np.full(len(logs), UNDISPUTED, np.uint8), own
    for cause, alternatives in causes.items():
        lowest, highest = to_log(alternatives.min(axis=0)), to_log(alternatives.max(axis=0))
        is_far = np.maximum(logs - lowest, highest - logs) > DISPUTED_GAP
        dispute[is_far] = CAUSE_BY_CODE.index(cause)
        low, high = np.fmin(low, lowest), np.fmax(high, highest)
    dispute[own[1] - own[0] > DISPUTED_GAP] = CAUSE_BY_CODE.index("high-reading")

    missed, age = _silent_alternative(evidence, cells)
    low, high = np.fmin(low, to_log(missed)), np.fmax(high, to_log(missed))
    low = np.where(low < logs - MIN_GAP, low, np.nan)
    high = np.where(high > logs + MIN_GAP, high, np.nan)
    return CellDisputes(dispute, *map(as_float32, (low, high, age)))


def _fog_alternatives(cells: CellEstimates) -> dict[Dispute, Array]:
    """Returns the lowest and highest PM2.5 that the humidity correction allows, if it is uncertain.

    The lowest assumes that the sensors counted as much water as any sensor does, and the highest
    that they counted none.
    """
    if not cells.fog.any():
        return {}
    return {"fog": cells.pm25 * np.exp(cells.fog * np.isnan(cells.own) * [[-1], [1]])}


def _doubted_alternatives(evidence: Evidence, cells: CellEstimates) -> dict[Dispute, Array]:
    """Returns each cell's PM2.5 if a doubted reading near it were real air, or were a fault."""
    stations, doubted = evidence.stations, evidence.doubted
    if not len(doubted.numbers):
        return {}
    nearest_km, is_doubted = cells.nearest_km.copy(), np.isin(stations.numbers, doubted.numbers)
    # Only a cell whose nearest station is doubted has to look further for one that is not.
    _, to_doubted = _nearby(cells.km, stations.km[is_doubted], nearest_km.max())
    if (is_beside := to_doubted.min(axis=0, initial=np.inf) < 1.01 * nearest_km + 0.01).any():
        others = NearestStations.of_places(cells.km[is_beside], stations.km[~is_doubted], 1)
        nearest_km[is_beside] = others.km[:, 0]

    causes: dict[Dispute, Array] = {}
    is_high = doubted.pm25 > doubted.expected
    kinds: dict[Dispute, Array] = {"low-reading": ~is_high, "high-reading": is_high}
    for cause, own in kinds.items():
        rows, distance = _nearby(cells.km, doubted.km[own], max(nearest_km.max(), MAX_DOUBT_KM))
        if len(rows):
            beside = 1.5 * np.exp(-((np.minimum(distance, MAX_DOUBT_KM) / DOUBT_KM) ** 2))
            share = np.maximum(_influence(distance, nearest_km), beside.clip(0, 1))
            targets = (doubted.pm25[own][rows], doubted.expected[own][rows])
            causes[cause] = np.vstack([_blend(cells.pm25, each, share) for each in targets])
    return causes


def _silent_alternative(evidence: Evidence, cells: CellEstimates) -> tuple[Array, Array]:
    """Returns each cell's highest PM2.5 if silent stations still read as before, and its new age.

    A cell should not look up to date only because a distant station still reports. So the age of
    its evidence is raised to that of a silent station, if that station last saw much worse air than
    the cell's estimate, or is much nearer than any station that reports.
    """
    silent, (km, pm25, _, age, nearest_km, _) = evidence.silent, cells
    if (farthest := nearest_km.max()) <= SILENT_MARGIN_KM:
        return pm25, age
    rows, distance = _nearby(km, silent.km, farthest)
    if not len(rows):
        return pm25, age
    fade = as_float32(np.interp(silent.age, SILENT_FADE_HOURS, (1, 0)))[rows]
    share = _influence(distance + SILENT_MARGIN_KM, nearest_km) * fade
    missed = (others := _blend(pm25, silent.pm25[rows], share)).max(axis=0)
    far_km = OUTAGE_FAR_KM if len(silent.age) > len(evidence.stations) else FAR_KM
    hides_smog = to_log(missed) - to_log(pm25) > DISPUTED_GAP
    uncovered = nearest_km > np.maximum(far_km, 2 * distance.min(axis=0))
    ages, age = np.broadcast_to(silent.age[rows], distance.shape), age.copy()
    for raised, scores in ((hides_smog, others), (uncovered, -distance)):
        at = np.flatnonzero(raised)
        age[at] = np.maximum(age[at], ages[scores[:, at].argmax(axis=0), at])
    return missed, age


def _nearby(km: Array, stations: Array, reach_km: float) -> tuple[Array, Array]:
    """Returns the indices of the stations that matter to cells at `km`, and their distances.

    Both are [explanation, cell], but the indices have one column if all cells share them. Stations
    that are over `reach_km` from all the cells may be left out.
    """
    if not len(stations):
        return np.zeros((0, 1), int), np.zeros((0, len(km)), np.float32)
    outside = stations - stations.clip(*bounds(km))
    rows = np.flatnonzero(np.hypot(*outside.T) <= reach_km)
    if len(rows) > MAX_EXPLANATIONS:
        nearest = NearestStations.of_places(km, stations[rows], MAX_EXPLANATIONS)
        return rows[nearest.station.T], as_float32(nearest.km.T)
    east, north = (
        as_float32(km[:, axis]) - as_float32(stations[rows, axis, None]) for axis in range(2)
    )
    return rows[:, None], np.sqrt(east * east + north * north)


def _influence(distance: Array, nearest_km: Array) -> Array:
    """Returns the influence of some stations on each cell, from their [station, cell] distances.

    `nearest_km` is the distance to the nearest of the other stations. The influence is 1 within a
    third of that distance, and falls to 0 at the whole of it.
    """
    return np.asarray((1.5 * (1 - distance / (nearest_km + 1e-9))).clip(0, 1))


def _blend(pm25: Array, targets: Array, share: Array) -> Array:
    """Returns [target, cell]: `pm25` moved `share` of the way to each target, in square roots."""
    start = np.sqrt(pm25)
    return np.asarray((start + share * (np.sqrt(as_float32(targets)) - start)) ** 2)
