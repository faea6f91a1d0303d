"""The cases that a learner remembers, with a weight for each of their values."""

from collections.abc import Sequence

import numpy as np

from hazegrid.fusion.columns import Array

MIN_CASES = 10.0  # the least weight behind any estimate; the prior cases make up a shortfall


class CaseMemory:
    """The weighted cases that a learner remembers.

    The first `prior_rows` cases are synthetic, and stand for the starting network. The real cases
    follow them, oldest first.
    """

    def __init__(self, cases: Array, weights: Array, prior_rows: int, target: int) -> None:
        self.cases, self.weights = cases, weights  # [column, row]; a missing value weighs 0
        self.prior_rows, self.target = prior_rows, target

    def add(self, cases: Array, worth: float, capacity: int) -> None:
        """Appends `cases`, a [variable, case] array, and gives each observed value weight `worth`.

        The memory then keeps its synthetic cases and the latest `capacity` real ones.
        """
        added = cases.shape[1]

        def joined(old: Array, new: Array) -> Array:
            oldest = self.prior_rows + max(0, old.shape[1] - self.prior_rows + added - capacity)
            return np.hstack([old[:, : self.prior_rows], old[:, oldest:], new[:, -capacity:]])

        self.cases = joined(self.cases, cases)
        self.weights = joined(self.weights, np.where(np.isnan(cases), 0.0, worth))

    def family_weights(self, child: int, parents: Sequence[int]) -> Array:
        """Returns each case's weight for fitting a node to its parents.

        It is the smallest of the weights of the case's values for those nodes. The target's weight
        is ignored when it is a parent, because a change in the target's own distribution says
        nothing about how the sources respond to it. If the total is below `MIN_CASES`, the starting
        network's synthetic cases make up the difference.
        """
        weights: Array = self.weights[child].copy()
        for parent in parents:
            if parent != self.target:
                np.minimum(weights, self.weights[parent], out=weights)
        if (shortfall := MIN_CASES - weights.sum()) > 0:
            weights[: self.prior_rows] += shortfall / self.prior_rows
        return weights

    def real_weights(self) -> Array:
        """Returns each column's total weight of real cases. It is 0 for a source never observed."""
        return np.asarray(self.weights[:, self.prior_rows :].sum(axis=1))
