"""How much each participant sends, and when, by PS-Sim's parameters."""

from datetime import datetime

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.tools.simulator.chance import chance
from hazegrid.tools.simulator.reports.parameters import DAYS, TIME_BINS, Crowd, shares

# PS-Sim's three a week would need thousands of people before any three agreed in one cell.
REPORTS_A_DAY = 5


class Habits:
    def __init__(self, participants: int, seed: int) -> None:
        crowd = Crowd()
        # Log-normal, with a mean of 1.
        self.keenness = chance(seed, "keenness").lognormal(
            -(crowd.sdlog**2) / 2, crowd.sdlog, participants
        )
        days, bins = shares(crowd.days, DAYS), shares(crowd.time_bins, TIME_BINS)
        self._an_hour = np.outer(7 * days, bins / 3)

    def chance_of_a_report(self, local: datetime, urge: Array | float = 1.0) -> Array:
        """For each participant, in the hour that starts then."""
        expected = REPORTS_A_DAY * self._an_hour[local.weekday(), local.hour // 3] * self.keenness
        return np.asarray(1 - np.exp(-expected * urge))
