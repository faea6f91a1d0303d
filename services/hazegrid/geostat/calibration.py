"""Corrects low-cost sensors in two steps: each towards its neighbours, then all to the references.

Every station has one regression, learned online, of how far it reads above the sensors around it.
A sensor's gives its own gain, drift and humidity response. A reference's gives those of the whole
fleet, with the sign reversed. No sensor's regression holds anything of a reference, so a reference
can be left out of the correction wholly, to score the map there.
"""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array, Packed
from hazegrid.geostat.by_station import ByStation, has_moved
from hazegrid.geostat.humidity import log_swelling
from hazegrid.geostat.neighbours import Neighbours, weighted_mean, weighted_median

NEIGHBOURS = 8
OFFSET = 5.0  # µg/m³, added to both sides of a ratio before its log is taken
MIDDLE = float(np.log(30))  # the level at which a gain is stated
TERMS = CONSTANT, LEVEL, HUMIDITY, WEEKS = range(4)
MEMORY_HOURS = 10 * 24
# How many hours' worth of belief there is that each term is 0.
SENSOR_RIDGE, FLEET_RIDGE = np.array([6, 100, 1, 15]), np.array([1, 10, 1, 30])
# A working fleet and its references differ by no more. A wider gap is smoke or a fault.
MOST_GAP, WIDE_GAP = float(np.log(3.5)), float(np.log(2.5))
OUTLYING = 0.8  # an hour this far from a station's fit counts for nothing
LEARNING_HOURS = 6  # until then, a fit is too rough to call an hour outlying
KNOWN_HOURS = 12  # before a response is stated
EPISODE_HOURS = 48  # a gap that has lasted no longer may be an episode of the air
SMOKE_SWELLING = 0.4  # of the usual

# A lasting gap may be an instrument's bias, or the air's. These give the variance of each.
SENSOR_BIAS, FLEET_BIAS = (0.05, 0.2), (0.15, 1.0)  # the usual size, and the weight of the tail
SITE_SPREAD, SAME_SITE_SPREAD, SITE_KM, VARIANCE_PER_KM = 0.18, 0.025, 0.1, 0.0009

# The fleet's error of the moment, as the references show it. It is kept small, lest it hide smoke.
HOURLY_FADE, HOURLY_RIDGE, MOST_HOURLY = 0.37, 1.0, 0.3


class Regressions(ByStation):
    sums: Packed = np.zeros((1, len(TERMS) + 1, len(TERMS) + 1))  # products of terms and the gap
    nearest_km: Packed = np.zeros(1)  # to the sensors that it was compared with
    recent: Packed = np.zeros((1, 2))  # its last few residuals: their weight, and weighted sum
    reference: Packed = np.zeros(1)  # 1 if it was one
    km: Packed = np.full((1, 2), np.nan)  # where it stood

    @property
    def hours(self) -> Array:
        """How much each has learned from."""
        return self.sums[:, CONSTANT, CONSTANT]


class RawReadings(NamedTuple):
    """One hour, by station number."""

    km: Array  # [station, axis]
    reference: Array
    raw: Array  # µg/m³; NaN for a station that has not reported
    humidity: Array  # %, of the air there; NaN if unknown
    probe: Array  # %, as the sensor itself has it


class Response(NamedTuple):
    """How each station reads, against the best that is known of the air."""

    gain: Array  # in dry air of about 25 µg/m³
    drift: Array  # the relative change of that in a week
    humidity: Array  # its reading at 90% humidity, over that at 50%


