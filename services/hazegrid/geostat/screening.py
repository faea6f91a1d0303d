"""Gives each reading a probability of being ordinary air, local air, or a fault.

Ordinary air matches the neighbouring stations. Local air, such as a plume, is real but differs from
them. `screen` is based on one step of the forward algorithm for a hidden Markov model with these
three states (Rabiner, 1989, Proceedings of the IEEE 77), so no later hour is used. Its transition
weights and likelihoods are heuristic, and depend on the station's history and its neighbours.

The size of a value decides little. What counts is the station's history, and whether reliable
neighbours see the same thing.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.history import HISTORY_HOURS, StationHistory
from hazegrid.geostat.neighbourhood import MIN_DEPARTURE, Neighbourhood, plausibility
from hazegrid.geostat.readings import MAX_ZERO_SENTINEL, HourReadings


class LocalAir(NamedTuple):
    """The model's parameters for local air at one kind of station. Probabilities are per hour."""

    rises: float  # the probability that the air rises above the neighbours'
    falls: float  # the probability that it falls below theirs
    lasts: float  # the probability that local air lasts for another hour
    weight: float  # the weight that a reading of local air has in the map, from 0 to 1


AT_REFERENCE = LocalAir(rises=0.01, falls=0.003, lasts=0.95, weight=0.3)
AT_LOW_COST = LocalAir(rises=0.004, falls=0.002, lasts=0.85, weight=0.01)
LIKELY = 0.5  # a probability, or a degree of support, above this counts as true
UNIFORM_DENSITY = 0.16  # of a level that could be anything from 0 to 5,000 µg/m³
SHARED_ODDS = 5  # scales how strongly the neighbours' support favours local air
LOCAL_GAP = 0.5  # air whose level is much nearer than this to the neighbours' is not local
LARGE_GAP, CLOSE_KM = float(np.log(2)), 15  # a large difference in level; a close neighbour's km

# Signs of a fault. Each "odds" says how many times likelier the sign is if there is a fault.
SENTINEL_DENSITY = 0.3  # of a sentinel that is sent in error
SENTINEL_JUMP = 1.6  # a sentinel value that is reached by a smaller step of level may be true
RISE_HOURS, FALL_HOURS = 3, 48  # for this long, a jump is measured from the last accepted level
STILL_FAULTY = 0.2  # the probability that a fault goes on after a sentinel or a stuck value ends
FLOOR_ODDS, FLOOR, DIRTY = 8, 3, 25  # at most `FLOOR` µg/m³, with neighbours above `DIRTY`
CONFLICT_ODDS, MATCH_ODDS = 3000, 0.3  # the second channel disagrees, or agrees
# The odds for a repeated value grow from `REPEAT_ODDS` to `MAX_REPEAT_ODDS` as the neighbours'
# level moves away, on a scale of `REPEAT_MOVE`. At `REPEAT_ODDS`, a fault is likely in 40 hours.
REPEAT_ODDS, MAX_REPEAT_ODDS, REPEAT_MOVE = 1.25, 30, 0.25
MIN_STUCK = 0.00019  # the least prior probability of a fault at a repeated value
# A repeated value of this many µg/m³ may be the top of the instrument's range. The odds are for a
# station that is alone in that, and for one whose neighbours see smoke too.
CEILING, CEILING_ODDS = 400, (1.5, 1.05)

# A reading stays in doubt if its less likely explanation has at least this probability: real air
# above the neighbours', real air below theirs, or a fault. Missing smoke is the worst mistake.
MIN_SMOKE, MIN_CLEAN, MIN_FAULT = 0.0005, 0.05, 0.1
# After this many faulty hours, a station gets the benefit of the doubt only if it is reliable.
FEW_FAULTY_HOURS = 8
# For this long after a station's last accepted reading, a sentinel, or a peak with no close
# neighbour to contradict it, may still be real air.
SENTINEL_DOUBT_HOURS, LONE_DOUBT_HOURS = 24, 72
MAX_LONE_SMOKE = 1000  # µg/m³
# A reading is contradicted if its `Neighbourhood.missed_nearby` is below the first of these, and
# isolated if it is above the second.
CONTRADICTED, ISOLATED = 0.5, 0.8

