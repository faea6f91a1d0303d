"""A sequential likelihood ratio test of whether a device's photos are honest.

Each photo's estimate is compared with a reference value, which comes from the stations and from
trusted photos nearby. One photo is too noisy to expose a lie. But a liar's errors usually keep the
same sign for hours, and an honest device's errors do so less often.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from hazegrid.photo.model import PhotoMeasurement

LIE_LASTING, LIE_TRANSIENT = 0.8**2, 0.4**2  # the variances that lying adds, on the log scale
MEMORY_HOURS = 12  # in which a lasting error decays by a factor of e
OUTLIER_SHARE = 0.05  # of an honest device's contributions, which look like lies
REFERENCE_LASTING = 0.6  # the share of a reference's error variance that the next hours repeat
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
        lasting, transient = lasting + LIE_LASTING, transient + LIE_TRANSIENT
        lying, lying_z, lying_variance = self.if_lying.update(gap, lasting, transient, hours)
        exponent = min((lying_z**2 - z**2) / 2, MAX_LOG_RATIO)
        ratio = math.sqrt(lying_variance / variance) * math.exp(exponent)
        log_ratio = math.log((1 - OUTLIER_SHARE) * ratio + OUTLIER_SHARE)
        return HonestyTest(hour, honest, lying), log_ratio, z


def combined_reference(
    stations: PhotoMeasurement, photos: Sequence[PhotoMeasurement]
) -> PhotoMeasurement:
    """Combines the stations' estimate with trusted neighbours' photos, by inverse variance."""
    if not photos:
        return stations
    # Photos share half of their error variance, so any number of them is worth at most two.
    variance = fmean(each.error**2 for each in photos) * (1 + 1 / len(photos)) / 2
    share = stations.error**2 / (stations.error**2 + variance)
    gap = median(each.log_pm25 for each in photos) - stations.log_pm25
    return PhotoMeasurement(stations.log_pm25 + share * gap, stations.error * math.sqrt(1 - share))
