"""The learning factor η: old cases count for less once the new ones disagree with them."""

import numpy as np

from hazegrid.fusion.graph import Graph
from hazegrid.fusion.memory import FEWEST_CASES, Memory
from hazegrid.fusion.statistics import Statistics

AGES = (25 * 1.2 ** np.arange(48)).astype(int)[::-1]  # in cases: when a change may have begun
BELIEVED, CERTAIN = 3.0, 4.2  # a misfit, in standard deviations: between them the past fades
COMMON = 0.7  # share of a column's cases that a parent must be in, to take part in its test


def forget(memory: Memory, statistics: Statistics, graph: Graph) -> None:
    """Find each column's likeliest moment of change, and discount what came before by its misfit.

    Column by column, so that one failing source does not cost the others their history.
    """
    rows, present = memory.weights.shape[1], ~np.isnan(memory.cases)
    starts = np.array([0, memory.imagined, *(rows - AGES[rows - AGES > memory.imagined])])
    for child in np.flatnonzero(memory.heard()).tolist():
        parents, weights = [], memory.weights[child]
        # Every source is tested against the target, or none would be seen to recover.
        for parent in dict.fromkeys([memory.target, *sorted(graph[child])]):
            shared = weights * present[parent]
            if parent != child and shared.sum() > COMMON * memory.weights[child].sum():
                parents.append(parent)
                weights = shared
        running = np.add.reduceat(weights, starts).cumsum()
        testable = (running[:-1] > 0) & (running[-1] - running[:-1] >= FEWEST_CASES)
        if testable.any():
            misfit = np.where(testable, statistics.misfit(child, parents, weights, starts), 0)
            kept = np.interp(misfit.max(), [BELIEVED, CERTAIN], [1, 0])
            memory.weights[child, : starts[1 + misfit.argmax()]] *= kept
