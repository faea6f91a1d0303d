"""What a station's second instrument says of its first."""

import numpy as np

from hazegrid.domain.arrays import Array

# Twin channels disagree if they are further apart than both of these, as the US EPA has it.
MOST_GAP, MOST_SHARE = 5, 0.7  # µg/m³, and of their mean
PM10_TIMES, PM10_MARGIN = 2, 50  # PM2.5 is part of PM10, so it cannot be this far above it


def second_channel(reference: Array, pm25: Array, pm10: Array, a: Array, b: Array) -> Array:
    """1 if it agrees, -1 if it disagrees, and 0 if there is none.

    A reference measures PM10 with another instrument. A low-cost sensor does not, but may have
    twin channels, `a` and `b`.
    """
    gap = abs(a - b)
    twins = np.where((gap > MOST_GAP) & (gap > MOST_SHARE * (a + b) / 2), -1, np.isfinite(gap))
    coarse = np.where(pm25 > PM10_TIMES * pm10 + PM10_MARGIN, -1, pm10 > pm25 / PM10_TIMES)
    return np.where(reference & (pm10 > 0), coarse, twins)
