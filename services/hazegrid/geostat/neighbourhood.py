"""Compares each station's reading with those of its neighbours: a buddy check, for `screening`."""

import numpy as np

from hazegrid.compiled import compiled
from hazegrid.domain.arrays import Array, to_log
from hazegrid.geostat.history import StationHistory
from hazegrid.geostat.neighbours import NearestStations, weighted_mean, weighted_median
from hazegrid.geostat.readings import MAX_ZERO_SENTINEL, HourReadings

NEIGHBOURS = 10
MAX_NEIGHBOUR_AGE = 3  # hours for which a neighbour that has not reported keeps its last level
MIN_WORKING = 0.1  # a neighbour is at least this likely to be working
MIN_RELIABILITY = 0.2  # a new sensor is weighted as if it had this reliability
FEW_NEIGHBOURS = 0.25  # with a total weight below about this, the neighbours count for little
NEIGHBOUR_KM = 60  # beyond about this, a station's own last reading predicts it better than they do
PLUME_KM, PLUME_DETECTION = 1.5, 0.8  # how far a plume spreads, and the chance of seeing it there

# These are on the log scale.
MIN_DEPARTURE = 0.3  # a smaller difference from the neighbours is only noise
MIN_SPREAD = 0.1  # of a station about its neighbours
HOURLY_SPREAD = 0.25  # of one place's air, from one hour to the next
TYPICAL_LEVEL, TYPICAL_SPREAD = float(to_log(25)), 1.0  # for a station with no neighbour or past
RARE_LEVEL, RARITY = float(to_log(500)), 3  # above this level, air gets rarer at this rate
SMOKE_HOURS = 8  # a rare level that lasts longer at one sensor starts to look like a fault


class Neighbourhood:
    """How each station's reading in one hour compares with its neighbours' readings.

    Each attribute is indexed by station number.

    Attributes:
        pm25: The station's own calibrated reading in µg/m³, or NaN if it has none.
        level: That reading on the log scale.
        expected: The weighted median of the neighbours' levels. A station with no neighbour gets
            its own last accepted level, or a typical one if that is old.
        departure: How far `level` lies above `expected`.
        gap: The departure, less the station's usual offset from its neighbours.
        z_score: The gap in standard deviations, shrunk where neighbours are few or far away.
        density: The probability density of `level`, if the station is in ordinary air.
        support: How far reliable neighbours share the departure, from 0 to 1.
        missed_nearby: The probability that a plume at the station would miss the close
            neighbours that show no sign of it.
        nearest_km: The distance to the nearest usable neighbour, or infinity.
        has_neighbours: Whether that distance is finite.
        alone: Whether none of the neighbours has reported in this hour.
    """

    def __init__(self, history: StationHistory, readings: HourReadings, pm25: Array) -> None:
        self.pm25, self.level = pm25, (level := to_log(pm25))
        reported = np.isfinite(level)
        age = np.where(reported, 0, readings.hour - history.accepted_hour)
        working = 1 - np.add(*history.next_fault(readings.reference))
        reliability = history.reliability(readings.reference)
        usable = (age <= MAX_NEIGHBOUR_AGE) & (working > MIN_WORKING) & ~readings.muted
        near, km = _independent_neighbours(history, readings, level, usable)
        present, theirs = np.isfinite(km), np.where(reported, level, history.accepted)[near]

        # Nearness is relative to the mean distance of the station's neighbours.
        nearness = 1 / (1 + km / (weighted_mean(km, present * 1.0)[:, None] + 0.5)) ** 2
        trust = working * np.maximum(reliability, MIN_RELIABILITY) / (1 + age)
        median = weighted_median(theirs, weights := nearness * (trusts := trust[near]))
        scatter = weighted_median(abs(theirs - median[:, None]), weights)
        spread = np.sqrt(MIN_SPREAD**2 + history.spread**2 / 2 + scatter**2)

        past, past_spread = _predicted_from_past(history, readings.hour)
        self.nearest_km, self.has_neighbours = km.min(axis=1), present.any(axis=1)
        self.expected = np.where(self.has_neighbours, median, past)
        self.departure = level - self.expected
        self.gap = self.departure - history.offset * self.has_neighbours
        # The density is a mixture of the neighbours' prediction, with this share, and the past's.
        share = np.exp(-((self.nearest_km / NEIGHBOUR_KM) ** 2))
        share *= -np.expm1(-(present * trusts).sum(axis=1) / FEW_NEIGHBOURS)
        self.z_score = share * self.gap / spread
        from_past = _student_density(level - past, past_spread)
        self.density = share * _student_density(self.gap, spread) + (1 - share) * from_past

        # Air at a rare level does not stay in one spot for days, as a pair of broken sensors does.
        days = (history.unusual_hours - SMOKE_HOURS).clip(0) / 24
        credibility = np.where(readings.reference, 1, plausibility(level) ** days)
        credibility = np.nan_to_num(working * reliability * credibility)
        self.support, self.missed_nearby = np.empty((2, len(level)))
        self.alone = np.empty(len(level), bool)
        _compare_departures(
            *(near, km, nearness, np.exp(km / -PLUME_KM)),
            *(level.astype(float), self.departure, credibility, working),
            *(self.support, self.missed_nearby, self.alone),
        )