MIN_WEIGHT, HALF_WEIGHT_OFFSET = 0.01, 0.5  # a lasting offset of this much halves the weight
OFFSET_HOURS, CHANGE_HOURS = 24, 24  # the memories of the offset, and of the hourly changes
MAX_OFFSET, MAX_STEP = float(np.log(4)), 0.6  # larger ones are clipped before they are learned


class ScreeningResult(NamedTuple):
    """The result of screening one hour. Each array is indexed by station number.

    The entries of a station that has no reading in that hour are meaningless.
    """

    ordinary: Array  # these three probabilities add up to 1
    local: Array
    fault: Array
    expected: Array  # the neighbours' level
    support: Array  # how far reliable neighbours share the station's departure, from 0 to 1
    weight: Array  # how well the reading represents the air around, if it is no fault; 0 to 1
    doubted: Array  # neither real air nor a fault can be ruled out
    jumped: Array  # above the neighbours', within `RISE_HOURS` of its last accepted reading
    repeated: Array  # the reading is exactly the same as the station's last
    sentinel: Array  # the reading is a sentinel, or is near zero while the neighbours' are high


def screen(
    history: StationHistory, readings: HourReadings, pm25: Array
) -> tuple[ScreeningResult, StationHistory]:
    """Screens one hour, and returns the result with a new history to use for the next hour.

    `pm25` is each station's reading after calibration, in µg/m³. Here five sensors agree for six
    hours, and then one of them leaps to 3,000 µg/m³:

    >>> km = np.column_stack([np.arange(5.0), np.zeros(5)])
    >>> history = StationHistory()
    >>> hours = [[20 + n] * 5 for n in range(6)] + [[26, 27, 3000, 26, 27]]
    >>> for hour, raw in enumerate(hours):
    ...     readings = HourReadings(hour, km, np.zeros(5, bool), np.array(raw, float))
    ...     result, history = screen(history, readings, readings.raw)
    >>> result.fault.round(1)
    array([0., 0., 1., 0., 0.])
    """
    result, history, near = _judge(history, readings, pm25)
    _update(history, readings, near, result)
    return result, history


def screened_weights(history: StationHistory, readings: HourReadings, pm25: Array) -> Array:
    """Returns only the `weight` that `screen` would give each reading."""
    return _judge(history, readings, pm25)[0].weight


def _judge(
    history: StationHistory, readings: HourReadings, pm25: Array
) -> tuple[ScreeningResult, StationHistory, Neighbourhood]:
    """Screens the hour. The history that it returns is a copy, to which the hour can be added."""
    history = history.grown(len(readings.km))
    history.reset(history.has_moved(readings.km), "offset", "spread", "accepted_hour")
    repeated = readings.raw.astype(np.float32) == history.raw
    # A new value usually ends a fault that held the station at one value.
    is_new = np.isfinite(readings.raw) & ~repeated & ~readings.is_sentinel
    history.fault[is_new & (history.pinned > 0)] *= STILL_FAULTY
    near = Neighbourhood(history, readings, pm25)
    at_floor = (readings.raw <= FLOOR) & (near.expected > to_log(DIRTY)) & near.has_neighbours

    ordinary, local = _as_air(history, readings, near)
    fault = _as_fault(history, readings, near, at_floor)
    # A repeated value is not a new measurement, so it can only be evidence that a station is stuck.
    stuck = _stuck_odds(history, readings.raw, near, at_floor) * (ordinary + local)
    fault = np.where(repeated, stuck, fault)
    ordinary, local, fault = np.divide([ordinary, local, fault], ordinary + local + fault + 1e-300)

    above, reference = near.departure > 0, readings.reference
    # Local air says little about other sites, unless it is the clean side of a plume's edge.
    weight = local * np.maximum(_local_air(reference).weight, near.support * ~above)
    weight += ordinary * np.where(reference, 1, history.steadiness / (1 + near.z_score**2))
    # A station that is always far from close neighbours is badly sited or badly calibrated.
    weight /= 1 + (history.offset * (near.nearest_km < CLOSE_KM) / HALF_WEIGHT_OFFSET) ** 4
    result = ScreeningResult(
        ordinary=ordinary,
        local=local,
        fault=fault,
        expected=near.expected,
        support=near.support,
        weight=weight.clip(MIN_WEIGHT),
        doubted=_doubted(history, readings, near, fault, repeated),
        jumped=above & (readings.hour - history.accepted_hour <= RISE_HOURS),
        repeated=repeated,
        sentinel=readings.is_sentinel | at_floor,
    )
    return result, history, near


