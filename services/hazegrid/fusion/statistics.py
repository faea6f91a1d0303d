"""The interface through which the learner computes statistics for either kind of network."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.network import BayesianNetwork


class Statistics(Protocol):
    """Statistics of the cases in a learner's memory. `weights` always has one for each case."""

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        """Returns the log-likelihood that the last parent adds, and its number of parameters."""

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """Returns a z-score for each cut, of how much the child's relation to its parents changes.

        The cases are in blocks that begin at `starts`. A cut lies before each block but the first.
        """

    def fit(self, graph: Graph) -> BayesianNetwork[Any]:
        """Returns the network with these arcs that fits the cases best.

        A source that has never been observed must keep its parameters.
        """


def z_scores(chi_squares: Array, freedom: Array | int) -> Array:
    """Converts chi-square values to equally rare z-scores, by the Wilson–Hilferty approximation."""
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_squares / freedom) - 1 + variance) / np.sqrt(variance))