class Calibration:
    """Of one hour. It works on its own copy of the regressions as they stood before.

    Screen the values that it gives at first, then `learn` from the verdicts. Only after that do
    its values take in what the references read in this very hour.
    """

    def __init__(self, regressions: Regressions, measured: RawReadings) -> None:
        self._measured, hygroscopic = measured, _hygroscopic_share(measured)
        self._swelling = hygroscopic * log_swelling(measured.humidity)
        probe = np.where(measured.reference, measured.humidity, measured.probe)
        self._own_swelling = hygroscopic * log_swelling(probe)
        self._held = held = regressions.grown(len(measured.km))
        held.start_afresh(has_moved(held.km, measured.km) | (held.reference != measured.reference))
        held.km[:], held.reference[:] = measured.km, measured.reference

        ridges = np.where(measured.reference[:, None], FLEET_RIDGE, SENSOR_RIDGE)
        self._fits = _solve(held.sums, ridges)
        variance = _air_variance(held.nearest_km)
        share = _bias_share(self._fits[:, CONSTANT], variance, *SENSOR_BIAS)
        # What goes with humidity is the instrument's in any case.
        biases = self._fits * np.where(np.equal(TERMS, HUMIDITY), 1, share[:, None])
        self._dry = _log(measured.raw / np.exp(self._swelling))
        self._peer_corrected = self._dry - _fitted(biases, held.sums, self._dry, self._own_swelling)

    @property
    def is_anchored(self) -> bool:
        """Whether any reference has been compared with the sensors."""
        return bool(self._anchors(None).any())

    def corrected(self, without: Array | None = None, hourly: bool = True) -> Array:
        """In µg/m³, with references as they read. The mask `without` leaves some of those out."""
        logs, anchors = self._peer_corrected, self._anchors(without)
        if anchors.any():
            sums = self._held.sums[anchors].sum(axis=0)
            logs = logs + _fitted(self._fleet(anchors), sums, logs, self._swelling)
            weight, total = self._held.recent[anchors].sum(axis=0)
            logs += hourly * np.clip(total / (weight + HOURLY_RIDGE), -MOST_HOURLY, MOST_HOURLY)
        pm25 = (np.exp(logs) - OFFSET).clip(0).round(3)
        return np.where(self._measured.reference, self._measured.raw, pm25)

    def learn(self, ordinary: Array) -> Regressions:
        """Takes in the hour, given each reading's chance of being ordinary air."""
        held, (km, reference, raw, *_) = self._held, self._measured
        ordinary = np.nan_to_num(ordinary)
        near = Neighbours.of_stations(km, ~reference & (ordinary > 0.3), NEIGHBOURS)
        nearness = 1 / (near.km + 1)
        # A sensor's own bias shows against its closest peers; the fleet's, against many of them.
        around = np.where(
            reference,
            weighted_mean(self._peer_corrected[near.station], ordinary[near.station] * nearness),
            weighted_median(self._dry[near.station], ordinary[near.station] * nearness**2),
        )
        own = np.where(reference, _log(raw), self._dry)
        compared = np.isfinite(own + near.km[:, 0])
        own, around = (np.where(compared, each, MIDDLE) for each in (own, around))

        terms = _terms(np.where(reference, around, (own + around) / 2), self._own_swelling)
        residuals = own - around - (terms * self._fits).sum(axis=1)
        outlying = OUTLYING * (1 + LEARNING_HOURS / (held.hours + 1))
        worth = compared * ordinary * (1 - (residuals / outlying).clip(-1, 1) ** 2) ** 2
        # Screening cannot guard these: sensors that share a fire are ordinary among themselves.
        worth *= np.interp(abs(own - around) * reference, (WIDE_GAP, MOST_GAP), (1, 0))
        held.recent *= HOURLY_FADE
        held.recent += np.column_stack([worth, worth * residuals])
        pace = worth / (held.hours + worth + 1e-9)
        held.nearest_km += pace * (np.where(compared, near.km[:, 0], 0) - held.nearest_km)

        # Time is counted back from now, so the past moves an hour further off.
        shift = np.eye(len(TERMS) + 1, dtype=np.float32)
        shift[WEEKS, CONSTANT] = -1 / (7 * 24)
        aged = shift @ held.sums[compared] @ shift.T
        held.sums[compared] = aged * (1 - 1 / MEMORY_HOURS)
        worth *= np.exp((around - MIDDLE).clip(-2, 1) / 2)  # a gain matters more in dirty air
        rows = np.column_stack([terms, own - around])
        held.sums += worth[:, None, None] * rows[:, :, None] * rows[:, None]
        return held

    def responses(self) -> Response:
        """NaN where too little is known. A reference is the standard, so it has none."""
        held, fits, anchors = self._held, self._fits, self._anchors(None)
        known = held.hours >= KNOWN_HOURS
        if anchors.any():
            fits, known = (
                fits - self._fleet(anchors),
                known | (held.hours[anchors].max() >= KNOWN_HOURS),
            )
        fits = np.where((known & ~self._measured.reference)[:, None], fits, np.nan)
        middle = np.exp(MIDDLE)
        gain = (middle * np.exp(fits[:, CONSTANT]) - OFFSET) / (middle - OFFSET)
        has_humidity = held.sums[:, HUMIDITY, HUMIDITY] + self._swelling > 0
        humid = np.exp(log_swelling(np.array(90.0)) * (1 + fits[:, HUMIDITY]))
        return Response(
            gain.clip(0), np.expm1(fits[:, WEEKS]), np.where(has_humidity, humid, np.nan)
        )

    def _anchors(self, without: Array | None) -> Array:
        compared = self._measured.reference & (self._held.hours > 0.01)
        return np.asarray(compared if without is None else compared & ~without)

    def _fleet(self, anchors: Array) -> Array:
        """[station, term]: how far the references near each station read above the sensors."""
        km, sums = self._measured.km, self._held.sums[anchors].astype(float)
        hours = sums[:, CONSTANT, CONSTANT]
        # Slopes are pooled, with each reference's own mean taken out: that is partly its site's.
        means = sums[:, CONSTANT] / hours[:, None]
        slopes = _solve((sums - sums[:, CONSTANT, :, None] * means[:, None]).sum(0), FLEET_RIDGE)
        constants = means[:, -1] - means[:, :-1] @ slopes

        near = Neighbours.of_places(km, km[anchors], min(NEIGHBOURS, len(sums)))
        variances = _air_variance(self._held.nearest_km[anchors])[near.station]
        episodes = variances * EPISODE_HOURS / hours[near.station]
        weights = 1 / (variances + episodes + VARIANCE_PER_KM * near.km)
        gap = weighted_mean(constants[near.station], weights)
        # More references average out their sites, but not an episode among the sensors.
        variance = 1 / (1 / variances).sum(axis=1) + episodes.min(axis=1)
        fleet = np.tile(slopes, (len(km), 1))
        fleet[:, CONSTANT] = gap * _bias_share(gap, variance, *FLEET_BIAS)
        return fleet


