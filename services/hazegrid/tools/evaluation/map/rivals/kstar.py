"""Implements K*, the instance-based classifier of Cleary and Trigg (1995).

Each training row votes with its probability of being transformed into the test row. For one real
attribute, that probability falls as exp(-distance / x0), and the attributes' probabilities
multiply. Each x0 is chosen for each test value, so that the effective number of voters, (Σp)² /
Σp², lies `blend` of the way from the number of nearest rows to the number of all rows.
"""

from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array

BISECTIONS = 30
MAX_LOG_SCALE = 20.0  # x0 is sought within this many e-folds of the attribute's range
ROWS_AT_ONCE = 500


class KStar:
    """A K* classifier, which is fast if the attributes have few distinct values.

    Of scikit-learn's interface, it has only `fit`, `predict_proba` and `classes_`.
    """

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
            tables.append((self._log_probabilities(known, values), index))
        shares = []
        for start in range(0, len(x), ROWS_AT_ONCE):
            logs = np.zeros((min(ROWS_AT_ONCE, len(x) - start), len(self._x)), np.float32)
            for table, index in tables:
                logs += table[index[start : start + ROWS_AT_ONCE]]
            votes = np.exp(logs - logs.max(axis=1, keepdims=True)) @ self._votes
            shares.append(votes / votes.sum(axis=1, keepdims=True))
        return np.concatenate(shares)

    def _log_probabilities(self, known: Array, asked: Array) -> Array:
        """Returns the log probability of transforming each training value into each test value.

        `known` and `asked` are the training and test values of one attribute. The result is [asked,
        known], and each row is correct up to an added constant.
        """
        values, index, counts = np.unique(known, return_inverse=True, return_counts=True)
        gaps = np.abs(asked[:, None] - values) / (np.ptp(values) or 1)
        gaps -= gaps.min(axis=1, keepdims=True)
        nearest = (gaps < 1e-9) @ counts
        wanted = nearest + self.blend * (len(known) - nearest)
        log_x0 = np.zeros((len(asked), 1))
        for step in range(1, BISECTIONS + 1):
            weights = np.exp(-gaps / np.exp(log_x0))
            voters = (weights @ counts) ** 2 / (weights**2 @ counts)
            log_x0 += np.where(voters < wanted, 1, -1)[:, None] * MAX_LOG_SCALE / 2**step
        return np.asarray((-gaps / np.exp(log_x0)).astype(np.float32).take(index, axis=1))
