"""Weighs each reading under three hypotheses: ordinary air, local air, or a fault.

This is the forward pass of a hidden Markov model for each station. The size of a value decides
little. What counts is the station's record, and whether neighbours with good records share it.
Levels are on the scale of `to_log`, and nothing later than the hour is used.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.by_station import has_moved
from hazegrid.geostat.records import RECORD_HOURS, Records
from hazegrid.geostat.surroundings import (
    LEAST_DEPARTURE,
    NIL,
    HourReadings,
    Surroundings,
    is_code,
    rarity,
    surroundings,
)


class LocalAir(NamedTuple):
    """At one kind of station."""

    rises: float  # the chance in an hour that it rises above the neighbours'
    falls: float
    lasts: float  # that it goes on for another
    weight: float  # how far it stands for the air around


AT_REFERENCE = LocalAir(rises=0.01, falls=0.003, lasts=0.95, weight=0.3)
AT_LOW_COST = LocalAir(rises=0.004, falls=0.002, lasts=0.85, weight=0.01)
ANY_LEVEL = 0.16  # the density of a level that could be anything from 0 to 5,000 µg/m³
SHARED_ODDS = 5  # a level that the neighbours share is this much likelier than just any
LOCAL_GAP = 0.5  # much nearer to the neighbours than this, air is not local
FAR_APART, CLOSE_KM = float(np.log(2)), 15  # from the neighbours' level, and to the nearest of them

# Signs of a fault. Odds say how many times likelier each is under one.
CODE_DENSITY = 0.3  # of a code that is sent in error
CODE_LEAP = 1.6  # one that is reached by a smaller step than this may well be true
LEAP_HOURS, LAST_AIR_HOURS = 3, 48  # for which a rise and a fall count from the last believed air
STILL_FAULTY = 0.2  # once it leaves a code, or a value that it was stuck at
FLOOR_ODDS, FLOOR, DIRTY = 8, 3, 25  # next to nothing amid dirty air, in µg/m³
CONFLICT_ODDS, MATCH_ODDS = 3000, 0.3  # a second channel disagrees, or agrees
REPEAT_ODDS, MOST_REPEAT_ODDS, REPEAT_MOVE = 1.25, 30, 0.25  # the same value as the neighbours move
LEAST_STUCK = 0.00019  # the chance at a first repeat, so that 40 hours of one value suffice
# The same value, but so high that it may be the top of the range: alone, and amid smoke.
CEILING_ODDS, CEILING = (1.5, 1.05), 400

# The least chances that leave a reading in doubt. To miss smoke is much the worst mistake.
LEAST_SMOKE, LEAST_CLEAN, LEAST_FAULT = 0.0005, 0.05, 0.1
FEW_FAULTS = 8  # hours of them, after which a station has to have proved itself
CODE_DOUBT_HOURS, LONE_DOUBT_HOURS = 24, 72  # since it was last believed
MOST_LONE_SMOKE = 1000  # µg/m³
CONTRADICTED, ISOLATED = 0.5, 0.8  # below and above these chances of being `missed_nearby`

LEAST_WEIGHT, LASTING_GAP = 0.01, 0.5  # a lasting offset of this much halves a station's weight

OFFSET_HOURS, CHANGE_HOURS = 24, 24  # memories
MOST_OFFSET, MOST_STEP = float(np.log(4)), 0.6


class Verdicts(NamedTuple):
    """By station number. The three chances add up to 1 where there is a reading."""

    ordinary: Array
    local: Array
    fault: Array
    expected: Array  # the neighbours' level
    support: Array  # from 0 to 1: how far neighbours with good records share its departure
    weight: Array  # from 0 to 1: how far it stands for the air around, if it is no fault
    doubted: Array  # the less likely of air and a fault cannot be ruled out
    leapt: Array  # above its neighbours, within the last few hours
    repeated: Array  # it reads just what it did before
    coded: Array  # it reads a code, or next to nothing amid dirty air


def screen(records: Records, readings: HourReadings) -> tuple[Verdicts, Records]:
    """Judges one hour. Returns new records too, as they stand after it."""
    records = records.grown(len(readings.km))
    records.start_afresh(has_moved(records.km, readings.km), "offset", "spread", "believed_hour")
    # A new value mostly ends a fault that held the station at one.
    is_new = np.isfinite(readings.raw) & ~_repeated(records, readings) & ~is_code(readings.raw)
    records.fault[is_new & (records.pinned > 0)] *= STILL_FAULTY
    around = surroundings(records, readings)
    verdicts = _judge(records, readings, around)
    _update(records, readings, verdicts, around)
    return verdicts, records


def _judge(records: Records, readings: HourReadings, around: Surroundings) -> Verdicts:
    kind = LocalAir(*np.where(readings.reference[:, None], AT_REFERENCE, AT_LOW_COST).T)
    repeated = _repeated(records, readings)
    at_floor = (readings.raw <= FLOOR) & (around.expected > to_log(DIRTY))
    at_floor &= np.isfinite(around.nearest_km)

    ordinary, local = _as_air(records, readings, around, kind)
    fault = _as_fault(records, readings, around, at_floor)
    # A repeat is no new measurement, so it earns nothing. It only raises the odds of a fault.
    stuck = _odds_of_stuck(records, readings, around, at_floor) * (ordinary + local)
    fault = np.where(repeated, stuck, fault)
    ordinary, local, fault = np.divide([ordinary, local, fault], ordinary + local + fault + 1e-300)

    above = around.level > around.expected
    # Local air stands for little beyond its own site, unless it is the clean side of an edge.
    weight = local * np.maximum(kind.weight, around.support * ~above)
    weight += ordinary * np.where(readings.reference, 1, records.steady / (1 + around.surprise**2))
    # One that is lastingly far from close neighbours is misplaced or miscalibrated.
    weight /= 1 + (records.offset * (around.nearest_km < CLOSE_KM) / LASTING_GAP) ** 4
    return Verdicts(
        ordinary=ordinary,
        local=local,
        fault=fault,
        expected=around.expected,
        support=around.support,
        weight=weight.clip(LEAST_WEIGHT),
        doubted=_doubted(records, readings, around, fault),
        leapt=above & (readings.hour - records.believed_hour <= LEAP_HOURS),
        repeated=repeated,
        coded=is_code(readings.raw) | at_floor,
    )


def _repeated(records: Records, readings: HourReadings) -> Array:
    return np.asarray(readings.raw.astype(np.float32) == records.raw)


def _as_air(
    records: Records, readings: HourReadings, around: Surroundings, kind: LocalAir
) -> tuple[Array, Array]:
    """The prior times the likelihood, of ordinary air and of local air."""
    # A reference is believed at any level, and so is smoke that sound sensors share.
    plausible = np.where(readings.reference, 1, np.maximum(rarity(around.level), around.support))
    works = (1 - np.add(*records.next_fault(readings.reference))) * plausible

    begins = np.where(around.gap > 0, kind.rises, kind.falls) * around.missed_nearby
    shared = SHARED_ODDS * around.support**2
    # One that always fails is not redeemed because smoke happens to pass.
    confirmed = 1 + shared * (1 - records.fault_rate(readings.reference)) ** 4
    lasts = confirmed * plausible**0.25 * kind.lasts ** (readings.hour - records.hour)
    local = works * (begins + shared) + records.local * lasts
    return works * around.density, local * ANY_LEVEL * -np.expm1(-((around.gap / LOCAL_GAP) ** 2))


def _as_fault(
    records: Records, readings: HourReadings, around: Surroundings, at_floor: Array
) -> Array:
    """The prior times the likelihood, for a value that differs from the last."""
    goes_on, starts = records.next_fault(readings.reference)
    starts *= np.where(readings.second_channel > 0, MATCH_ODDS, 1)
    fault = (goes_on + starts) * ANY_LEVEL * np.where(at_floor, FLOOR_ODDS, 1)
    fault += CODE_DENSITY * is_code(readings.raw) * _abruptness(records, readings, around)
    # A reference's second channel is its PM10, which may itself be the one at fault.
    conflict = (readings.second_channel < 0) & (~readings.reference | (around.gap > FAR_APART))
    return np.asarray(fault * np.where(conflict, CONFLICT_ODDS, 1))


def _abruptness(records: Records, readings: HourReadings, around: Surroundings) -> Array:
    """From 0 to 1: how far a station has leapt to a code, and not been brought there by the air."""
    hours = readings.hour - records.believed_hour
    rise = np.where(hours <= LEAP_HOURS, around.level - records.believed, CODE_LEAP)
    fall = np.where(hours <= LAST_AIR_HOURS, records.believed, around.expected) - around.level
    return np.asarray((np.where(readings.raw > NIL, rise, fall) / CODE_LEAP).clip(0, 1) ** 4)


def _odds_of_stuck(
    records: Records, readings: HourReadings, around: Surroundings, at_floor: Array
) -> Array:
    has_neighbours = np.isfinite(around.nearest_km)
    moved = np.nan_to_num(around.expected - records.expected_at_change) * has_neighbours
    moved = np.minimum(abs(moved), abs(around.level - around.expected))
    left_behind = REPEAT_ODDS * np.exp((moved / REPEAT_MOVE).clip(0, 3) ** 2)
    all_clean = (readings.raw <= FLOOR) & (around.expected < to_log(2 * FLOOR)) & has_neighbours
    odds = np.select(
        [readings.raw >= CEILING, at_floor, all_clean],
        [np.interp(around.support, (0, 0.5), CEILING_ODDS), MOST_REPEAT_ODDS, 1],
        np.minimum(left_behind, MOST_REPEAT_ODDS),
    )
    before = records.fault.astype(float).clip(LEAST_STUCK, 1 - LEAST_STUCK)
    return np.asarray(odds * before / (1 - before))


def _doubted(records: Records, readings: HourReadings, around: Surroundings, fault: Array) -> Array:
    departure = around.level - around.expected
    # One that has often failed is soon disbelieved.
    credit = np.where(records.faulty_hours < FEW_FAULTS, 1, records.proven(readings.reference) ** 4)
    least = np.minimum(LEAST_SMOKE / (credit + 1e-9), 2 * LEAST_FAULT)
    may_be_air = 1 - fault > np.where(departure > 0, least, LEAST_CLEAN)
    # Nor can a station that was lately sound be condemned while nothing could contradict it.
    unsound_hours = readings.hour - records.believed_hour
    coded = is_code(readings.raw) | (_repeated(records, readings) & (readings.raw >= CEILING))
    may_be_air |= coded & (around.alone | (departure > 0)) & (unsound_hours <= CODE_DOUBT_HOURS)
    isolated = (
        (around.missed_nearby > ISOLATED) & (departure > 0) & (readings.corrected < MOST_LONE_SMOKE)
    )
    isolated &= ~coded & (readings.second_channel >= 0)
    may_be_air |= isolated & (unsound_hours <= LONE_DOUBT_HOURS)

    # A reading that no neighbour shares may be of its own chimney or doorway. Only a reference's
    # peak is taken on its word, and not even that against a station right beside it.
    lone = (around.support < 0.5) & np.where(
        departure > 0, ~readings.reference, around.nearest_km < CLOSE_KM
    )
    contradicted = (abs(departure) > FAR_APART) & (lone | (around.missed_nearby < CONTRADICTED))
    may_be_fault = (fault > LEAST_FAULT) | contradicted
    departs = abs(departure) > LEAST_DEPARTURE
    return np.asarray(departs & np.where(fault > 0.5, may_be_air, may_be_fault))


def _update(
    records: Records, readings: HourReadings, verdicts: Verdicts, around: Surroundings
) -> None:
    level, expected, compared = around.level, around.expected, ~around.alone
    own, theirs = np.clip(
        [level - records.level, expected - records.expected], -MOST_STEP, MOST_STEP
    )
    products = np.column_stack([np.ones(len(own)), own**2, theirs**2, own * theirs])
    changes = records.changes * (1 - 1 / CHANGE_HOURS) + products
    # The start and the end of a plume that others share are no noise of its own.
    in_plume = verdicts.local * around.support
    has_changes = compared & (readings.hour - records.hour == 1)
    has_changes &= np.maximum(in_plume, records.in_plume) < 0.5

    # A steady multiple of the neighbours' air is learned, however large, if it follows them.
    follows = np.maximum(verdicts.ordinary, records.agreement.clip(0) ** 4)
    pace = compared * follows / np.minimum(records.sound_hours + 4, OFFSET_HOURS)
    step, keep = around.gap.clip(-MOST_STEP, MOST_STEP), 1 - 1 / RECORD_HOURS
    believed = verdicts.fault <= 0.5
    after = {
        "fault": verdicts.fault,
        "local": verdicts.local,
        "sound_hours": records.sound_hours * keep + verdicts.ordinary * ~verdicts.repeated,
        "faulty_hours": records.faulty_hours * keep + verdicts.fault * ~believed,
        "offset": (records.offset + pace * step).clip(-MOST_OFFSET, MOST_OFFSET),
        "spread": records.spread + pace * (np.sqrt(np.pi / 2) * abs(step) - records.spread),
        "changes": np.where(has_changes[:, None], changes, records.changes),
        "local_hours": (records.local_hours + 1) * (verdicts.ordinary < 0.5),
        "in_plume": in_plume,
        "km": readings.km,
        "pinned": verdicts.repeated | is_code(readings.raw),
        "hour": np.full(len(level), readings.hour),
        "raw": readings.raw,
        "level": level,
        "expected": expected,
        "expected_at_change": np.where(verdicts.repeated, records.expected_at_change, expected),
        "believed": np.where(believed, level, records.believed),
        "believed_hour": np.where(believed, readings.hour, records.believed_hour),
    }
    reported = np.isfinite(level)
    for name, values in after.items():
        getattr(records, name)[reported] = values[reported]
