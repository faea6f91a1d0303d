"""Implements two of the methods that the fusion paper compares itself with.

Cases are arrays of states, as [variable, case], and variable 0 is the target.
"""

import math

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.tools.evaluation.world import STATES

SIZE = len(STATES)


class TreeNetwork:
    """A tree-like dynamic Bayesian network, trained on `cases` in time order.

    The target depends on its previous state, and each sensor only on the target. Sensors are added
    greedily, for as long as one improves the log-likelihood by at least the parameters it adds.
    """

    def __init__(self, cases: Array) -> None:
        truth, rows = cases[0], cases.shape[1]
        self.transition = _conditional(truth[:-1], truth[1:])
        self.prior = np.bincount(truth, minlength=SIZE) / rows
        self.tables: dict[int, Array] = {}
        tables = {sensor: _conditional(truth, cases[sensor]) for sensor in range(1, len(cases))}
        belief = self.prior[:, None] * np.ones(rows)

        def fit(belief: Array) -> float:
            return float(np.log(belief[truth, np.arange(rows)] / belief.sum(axis=0)).sum())

        while tables:
            best = max(tables, key=lambda sensor: fit(belief * tables[sensor][:, cases[sensor]]))
            sharper = belief * tables[best][:, cases[best]]
            if fit(sharper) - fit(belief) < (SIZE - 1) ** 2:  # Akaike's criterion
                break
            belief, self.tables[best] = sharper, tables.pop(best)

    def fuse(self, cases: Array) -> Array:
        """Returns the target's likeliest state in each case, by forward filtering."""
        evidence = np.ones((SIZE, cases.shape[1]))
        for sensor, table in self.tables.items():
            evidence *= table[:, cases[sensor]]
        belief, states = self.prior, []
        for likelihood in evidence.T:
            belief = belief @ self.transition * likelihood
            belief /= belief.sum()
            states.append(belief.argmax())
        return np.array(states)


def best_subset(cases: Array) -> tuple[int, ...]:
    """Returns the sensors that best predict the target, by an exhaustive search under the BIC."""
    truth, rows = cases[0], cases.shape[1]

    def search(chosen: tuple[int, ...], contexts: Array) -> tuple[float, tuple[int, ...]]:
        counts = np.bincount(contexts * SIZE + truth, minlength=(contexts.max() + 1) * SIZE)
        totals = np.bincount(contexts)
        fit = counts @ np.log(np.maximum(counts, 1)) - totals @ np.log(np.maximum(totals, 1))
        found = [(float(fit) - math.log(rows) / 2 * (SIZE - 1) * SIZE ** len(chosen), chosen)]
        contexts = ((totals > 0).cumsum() - 1)[contexts]  # numbered densely, to keep counts short
        for sensor in range(max(chosen, default=0) + 1, len(cases)):
            found.append(search((*chosen, sensor), contexts * SIZE + cases[sensor]))
        return max(found)

    return search((), np.zeros(rows, int))[1]


def _conditional(given: Array, outcome: Array) -> Array:
    """Estimates P(outcome | given) as [given, outcome], with Laplace smoothing."""
    counts = 1.0 + np.bincount(given * SIZE + outcome, minlength=SIZE**2).reshape(SIZE, SIZE)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
