"""One hour of uncorrected readings, which is the input of calibration and of screening."""

from typing import NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array

# A sentinel is a value that instruments and feeds send in place of a measurement. It is one of
# `SENTINELS`, or any value up to `MAX_ZERO_SENTINEL` µg/m³.
SENTINELS, MAX_ZERO_SENTINEL = (985, 999, 999.9, 999.99, 1999.9), 1


class HourReadings(NamedTuple):
    """What a region's stations measured in one hour. Each array is indexed by station number.

    The defaults mean that humidity is unknown, that no station has a second channel, and that
    none is muted.
    """

    hour: int
    km: Array
    reference: Array  # True for a reference, and False for a low-cost sensor
    raw: Array  # PM2.5 in µg/m³, as sent; NaN for a station with no hourly reading
    humidity: Array = np.array(np.nan)  # % in the air there, from `humidity.ambient_humidity`
    own_humidity: Array = np.array(np.nan)  # % by the station's own probe, or else as above
    second_channel: Array = np.array(0)  # as `channels.second_channel` gives it
    muted: Array = np.array(False)  # the station is screened, but is not used as a neighbour

    @property
    def is_sentinel(self) -> Array:
        """A mask of the readings whose value is often an error code, although it may be real."""
        found, is_high = np.asarray(self.raw <= MAX_ZERO_SENTINEL), self.raw > min(SENTINELS) - 1
        found[is_high] = (self.raw[is_high].round(2)[:, None] == SENTINELS).any(axis=1)
        return found
