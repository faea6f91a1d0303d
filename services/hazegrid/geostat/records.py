"""What each station has shown so far. Levels are on the scale of `to_log`."""

import numpy as np

from hazegrid.domain.arrays import Array, Packed
from hazegrid.geostat.by_station import ByStation

RECORD_HOURS = 14 * 24  # over which sound and faulty hours fade
# A new station is taken to have failed for this much of two hours.
FIRST_REFERENCE_FAULTS, FIRST_LOW_COST_FAULTS = 0.002, 0.4
MOST_ONSET = 0.3  # the chance that a fault starts in an hour, however bad the record
MENDS, LEAST_MENDS = 0.05, 0.002  # that one ends: with a good record, and with the worst
PROVEN_HOURS = 2  # of agreeing with its neighbours, at which a sensor's word counts by half
FIRST_SPREAD = 0.25
NOISY = 0.11  # a sensor with this much noise, that follows no one, counts by half


def _column(first: float) -> Array:
    return np.full(1, first)


class Records(ByStation):
    """Sums fade with each new reading, so a silence changes nothing."""

    fault: Packed = _column(0)  # the chance of one, at its last reading
    local: Packed = _column(0)  # and of local air
    in_plume: Packed = _column(0)  # and of local air that its neighbours share
    local_hours: Packed = _column(0)  # for which it has not been ordinary, on end
    sound_hours: Packed = _column(0)
    faulty_hours: Packed = _column(0)
    offset: Packed = _column(0)  # its lasting level above the neighbours'
    spread: Packed = _column(FIRST_SPREAD)  # its usual distance from that
    changes: Packed = np.zeros((1, 4))  # sums of 1, its own², the neighbours'², and their product

    hour: Packed = _column(-np.inf)  # of its last reading
    km: Packed = np.full((1, 2), np.nan)  # where it stood
    raw: Packed = _column(np.nan)  # that reading in µg/m³, as sent
    pinned: Packed = _column(0)  # 1 if that was a code, or a repeat
    level: Packed = _column(np.nan)  # and its level, as corrected
    expected: Packed = _column(np.nan)  # the neighbours' level then
    expected_at_change: Packed = _column(np.nan)  # and when its value last changed
    believed: Packed = _column(np.nan)  # its last level that was taken for air
    believed_hour: Packed = _column(-np.inf)

    @property
    def agreement(self) -> Array:
        """The correlation of its hourly changes with its neighbours', drawn towards 0 at first."""
        _, own, theirs, shared = self.changes.T
        return np.asarray(shared / (np.sqrt(own * theirs) + 0.02))

    @property
    def noise(self) -> Array:
        """The standard error of one reading: the part of its changes that no neighbour shares."""
        count, own, _, shared = self.changes.T
        return np.asarray(np.sqrt((own - shared).clip(0) / (2 * count + 8)))

    @property
    def steady(self) -> Array:
        """From 0 to 1. It falls as a station moves by itself, and not with its neighbours."""
        return np.asarray(1 / (1 + (self.noise**2 * (1 - self.agreement) / NOISY**2) ** 4))

    def proven(self, reference: Array) -> Array:
        """From 0 to 1. A sensor earns it by agreeing with its neighbours."""
        earned = self.steady * self.sound_hours / (self.sound_hours + PROVEN_HOURS)
        return np.where(reference, 1, earned)

    def fault_rate(self, reference: Array) -> Array:
        """The share of its hours in which it has failed."""
        first = np.where(reference, FIRST_REFERENCE_FAULTS, FIRST_LOW_COST_FAULTS)
        return np.asarray((self.faulty_hours + first) / (self.faulty_hours + self.sound_hours + 2))

    def next_fault(self, reference: Array) -> tuple[Array, Array]:
        """Before its next reading is seen: the chance that a fault goes on, and that one starts."""
        rate, fault = self.fault_rate(reference), self.fault.astype(float)
        mends = np.maximum(MENDS * (1 - rate), LEAST_MENDS)
        return fault * (1 - mends), (1 - fault) * np.minimum(rate, MOST_ONSET)
