"""K*, of Cleary and Trigg (1995): every training row votes with its chance of being the test row.

For a real attribute, that chance falls as exp(-distance / x0), and the attributes' chances
multiply. Each x0 is set for each test value, so that the effective number of voters,
(Σp)² / Σp², lies `blend` of the way from the count of the nearest rows to the count of all.
"""

from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array

HALVINGS = 30
WIDEST = 20.0  # x0 is sought within this many e-folds of the attribute's range
ROWS_AT_ONCE = 500


class KStar:
    """Quick when attributes have few distinct values, as each value's x0 is sought once."""

    def __init__(self, blend: float = 0.2) -> None:
        self.blend = blend

    def fit(self, x: Array, classes: Array) -> Self:
        self._x, self.classes_ = x, np.unique(classes)
        self._votes = (classes[:, None] == self.classes_).astype(np.float32)
        return self

    def predict_proba(self, x: Array) -> Array:
        tables = []
        for known, asked in zip(self._x.T, x.T, strict=True):
            values, index = np.unique(asked, return_inverse=True)
            tables.append((self._log_chances(known, values), index))
        shares = []
        for start in range(0, len(x), ROWS_AT_ONCE):
            logs = np.zeros((min(ROWS_AT_ONCE, len(x) - start), len(self._x)), np.float32)
            for table, index in tables:
                logs += table[index[start : start + ROWS_AT_ONCE]]
            votes = np.exp(logs - logs.max(axis=1, keepdims=True)) @ self._votes
            shares.append(votes / votes.sum(axis=1, keepdims=True))
        return np.concatenate(shares)

    def _log_chances(self, known: Array, asked: Array) -> Array:
        """[asked, known], short of a constant in each row, which cancels."""
        values, index, counts = np.unique(known, return_inverse=True, return_counts=True)
        gaps = np.abs(asked[:, None] - values) / (np.ptp(values) or 1)
        gaps -= gaps.min(axis=1, keepdims=True)
        nearest = (gaps < 1e-9) @ counts
        wanted = nearest + self.blend * (len(known) - nearest)
        log_x0 = np.zeros((len(asked), 1))
        for halving in range(1, HALVINGS + 1):
            chances = np.exp(-gaps / np.exp(log_x0))
            voters = (chances @ counts) ** 2 / (chances**2 @ counts)
            log_x0 += np.where(voters < wanted, 1, -1)[:, None] * WIDEST / 2**halving
        return np.asarray((-gaps / np.exp(log_x0)).astype(np.float32).take(index, axis=1))