def _local_air(reference: Array) -> LocalAir:
    """Returns the parameters for each station's kind, with an array in each field."""
    return LocalAir(*np.where(reference[:, None], AT_REFERENCE, AT_LOW_COST).T)


def _as_air(history: StationHistory, readings: HourReadings, near: Neighbourhood) -> list[Array]:
    """Returns each reading's unnormalised posterior for ordinary air, and for local air."""
    # Any level is plausible at a reference, and so is smoke that reliable sensors share.
    plausible = np.where(readings.reference, 1, np.maximum(plausibility(near.level), near.support))
    working = (1 - np.add(*history.next_fault(readings.reference))) * plausible

    kind = _local_air(readings.reference)
    begins = np.where(near.gap > 0, kind.rises, kind.falls) * near.missed_nearby
    shared = SHARED_ODDS * near.support**2
    # A station that always fails is not shown to work just because smoke happens to pass.
    confirmed = 1 + shared * (1 - history.fault_rate(readings.reference)) ** 4
    lasts = confirmed * plausible**0.25 * kind.lasts ** (readings.hour - history.hour)
    local = working * (begins + shared) + history.local * lasts
    differs = -np.expm1(-((near.gap / LOCAL_GAP) ** 2))
    return [working * near.density, local * UNIFORM_DENSITY * differs]


def _as_fault(
    history: StationHistory, readings: HourReadings, near: Neighbourhood, at_floor: Array
) -> Array:
    """Returns each reading's unnormalised posterior for a fault.

    The result does not apply to a reading that repeats the station's last. See `_stuck_odds`.
    """
    continues, starts = history.next_fault(readings.reference)
    starts *= np.where(readings.second_channel > 0, MATCH_ODDS, 1)
    fault = (continues + starts) * UNIFORM_DENSITY * np.where(at_floor, FLOOR_ODDS, 1)

    # A sentinel is evidence of a fault if the station jumped to it, but not if it came gradually.
    hours = readings.hour - history.accepted_hour
    rise = np.where(hours <= RISE_HOURS, near.level - history.accepted, SENTINEL_JUMP)
    fall = np.where(hours <= FALL_HOURS, history.accepted, near.expected) - near.level
    jump = np.where(readings.raw > MAX_ZERO_SENTINEL, rise, fall)
    fault += SENTINEL_DENSITY * readings.is_sentinel * (jump / SENTINEL_JUMP).clip(0, 1) ** 4

    # A reference's second channel is its PM10, which may itself be the faulty one.
    conflict = (readings.second_channel < 0) & (~readings.reference | (near.gap > LARGE_GAP))
    return np.asarray(fault * np.where(conflict, CONFLICT_ODDS, 1))


def _stuck_odds(history: StationHistory, raw: Array, near: Neighbourhood, at_floor: Array) -> Array:
    """Returns the posterior odds that each station is stuck, given that it repeated its value."""
    moved = np.nan_to_num(near.expected - history.expected_at_change) * near.has_neighbours
    moved = np.minimum(abs(moved), abs(near.departure))
    left_behind = REPEAT_ODDS * np.exp((moved / REPEAT_MOVE).clip(0, 3) ** 2)
    all_clean = (raw <= FLOOR) & (near.expected < to_log(2 * FLOOR)) & near.has_neighbours
    odds = np.select(
        [raw >= CEILING, at_floor, all_clean],
        [np.interp(near.support, (0, LIKELY), CEILING_ODDS), MAX_REPEAT_ODDS, 1],
        np.minimum(left_behind, MAX_REPEAT_ODDS),
    )
    before = history.fault.astype(float).clip(MIN_STUCK, 1 - MIN_STUCK)
    return np.asarray(odds * before / (1 - before))


