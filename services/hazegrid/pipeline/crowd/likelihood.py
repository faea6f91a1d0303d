"""How much likelier a device's run of photos is from an honest person than from a liar.

One photo is too noisy to tell. But a lie usually leans one way for hours, and honest error less so.
"""

import math
from typing import NamedTuple

LIE_LASTING, LIE_PASSING = 0.8**2, 0.4**2  # the variances that lying adds, on the log scale
MEMORY_HOURS = 12
MISHAPS = 0.05  # the share of an honest device's photos that look like lies


class Lean(NamedTuple):
    """A Kalman filter on how far a device's photos lie from the reference."""

    mean: float = 0.0
    known: float = 0.0  # the share of the lasting variance that earlier photos explain

    def see(self, gap: float, lasting: float, passing: float, hours: int) -> "Step":
        kept = math.exp(-hours / MEMORY_HOURS)
        mean, unknown = self.mean * kept, lasting * (1 - self.known * kept**2)
        variance = unknown + passing
        gain = unknown / variance
        after = Lean(mean + gain * (gap - mean), 1 - (1 - gain) * unknown / lasting)
        return Step(after, (gap - mean) / math.sqrt(variance), variance)


class Step(NamedTuple):
    lean: Lean
    surprise: float  # in standard deviations
    variance: float


class Run(NamedTuple):
    hour: int = 0  # of the last photo
    if_honest: Lean = Lean()
    if_lying: Lean = Lean()

    def see(self, gap: float, lasting: float, passing: float, hour: int) -> "Weighed":
        hours = abs(hour - self.hour)
        honest = self.if_honest.see(gap, lasting, passing, hours)
        lying = self.if_lying.see(gap, lasting + LIE_LASTING, passing + LIE_PASSING, hours)
        misfit = min((lying.surprise**2 - honest.surprise**2) / 2, 10)
        ratio = math.sqrt(lying.variance / honest.variance) * math.exp(misfit)
        log_odds = math.log((1 - MISHAPS) * ratio + MISHAPS)
        return Weighed(Run(hour, honest.lean, lying.lean), log_odds, honest.surprise)


class Weighed(NamedTuple):
    run: Run
    log_odds: float
    surprise: float  # if it is honest
