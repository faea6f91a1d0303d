"""Detects that a network has begun to fit worse, with the ADWIN detector from river."""

from typing import Any

import numpy as np

from hazegrid.fusion.columns import Array

GROUP = 10  # cases whose losses are summed into one value for ADWIN, to save time
MAX_VALUES = 400  # once ADWIN has seen this many, it restarts from the latest quarter


class DriftDetector:
    """An ADWIN drift detector that can be saved without pickle.

    Its state is the values that ADWIN has `seen`, which are replayed to restore it, and the losses
    that are `waiting` to fill a group. `delta` is ADWIN's significance level.
    """

    def __init__(self, delta: float) -> None:
        self.delta, self.seen, self.waiting = delta, list[float](), list[float]()
        self._adwin: Any = None

    def update(self, losses: Array) -> bool:
        """Takes the losses of new cases, in order. Returns whether their mean has just risen."""
        losses = np.concatenate([self.waiting, losses])
        whole, worse = len(losses) // GROUP * GROUP, False
        self.waiting = losses[whole:].tolist()
        for value in losses[:whole].reshape(-1, GROUP).sum(axis=1).tolist():
            if len(self.seen) >= MAX_VALUES:
                self.seen, self._adwin = self.seen[-MAX_VALUES // 4 :], None
            if self._adwin is None:
                from river.drift import ADWIN  # imported late, as it loads scipy.stats

                self._adwin = ADWIN(self.delta, clock=4)
                for earlier in self.seen:
                    self._adwin.update(earlier)
            self._adwin.update(value)
            self.seen.append(value)
            if self._adwin.drift_detected:
                worse |= self._adwin.estimation > sum(self.seen) / len(self.seen)
                self.seen, self._adwin = [], None
        return worse