@compiled
def _compare_departures(
    near: Array,
    km: Array,
    nearness: Array,
    plume_chance: Array,
    level: Array,
    departure: Array,
    credibility: Array,
    working: Array,
    support: Array,
    missed_nearby: Array,
    alone: Array,
) -> None:
    """Fills in the last three arrays, from the neighbours that have reported in this same hour.

    The first four are [station, rank], and the others are by station.
    """
    for station in range(len(near)):
        unsupported, missed, alone[station] = 1.0, 1.0, True
        size = max(abs(departure[station]), MIN_DEPARTURE) * (-1 if departure[station] < 0 else 1)
        for rank in range(near.shape[1]):
            other = near[station, rank]
            if not np.isfinite(km[station, rank] + level[other]):
                continue
            alone[station] = False
            if np.isfinite(level[station]):
                # How much of the departure this neighbour shows, from 0 to 1.
                shared = min(max(1 - (level[station] - level[other]) / size, 0), 1)
                vote = shared**3 * credibility[other] * np.sqrt(nearness[station, rank])
                unaffected = (1 - shared) * working[other] * plume_chance[station, rank]
                unsupported *= 1 - vote
                missed *= 1 - PLUME_DETECTION * unaffected
        support[station], missed_nearby[station] = 1 - unsupported, missed


def plausibility(level: Array) -> Array:
    """Returns how plausible each level is as real air: 1 up to `RARE_LEVEL`, and less above."""
    return np.asarray(np.exp(-RARITY * (level - RARE_LEVEL).clip(0)))


def _independent_neighbours(
    history: StationHistory, readings: HourReadings, level: Array, usable: Array
) -> NearestStations:
    """Finds each station's usable neighbours, except those that sent the same sentinel.

    A neighbour is excluded if it has just jumped to a sentinel (a value often sent as an error
    code) and the station reads the same. That is one fault of their feed, so they do not confirm
    each other.
    """
    near = NearestStations.of_stations(readings.km, usable, NEIGHBOURS)
    jumped = np.nan_to_num(abs(history.accepted - level), nan=np.inf) > 2 * HOURLY_SPREAD
    # A first reading near zero may well be clean air, unlike a first reading at a high sentinel.
    jumped &= np.isfinite(history.accepted) | (readings.raw > MAX_ZERO_SENTINEL)
    if not (suspect := readings.is_sentinel & jumped).any():
        return near
    values = np.maximum(readings.raw, MAX_ZERO_SENTINEL)
    same = values[near.station] == values[:, None]
    dependent = same & suspect[near.station]
    return near._replace(km=np.where(dependent, np.inf, near.km))


def _predicted_from_past(history: StationHistory, hour: int) -> tuple[Array, Array]:
    """Predicts each station's level and its spread, as a random walk from its last accepted one.

    A station with no recent accepted level gets `TYPICAL_LEVEL` and `TYPICAL_SPREAD`.
    """
    spread = (HOURLY_SPREAD * np.sqrt(hour - history.accepted_hour)).clip(None, TYPICAL_SPREAD)
    return np.where(spread < TYPICAL_SPREAD, history.accepted, TYPICAL_LEVEL), spread


def _student_density(gap: Array, spread: Array) -> Array:
    """Returns the density of Student's t with four degrees of freedom, as air has heavy tails."""
    return np.asarray(0.375 / spread * (1 + (gap / spread) ** 2 / 4) ** -2.5)
