"""Lowers the weights of old cases once new ones disagree with them.

This plays the part of the learning factor η in the paper that `hazegrid.fusion` follows.
"""

import numpy as np

from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import MIN_CASES, CaseMemory
from hazegrid.fusion.statistics import Statistics

AGES = (25 * 1.2 ** np.arange(48)).astype(int)[::-1]  # candidate change points, in cases ago
MIN_MISFIT, FULL_MISFIT = 3.0, 4.2  # z-scores, between which old weights go from 1 to 0
MIN_OVERLAP = 0.7  # a parent joins a column's test if it is present in this share of its cases


def discount(memory: CaseMemory, statistics: Statistics, graph: Graph) -> None:
    """Finds each column's most likely change point, and lowers the weights of the cases before it.

    The larger the change, the more they are lowered. Each column is treated separately, so that
    one failing source does not cost the others their history.
    """
    rows, present = memory.weights.shape[1], ~np.isnan(memory.cases)
    starts = np.array([0, memory.prior_rows, *(rows - AGES[rows - AGES > memory.prior_rows])])
    for child in np.flatnonzero(memory.real_weights()).tolist():
        parents, weights = [], memory.weights[child]
        # Test against the target even with no arc to it, to notice a failed source's recovery.
        for parent in dict.fromkeys([memory.target, *sorted(graph[child])]):
            shared = weights * present[parent]
            if parent != child and shared.sum() > MIN_OVERLAP * memory.weights[child].sum():
                parents.append(parent)
                weights = shared
        running = np.add.reduceat(weights, starts).cumsum()
        testable = (running[:-1] > 0) & (running[-1] - running[:-1] >= MIN_CASES)
        if testable.any():
            misfit = np.where(testable, statistics.misfit(child, parents, weights, starts), 0)
            kept = np.interp(misfit.max(), [MIN_MISFIT, FULL_MISFIT], [1, 0])
            memory.weights[child, : starts[1 + misfit.argmax()]] *= kept
