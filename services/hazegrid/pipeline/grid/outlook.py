"""How fast a reading goes out of date here: the basis of "now", and of silent hours."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array, Packed

LAGS = np.array([0, 1, 2, 3, 6, 12, 24, 48, 96])
# Cautious guesses, which count for as much as this many hours of the region's own record.
GUESS_HOURS = 48
GUESSED_MEMORY_HOURS = 24
GUESSED_SPREAD = 0.85
Z_95 = 1.645


class Outlook(BaseModel):
    """After each of `LAGS`, a log concentration x is norm + persistence × (x − norm) ± drift."""

    norm: float
    persistence: Packed
    drift: Packed

    @classmethod
    def of(cls, logs: Array) -> Self:
        """From log concentrations by hour and station, with NaN for gaps."""
        norm = float(np.nanmedian(logs))
        persistence = np.exp(-LAGS / GUESSED_MEMORY_HOURS)
        drift = GUESSED_SPREAD * np.sqrt(1 - persistence**2)
        for i, lag in enumerate(LAGS[1:], 1):
            before, after = logs[:-lag] - norm, logs[lag:] - norm
            both = np.isfinite(before + after)
            if not both.any():
                continue
            before, after = before[both], after[both]
            hours = both.any(axis=1).sum()
            trust = hours / (hours + GUESS_HOURS + 4 * lag)  # long lags have few separate cases
            slope = np.clip((before * after).sum() / ((before**2).sum() + 1e-9), 0, 1)
            persistence[i] += trust * (slope - persistence[i])
            # From a quantile, since sudden clearings make the tails heavier than a normal's.
            spread = np.quantile(np.abs(after - persistence[i] * before), 0.9) / Z_95
            drift[i] += trust * (spread - drift[i])
        persistence[-1] = 0
        return cls(
            norm=norm,
            persistence=np.minimum.accumulate(persistence),
            drift=np.maximum.accumulate(drift),
        )

    def after(self, hours: Array) -> tuple[Array, Array]:
        return np.interp(hours, LAGS, self.persistence), np.interp(hours, LAGS, self.drift)
