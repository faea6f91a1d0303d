"""A sequential likelihood ratio test of whether a device's photos are honest.

Each photo's estimate is compared with a reference value from the stations. One photo is too noisy
to expose a lie. But a liar's errors usually keep the same sign for hours, and an honest device's
errors do so less often.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from hazegrid.photo.model import PhotoMeasurement

# The variance that lying adds to the lasting error, on the log scale. It adds none from photo to
# photo, or a liar who is steady for a day would be trusted for that steadiness.
LIE_VARIANCE = 0.7**2
MEMORY_HOURS = 12  # in which a lasting error decays by a factor of e
OUTLIER_SHARE = 0.05  # of an honest device's contributions, which look like lies
REFERENCE_LASTING = 0.6  # the share of a reference's error variance that the next hours repeat
CLEAR_GAP = 0.5  # on the log scale
MAX_LOG_RATIO = 10  # keeps the exponential from overflowing


class BiasFilter(NamedTuple):
    """A Kalman filter that tracks the lasting part of a device's difference from the reference."""

    mean: float = 0.0
    explained: float = 0.0  # the share of the lasting variance that earlier photos explain

    def update(
        self, gap: float, lasting: float, transient: float, hours: int
    ) -> tuple["BiasFilter", float, float]:
        """Takes in a difference `gap`, which was observed `hours` after the previous one.

        `lasting` and `transient` are the variances of its two parts. Returns the new filter, the
        innovation in standard deviations, and the innovation's variance.
        """
        decay = math.exp(-hours / MEMORY_HOURS)
        mean, unknown = self.mean * decay, lasting * (1 - self.explained * decay**2)
        gain = unknown / (variance := unknown + transient)
        updated = BiasFilter(mean + gain * (gap - mean), 1 - (1 - gain) * unknown / lasting)
        return updated, (gap - mean) / math.sqrt(variance), variance


class HonestyTest(NamedTuple):
    """The honesty test's state for one device.

    It has one bias filter that assumes the device is honest, and one that assumes it lies.
    """

    hour: int = 0  # of the device's last photo
    if_honest: BiasFilter = BiasFilter()
    if_lying: BiasFilter = BiasFilter()

    def update(
        self, photo: PhotoMeasurement, reference: PhotoMeasurement, hour: int
    ) -> tuple["HonestyTest", float, float]:
        """Tests one photo against the reference for its place and hour.

        Returns the new state, the log likelihood ratio in favour of honesty, and the photo's
        innovation in standard deviations if the device is honest.
        """
        gap, hours = photo.log_pm25 - reference.log_pm25, abs(hour - self.hour)
        lasting = photo.lasting * photo.error**2 + reference.error**2 * REFERENCE_LASTING
        transient = photo.error**2 + reference.error**2 - lasting
        honest, z, variance = self.if_honest.update(gap, lasting, transient, hours)
        lasting += LIE_VARIANCE
        lying, lying_z, lying_variance = self.if_lying.update(gap, lasting, transient, hours)
        exponent = min((lying_z**2 - z**2) / 2, MAX_LOG_RATIO)
        ratio = math.sqrt(lying_variance / variance) * math.exp(exponent)
        log_ratio = math.log((1 - OUTLIER_SHARE) * ratio + OUTLIER_SHARE)
        return HonestyTest(hour, honest, lying), log_ratio, z


def is_confirmed(
    photo: PhotoMeasurement, stations: PhotoMeasurement, others: Sequence[PhotoMeasurement]
) -> bool:
    """Whether other photos nearby are clearly off the stations' estimate too, on the same side."""
    if not others:
        return False
    gap = median(each.log_pm25 for each in others) - stations.log_pm25
    return abs(gap) > CLEAR_GAP and gap * (photo.log_pm25 - stations.log_pm25) > 0