def _hygroscopic_share(measured: RawReadings) -> Array:
    """Fresh smoke takes up little water, so a peak far above the fleet is corrected less."""
    raw = np.where(measured.reference, np.nan, measured.raw.clip(0)) + OFFSET
    if np.isnan(raw).all():
        return np.ones(len(raw))
    return np.asarray(np.nan_to_num(2 * np.nanmedian(raw) / raw, nan=1).clip(SMOKE_SWELLING, 1))


def _terms(logs: Array, swelling: Array) -> Array:
    ones = np.ones(len(logs))
    return np.column_stack([ones, logs - MIDDLE, swelling, 0 * ones])


def _fitted(fits: Array, sums: Array, logs: Array, swelling: Array) -> Array:
    """Far above the levels that it has seen, a fit gives its mean gain: smoke is not flattened."""
    hours = sums[..., CONSTANT, CONSTANT] + 1e-6
    mean = sums[..., CONSTANT, LEVEL] / hours
    reach = 2 * np.sqrt((sums[..., LEVEL, LEVEL] / hours - mean**2).clip(0))
    lowest, highest = MIDDLE + mean - reach, MIDDLE + mean + reach
    levels = logs.clip(lowest, highest) - reach * (logs - highest - 0.5).clip(0, 1)
    return np.asarray((_terms(levels, swelling) * fits).sum(axis=1).clip(-MOST_GAP, MOST_GAP))


def _air_variance(km: Array) -> Array:
    """Of the lasting gap between the air of two places."""
    sites = SITE_SPREAD**2 * -np.expm1(-km / SITE_KM)
    return np.asarray(SAME_SITE_SPREAD**2 + sites + VARIANCE_PER_KM * km)


def _bias_share(gap: Array, air_variance: Array, usual: float, tail: float) -> Array:
    """Biases have heavy tails: a small gap is mostly the air's, and a large one mostly bias."""
    bias_variance = usual**2 + tail * gap**2
    return np.asarray(bias_variance / (bias_variance + air_variance))


def _solve(sums: Array, ridge: Array) -> Array:
    system = sums[..., :-1, :-1] + ridge[..., None] * np.eye(len(TERMS))
    return np.asarray(np.linalg.solve(system, sums[..., :-1, -1:])[..., 0])


def _log(pm25: Array) -> Array:
    return np.asarray(np.log(pm25.clip(0) + OFFSET))
