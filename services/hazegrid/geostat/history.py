"""What screening remembers of each station: how often it fails, and how it follows the others."""

import numpy as np

from hazegrid.domain.arrays import Array, Packed
from hazegrid.geostat.station_table import StationTable

HISTORY_HOURS = 14 * 24  # the memory of the counts of ordinary and faulty hours
# The prior of the fault rate: a new reference, or a new sensor, counts as having been faulty for
# this many hours out of `PRIOR_HOURS`.
PRIOR_REFERENCE_FAULTS, PRIOR_LOW_COST_FAULTS, PRIOR_HOURS = 0.002, 0.4, 2
MAX_ONSET = 0.3  # the highest probability that a fault starts in any one hour
# The hourly probability that a fault ends, for a station with the best and the worst history.
RECOVERY, MIN_RECOVERY = 0.05, 0.002
HALF_RELIABLE_HOURS = 2  # the ordinary hours at which reliability reaches half of steadiness
HALF_STEADY_NOISE = 0.11  # a sensor with this noise, and no agreement, has a steadiness of half
INITIAL_SPREAD = 0.25


class StationHistory(StationTable):
    """The screening filter's state for every station, as of that station's last reading.

    Sums decay with each new reading and not with time, so they do not shrink during a silence.
    """

    fault: Packed = np.zeros(1)  # the probability that the last reading was a fault
    local: Packed = np.zeros(1)  # the probability that it was local air
    in_plume: Packed = np.zeros(1)  # the probability that it was local air that neighbours shared
    unusual_hours: Packed = np.zeros(1)  # how many readings in a row have not been ordinary air
    ordinary_hours: Packed = np.zeros(1)
    faulty_hours: Packed = np.zeros(1)
    offset: Packed = np.zeros(1)  # how far its level usually lies above its neighbours'
    spread: Packed = np.full(1, INITIAL_SPREAD)  # the standard deviation about that offset
    # Decaying sums over hourly changes of level: the count, the station's change squared, its
    # neighbours' change squared, and the product of the two changes.
    changes: Packed = np.zeros((1, 4))

    hour: Packed = np.full(1, -np.inf)  # of the last reading
    raw: Packed = np.full(1, np.nan)  # that reading in µg/m³, as sent
    pinned: Packed = np.zeros(1)  # 1 if that reading was a sentinel, or repeated the one before
    level: Packed = np.full(1, np.nan)  # its level after calibration
    expected: Packed = np.full(1, np.nan)  # the neighbours' level in that hour
    expected_at_change: Packed = np.full(1, np.nan)  # their level when its value last changed
    accepted: Packed = np.full(1, np.nan)  # the last level that was not judged to be a fault
    accepted_hour: Packed = np.full(1, -np.inf)

    @property
    def agreement(self) -> Array:
        """The correlation of each station's hourly changes with its neighbours'.

        It is shrunk towards 0 while the changes are few or small.
        """
        _, own, theirs, shared = self.changes.T
        return np.asarray(shared / (np.sqrt(own * theirs) + 0.02))

    @property
    def noise(self) -> Array:
        """The standard error of a reading's level, from the changes that no neighbour shares."""
        count, own, _, shared = self.changes.T
        return np.asarray(np.sqrt((own - shared).clip(0) / (2 * count + 8)))

    @property
    def steadiness(self) -> Array:
        """A score from 0 to 1, which is low if a station is noisy and ignores its neighbours."""
        unshared = self.noise**2 * (1 - self.agreement) / HALF_STEADY_NOISE**2
        return np.asarray(1 / (1 + unshared**4))

    def reliability(self, reference: Array) -> Array:
        """Returns each station's reliability, from 0 to 1.

        A sensor's reliability grows with its `steadiness` and its hours of ordinary readings. A
        station in the mask `reference` always has 1.
        """
        hours = self.ordinary_hours
        return np.where(reference, 1, self.steadiness * hours / (hours + HALF_RELIABLE_HOURS))

    def fault_rate(self, reference: Array) -> Array:
        """Returns the estimated share of hours in which each station is faulty."""
        faulty = self.faulty_hours
        prior = np.where(reference, PRIOR_REFERENCE_FAULTS, PRIOR_LOW_COST_FAULTS)
        return np.asarray((faulty + prior) / (faulty + self.ordinary_hours + PRIOR_HOURS))

    def next_fault(self, reference: Array) -> tuple[Array, Array]:
        """Returns the probabilities that the next reading continues a fault, and starts one."""
        rate, fault = self.fault_rate(reference), self.fault.astype(float)
        recovery = np.maximum(RECOVERY * (1 - rate), MIN_RECOVERY)
        return fault * (1 - recovery), (1 - fault) * np.minimum(rate, MAX_ONSET)
