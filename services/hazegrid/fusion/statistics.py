"""The interface through which the learner computes statistics for either kind of network."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.network import BayesianNetwork


class Statistics(Protocol):
    """Statistics of the cases in a learner's memory. `weights` holds one weight for each case."""

    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        """Returns the log-likelihood, and the number of parameters, that the last parent adds."""

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """Returns a z-score for a change in the child's relation to its parents, at each boundary.

        The cases are in time order, in blocks that begin at the indices `starts`. Each boundary
        between two blocks is a candidate change point.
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
