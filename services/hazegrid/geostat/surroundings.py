"""What each station's neighbours say of its air. Levels are on the scale of `to_log`."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.neighbours import Neighbours, weighted_mean, weighted_median
from hazegrid.geostat.records import Records

# What instruments and feeds send in place of a value, in µg/m³: these, and anything up to `NIL`.
CODES, NIL = (985, 999, 999.9, 999.99, 1999.9), 1

NEIGHBOURS = 10
NEIGHBOUR_HOURS = 3  # a neighbour that has yet to report speaks by a reading up to this old
LEAST_WORKING, UNPROVEN_WEIGHT = 0.1, 0.2  # of a neighbour
FEW_NEIGHBOURS = 0.25  # their summed reliability
NEIGHBOUR_KM = 60  # by which the neighbours say less of a station than its own last hour does
PLUME_KM, PLUME_SEEN = 1.5, 0.8  # a station this near a plume would most likely see it too

LEAST_DEPARTURE = 0.3  # from the neighbours, that is more than noise
LEAST_SPREAD = 0.1  # of a station about its neighbours
HOURLY_SPREAD = 0.25  # of a place's air, from one hour to the next
USUAL_LEVEL, USUAL_SPREAD = float(to_log(25)), 1.0  # with no neighbour and no past
RARE_LEVEL, RARITY, SMOKE_HOURS = float(to_log(500)), 3, 8


class HourReadings(NamedTuple):
    """One hour, by station number. Concentrations are NaN for a station that has not reported."""

    hour: int
    km: Array  # [station, axis]
    reference: Array
    raw: Array  # µg/m³, as sent
    corrected: Array
    second_channel: Array  # 1 if it agrees, -1 if it disagrees, and 0 if there is none
    muted: Array  # it is judged, but speaks for no one


class Surroundings(NamedTuple):
    """By station number."""

    level: Array  # its own
    expected: Array  # the neighbours' level; with none, its own last believed one
    gap: Array  # its level above that, beyond its lasting offset
    surprise: Array  # that gap, in standard errors
    density: Array  # of its level, were it ordinary air
    support: Array  # from 0 to 1: how far neighbours with good records share its departure
    missed_nearby: (
        Array  # the chance that a plume there would miss the close neighbours that it has
    )
    nearest_km: Array  # to a neighbour that can speak; infinite with none
    alone: Array  # none of them has reported in this hour


def is_code(raw: Array) -> Array:
    return np.asarray(np.isin(raw.round(2), CODES) | (raw <= NIL))


def rarity(level: Array) -> Array:
    """How likely air is to reach each level, beside a fault: 1, but for the very highest."""
    return np.asarray(np.exp(-RARITY * (level - RARE_LEVEL).clip(0)))


def surroundings(records: Records, readings: HourReadings) -> Surroundings:
    level = to_log(readings.corrected)
    reported = np.isfinite(level)
    age = np.where(reported, 0, readings.hour - records.believed_hour)
    works = 1 - np.add(*records.next_fault(readings.reference))
    proven = records.proven(readings.reference)
    usable = (age <= NEIGHBOUR_HOURS) & (works > LEAST_WORKING) & ~readings.muted
    near, km = _independent_neighbours(records, readings, usable)
    present, theirs = np.isfinite(km), np.where(reported, level, records.believed)[near]

    # Nearness goes by the network's own spacing there.
    nearness = 1 / (1 + km / (weighted_mean(km, present * 1.0)[:, None] + 0.5)) ** 2
    reliability = works * np.maximum(proven, UNPROVEN_WEIGHT) / (1 + age)
    median = weighted_median(theirs, weights := nearness * reliability[near])
    scatter = weighted_median(abs(theirs - median[:, None]), weights)
    spread = np.sqrt(LEAST_SPREAD**2 + records.spread**2 / 2 + scatter**2)

    nearest_km, (past, past_spread) = km.min(axis=1), _own_past(records, readings.hour)
    expected = np.where(np.isfinite(nearest_km), median, past)
    gap = level - expected - records.offset * np.isfinite(nearest_km)
    # The neighbours' share, beside its own past: less if they are far off, or few and unproven.
    share = np.exp(-((nearest_km / NEIGHBOUR_KM) ** 2))
    share *= -np.expm1(-(present * reliability[near]).sum(axis=1) / FEW_NEIGHBOURS)

    # How much of its departure each neighbour shares in this very hour, from 0 to 1.
    current, departure = present & reported[near], (level - expected)[:, None]
    shortfall = (level[:, None] - theirs) * np.where(departure < 0, -1, 1)
    shared = (1 - shortfall / np.maximum(abs(departure), LEAST_DEPARTURE)).clip(0, 1)
    # Air at a rare level does not stay in one spot for days, as a pair of broken sensors does.
    days = (records.local_hours - SMOKE_HOURS).clip(0) / 24
    credit = works * proven * np.where(readings.reference, 1, rarity(level) ** days)
    votes = current * np.nan_to_num(shared**3 * credit[near]) * np.sqrt(nearness)
    calm = current * np.nan_to_num(1 - shared) * works[near] * np.exp(-km / PLUME_KM)
    return Surroundings(
        level=level,
        expected=expected,
        gap=gap,
        surprise=share * gap / spread,
        density=share * _student(gap, spread) + (1 - share) * _student(level - past, past_spread),
        support=1 - np.prod(1 - votes, axis=1),
        missed_nearby=np.prod(1 - PLUME_SEEN * calm, axis=1),
        nearest_km=nearest_km,
        alone=current.sum(axis=1) == 0,
    )


def _independent_neighbours(records: Records, readings: HourReadings, usable: Array) -> Neighbours:
    """A leap to one code at many stations is one fault of their feed: none bears another out."""
    near = Neighbours.of_stations(readings.km, usable, NEIGHBOURS)
    # With no past, air may as well be clean; but it is never at a ceiling.
    leap = np.nan_to_num(abs(records.believed - to_log(readings.corrected)), nan=np.inf)
    leapt = (leap > 2 * HOURLY_SPREAD) & (np.isfinite(records.believed) | (readings.raw > NIL))
    codes = np.maximum(readings.raw, NIL)
    same = codes[near.station] == codes[:, None]
    dependent = same & (is_code(readings.raw) & leapt)[near.station]
    return Neighbours(near.station, np.where(dependent, np.inf, near.km))


def _own_past(records: Records, hour: int) -> tuple[Array, Array]:
    """The level that each station's last believed reading suggests, and its spread."""
    spread = (HOURLY_SPREAD * np.sqrt(hour - records.believed_hour)).clip(None, USUAL_SPREAD)
    return np.where(spread < USUAL_SPREAD, records.believed, USUAL_LEVEL), spread


def _student(gap: Array, spread: Array) -> Array:
    """The density of Student's t with four degrees of freedom: air has heavy tails."""
    return np.asarray(0.375 / spread * (1 + (gap / spread) ** 2 / 4) ** -2.5)
