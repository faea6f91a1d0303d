"""Where the readings allow another explanation: what each cell would be under it, and why."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.disputes import DISPUTES, UNDISPUTED, Dispute
from hazegrid.geostat.doubt import alternatives_at, influence
from hazegrid.pipeline.grid.evidence import Evidence, Field

DISPUTED_GAP, LEAST_GAP = float(np.log(2)), 0.1  # on the log scale; a lesser doubt only widens
# This far from any reporting station, a cell is as old as a silent one that is much nearer: as a
# rule, and while most stations are silent.
FAR_KM, OUTAGE_FAR_KM = 50, 10
MISSED_MARGIN_KM, MISSED_HOURS = 5, (12, 24)  # smog at a silent station counts, and then fades


class CellDoubt(NamedTuple):
    dispute: Array  # a code of `domain.disputes`
    could_be_low: Array  # on the log scale; NaN if it could not
    could_be_high: Array
    age: Array  # of the evidence, in hours


def doubt_in(evidence: Evidence, km: Array, pm25: Array, own: Array, age: Array) -> CellDoubt:
    """For cells with these centres, values and ages. `own` is [cell, side]: the lowest and the
    highest reading of the references in each, or NaN.
    """
    field, doubts, logs = evidence.field, evidence.doubts, to_log(pm25)
    distance = cdist(km, field.km)
    # In rising precedence. Each is [cell, explanation].
    causes: list[tuple[Dispute, Array]] = [("fog", _without_fog(field, distance, pm25, own))]
    if len(doubts.numbers):
        undoubted = distance[:, ~np.isin(field.numbers, doubts.numbers)].min(axis=1, initial=np.inf)
        reach, high = influence(km, doubts.km, undoubted), doubts.pm25 > doubts.expected
        both = np.dstack(
            [alternatives_at(pm25, each, reach) for each in (doubts.pm25, doubts.expected)]
        )
        causes.append(("low-reading", both[:, ~high].reshape(len(km), -1)))
        causes.append(("high-reading", both[:, high].reshape(len(km), -1)))

    dispute = np.full(len(km), UNDISPUTED, np.uint8)
    for cause, others in causes:
        is_far = (abs(to_log(others) - logs[:, None]) > DISPUTED_GAP).any(axis=1)
        dispute[is_far] = DISPUTES.index(cause) + 1
    dispute[np.diff(to_log(own))[:, 0] > DISPUTED_GAP] = DISPUTES.index("high-reading") + 1

    missed, age = _with_silence(evidence, km, pm25, distance.min(axis=1), age)
    every = to_log(np.column_stack([pm25, own, missed, *(others for _, others in causes)]))
    low, high = np.fmin.reduce(every, axis=1), np.fmax.reduce(every, axis=1)
    return CellDoubt(
        dispute,
        np.where(low < logs - LEAST_GAP, low, np.nan).astype(np.float32),
        np.where(high > logs + LEAST_GAP, high, np.nan).astype(np.float32),
        age.astype(np.float32),
    )


def _without_fog(field: Field, distance: Array, pm25: Array, own: Array) -> Array:
    """Had the sensors taken up the most water that any do, or none."""
    if not field.fog.any():
        return np.zeros((len(pm25), 0))
    weights = field.weight / (distance**2 + 1)
    fog = weights @ field.fog / weights.sum(axis=1, keepdims=True) * np.isnan(own)
    return np.asarray(pm25[:, None] * np.exp(fog * [-1, 1]))


def _with_silence(
    evidence: Evidence, km: Array, pm25: Array, nearest_km: Array, age: Array
) -> tuple[Array, Array]:
    """The smog that a cell's silent stations last saw, and the cell's age with their silence.

    A distant station does not keep a cell current, least of all by reading cleaner air.
    """
    silent = evidence.silent
    if not len(silent.age) or nearest_km.max() <= MISSED_MARGIN_KM:
        return pm25, age
    reach = influence(km, silent.km, nearest_km, MISSED_MARGIN_KM)
    others = alternatives_at(pm25, silent.pm25, reach * np.interp(silent.age, MISSED_HOURS, (1, 0)))
    missed = others.max(axis=1)
    hides_smog = to_log(missed) - to_log(pm25) > DISPUTED_GAP
    age = np.where(hides_smog, np.maximum(age, silent.age[others.argmax(axis=1)]), age)
    distance = cdist(km, silent.km)
    far_km = OUTAGE_FAR_KM if len(silent.age) > len(evidence.field) else FAR_KM
    deserted = nearest_km > np.maximum(far_km, 2 * distance.min(axis=1))
    return missed, np.where(deserted, np.maximum(age, silent.age[distance.argmin(axis=1)]), age)
