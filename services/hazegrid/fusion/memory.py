"""The cases that a learner remembers, and what each of their values still counts for."""

from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array

FEWEST_CASES = 10.0  # behind any estimate: the starting network makes up what is lacking


class Memory:
    """The starting network's typical cases, followed by the real ones from oldest to newest."""

    def __init__(self, cases: Array, weights: Array, imagined: int, target: int) -> None:
        self.cases, self.weights = cases, weights  # [column, row]; a missing value weighs 0
        self.imagined, self.target = imagined, target

    def add(self, cases: Array, worth: float, room: int) -> None:
        def joined(old: Array, new: Array) -> Array:
            real = np.hstack([old[:, self.imagined :], new])
            return np.hstack([old[:, : self.imagined], real[:, -room:]])

        self.cases = joined(self.cases, cases)
        self.weights = joined(self.weights, np.where(np.isnan(cases), 0.0, worth))

    def family_weights(self, child: int, parents: Sequence[int]) -> Array:
        """A case counts for a family as much as its most doubted member does.

        The target is no such member when it is a parent: a change in how often it is high says
        nothing of how the sources answer to it.
        """
        weights: Array = self.weights[child].copy()
        for parent in parents:
            if parent != self.target:
                np.minimum(weights, self.weights[parent], out=weights)
        weights[: self.imagined] += max(0.0, FEWEST_CASES - weights.sum()) / self.imagined
        return weights

    def heard(self) -> Array:
        """The real cases behind each column."""
        return np.asarray(self.weights[:, self.imagined :].sum(axis=1))
