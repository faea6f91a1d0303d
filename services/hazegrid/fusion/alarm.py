"""The poor-fit trigger: river's ADWIN, in a form that can be saved without pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hazegrid.fusion.columns import Array

GROUP = 10  # cases to each value that ADWIN sees, which keeps large tables cheap
MOST_VALUES = 400


class Alarm:
    """ADWIN's state follows from the values it has seen, so those are what is kept."""

    def __init__(self, delta: float, seen: Sequence[float] = (), waiting: Sequence[float] = ()):
        self.delta, self.seen, self.waiting = delta, list(seen), list(waiting)
        self._adwin: Any = None

    def rings(self, surprises: Array) -> bool:
        """Whether the fit has just become worse."""
        surprises = np.concatenate([self.waiting, surprises])
        whole, worse = len(surprises) // GROUP * GROUP, False
        self.waiting = surprises[whole:].tolist()
        for value in surprises[:whole].reshape(-1, GROUP).sum(axis=1).tolist():
            if len(self.seen) >= MOST_VALUES:
                self.seen, self._adwin = self.seen[-MOST_VALUES // 4 :], None
            if self._adwin is None:
                self._adwin = self._replayed()
            self._adwin.update(value)
            self.seen.append(value)
            if self._adwin.drift_detected:
                worse |= self._adwin.estimation > sum(self.seen) / len(self.seen)
                self.seen, self._adwin = [], None
        return worse

    def _replayed(self) -> Any:
        from river.drift import ADWIN  # late, as it brings in scipy.stats

        adwin = ADWIN(self.delta, clock=4)
        for value in self.seen:
            adwin.update(value)
        return adwin