def _doubted(
    history: StationHistory, readings: HourReadings, near: Neighbourhood, fault: Array, same: Array
) -> Array:
    """Returns a mask of the readings that differ from the neighbours', and may be air or a fault.

    `fault` is each reading's probability of a fault, and `same` marks the repeated values.
    """
    above, reliability = near.departure > 0, history.reliability(readings.reference)
    credibility = np.where(history.faulty_hours < FEW_FAULTY_HOURS, 1, reliability**4)
    min_smoke = np.minimum(MIN_SMOKE / (credibility + 1e-9), 2 * MIN_FAULT)
    may_be_air = 1 - fault > np.where(above, min_smoke, MIN_CLEAN)
    # A station that worked until lately may also be right, while nothing could contradict it.
    hours = readings.hour - history.accepted_hour
    pinned = readings.is_sentinel | (same & (readings.raw >= CEILING))
    may_be_air |= pinned & (near.alone | above) & (hours <= SENTINEL_DOUBT_HOURS)
    isolated = (near.missed_nearby > ISOLATED) & above & (near.pm25 < MAX_LONE_SMOKE)
    may_be_air |= isolated & ~pinned & (readings.second_channel >= 0) & (hours <= LONE_DOUBT_HOURS)

    # A reading that no neighbour shares may come from a chimney or a doorway beside the station.
    # Only a reference's peak is accepted alone, and not if a station next to it sees nothing.
    needs_support = np.where(above, ~readings.reference, near.nearest_km < CLOSE_KM)
    lone = (needs_support & (near.support < LIKELY)) | (near.missed_nearby < CONTRADICTED)
    may_be_fault = (fault > MIN_FAULT) | (lone & (abs(near.departure) > LARGE_GAP))
    departs = abs(near.departure) > MIN_DEPARTURE
    return np.asarray(departs & np.where(fault > LIKELY, may_be_air, may_be_fault))


def _update(
    history: StationHistory, readings: HourReadings, near: Neighbourhood, result: ScreeningResult
) -> None:
    """Adds the hour to the history, in place, for each station that reported."""
    level, expected, compared = near.level, near.expected, ~near.alone
    own, theirs = np.clip([level - history.level, expected - history.expected], -MAX_STEP, MAX_STEP)
    products = np.column_stack([np.ones(len(own)), own**2, theirs**2, own * theirs])
    changes = history.changes * (1 - 1 / CHANGE_HOURS) + products
    # The start and the end of a plume that neighbours share are not the station's own noise.
    in_plume = result.local * near.support
    has_changes = compared & (readings.hour - history.hour == 1)
    has_changes &= np.maximum(in_plume, history.in_plume) < LIKELY

    # Even a large offset is learned, if the station follows its neighbours' changes.
    follows = np.maximum(result.ordinary, history.agreement.clip(0) ** 4)
    rate = compared * follows / np.minimum(history.ordinary_hours + 4, OFFSET_HOURS)
    step, decay = near.gap.clip(-MAX_STEP, MAX_STEP), 1 - 1 / HISTORY_HOURS
    accepted = result.fault <= LIKELY
    after = {
        "fault": result.fault,
        "local": result.local,
        "ordinary_hours": history.ordinary_hours * decay + result.ordinary * ~result.repeated,
        "faulty_hours": history.faulty_hours * decay + result.fault * ~accepted,
        "offset": (history.offset + rate * step).clip(-MAX_OFFSET, MAX_OFFSET),
        "spread": history.spread + rate * (np.sqrt(np.pi / 2) * abs(step) - history.spread),
        "changes": np.where(has_changes[:, None], changes, history.changes),
        "unusual_hours": (history.unusual_hours + 1) * (result.ordinary < LIKELY),
        "in_plume": in_plume,
        "km": readings.km,
        "pinned": result.repeated | readings.is_sentinel,
        "hour": np.full(len(level), readings.hour),
        "raw": readings.raw,
        "level": level,
        "expected": expected,
        "expected_at_change": np.where(result.repeated, history.expected_at_change, expected),
        "accepted": np.where(accepted, level, history.accepted),
        "accepted_hour": np.where(accepted, readings.hour, history.accepted_hour),
    }
    reported = np.isfinite(level)
    for name, values in after.items():
        np.copyto(getattr(history, name).T, values.T, where=reported)
