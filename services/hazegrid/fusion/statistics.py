"""What the learner asks of a kind of network about the remembered cases."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from hazegrid.fusion.columns import Array
from hazegrid.fusion.graph import Graph
from hazegrid.fusion.network import Network


class Statistics(Protocol):
    def gain(self, child: int, parents: Sequence[int], weights: Array) -> tuple[float, int]:
        """The log-likelihood that the last of the parents adds, and the parameters it takes."""

    def misfit(self, child: int, parents: Sequence[int], weights: Array, starts: Array) -> Array:
        """How far the family differs across each cut, in standard deviations.

        The rows are in blocks that begin at `starts`, and a cut lies before all but the first.
        """

    def fit(self, graph: Graph) -> Network[Any]:
        """The likeliest network with these arcs. A source never heard keeps its parameters."""


def deviations(chi_squares: Array, freedom: Array | int) -> Array:
    """The normal deviates that are as rare, by Wilson and Hilferty's approximation."""
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi_squares / freedom) - 1 + variance) / np.sqrt(variance))
