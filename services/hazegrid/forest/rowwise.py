"""Per-row bags, checks and errors, compiled because numpy's overhead would swamp a small update."""

import math

import numpy as np

from hazegrid.compiled import compiled
from hazegrid.formats.arrays import Array

POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(9)])


@compiled
def bags(salts: Array, groups: Array) -> Array:
    """Returns each tree's bagging count for each row, as [tree, row].

    The counts are Poisson(1) draws, made by hashing the tree's salt with the row's group.
    """
    draws = np.zeros((len(salts), len(groups)), np.uint8)
    for tree in range(len(salts)):
        for row in range(len(groups)):
            z = np.uint64(salts[tree] ^ groups[row])
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
            for k in range(len(POISSON_CDF)):
                draws[tree, row] += POISSON_CDF[k] < z / 2.0**64
    return draws


@compiled
def all_below(numbers: Array, bound: int) -> bool:
    """Returns whether every number is in range(bound)."""
    return bool(((numbers >= 0) & (numbers < bound)).all())


@compiled
def errors(shares: Array, classes: Array) -> Array:
    """Returns each row's ranked probability score, with no check of the arguments."""
    scores, cuts = np.zeros(len(shares)), shares.shape[1] - 1
    for row in range(len(shares)):
        below = 0.0
        for k in range(cuts):
            below += shares[row, k]
            scores[row] += (below - (k >= classes[row])) ** 2
    scores /= cuts
    return scores


@compiled
def total_error(shares: Array, classes: Array) -> tuple[float, int]:
    """Returns the sum of the rows' ranked probability scores, and the number of rows summed.

    Rows whose class probabilities are NaN are skipped.
    """
    total, count = 0.0, 0
    for error in errors(shares, classes):
        if np.isfinite(error):
            total, count = total + error, count + 1
    return total, count
