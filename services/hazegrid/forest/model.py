"""The forest itself: prediction, online learning, out-of-bag error and snapshots."""

import io
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter

from hazegrid.forest import kernels, prediction
from hazegrid.forest.kernels import Candidates, Trees
from hazegrid.formats import Document, Versions
from hazegrid.formats.arrays import Array, read_npy
from hazegrid.formats.envelope import Unreadable, decoding, seal, version_and_payload


def rename_settings(snapshot: Document) -> None:
    """Upgrades a snapshot to version 3, in which two settings have new names."""
    settings = snapshot["facts"][0]
    for old, new in (("least_rows", "min_leaf_rows"), ("most_leaves", "max_leaves")):
        settings[new] = settings.pop(old)


# An upgrade gets {"facts": the first line, decoded, "arrays": those that follow it, in order}.
VERSIONS = Versions("forest", {3: [rename_settings]}, first=2)
# Unused nodes after each tree. If trees were a power of two apart in memory, their top nodes would
# compete for the same few lines of the cache.
NODE_PADDING = 48
ERROR_MEMORY = 2000  # the running out-of-bag error mostly reflects this many recent rows
MAX_COUNTERS = 10**8  # limits a restored forest's memory; the default settings need far fewer


@dataclass(frozen=True)
class ForestSettings:
    """A forest's hyperparameters. `alpha` and `beta` have the MCS-RF paper's names."""

    classes: int
    trees: int = 48
    tests: int = 6  # random tests compared at a node, in batch training
    tree_rows: int = 20_000  # the most drawn per tree in batch training, before bagging
    min_leaf_rows: int = 40  # in a leaf in batch training, as estimated from a sample of rows
    batch_leaves: int = 384  # the most that batch training gives a tree
    max_leaves: int = 512  # bounds memory: a full tree keeps counting, and stops splitting
    online_tests: int = 6
    alpha: int = 80  # a leaf splits online once it has seen more rows than this...
    beta: float = 0.02  # ...and a test gains more than this
    leaf_memory: float = 400.0  # online learning scales a leaf's counts down to this total


HEADER = TypeAdapter(tuple[ForestSettings, int, int, int, float | None])  # a snapshot's first line


class Rows(NamedTuple):
    """Labelled rows in groups. Bagging gives a tree whole groups, and not single rows."""

    x: Array  # [row, feature], with NaN where a value is missing
    classes: Array  # [row]: integers from 0
    groups: Array  # [row]: integers, such as the number of each row's station


def ranked_probability_score(shares: Array, classes: Array) -> Array:
    """Returns each row's error, from 0 to 1, given its class probabilities and its true class.

    Unlike accuracy, this score counts a prediction of a nearby class as a smaller error.
    """
    if len(shares) != len(classes):
        raise ValueError("each row needs one class")
    return kernels.errors(shares, classes.astype(np.int64))


class Forest:
    """An online random forest that predicts a probability for each of some ordered classes.

    `fit` trains one in batch, and `learn` then grows it further. Its memory is all allocated at
    the start. It must not be shared between threads while it learns.

    >>> from hazegrid.forest import fit
    >>> x = np.random.default_rng(0).random((500, 2), dtype=np.float32)
    >>> rows = Rows(x, classes=(x[:, 0] > 0.5).astype(int), groups=np.arange(500))
    >>> forest = fit(rows, ForestSettings(classes=2), seed=1)
    >>> forest.learn(rows).shape
    (500, 2)
    >>> restored = Forest.restore(forest.snapshot())
    >>> restored.predict(np.array([[0.1, 0.5], [0.9, 0.5]])).argmax(axis=1).tolist()
    [0, 1]
    """

    def __init__(self, settings: ForestSettings, features: int, seed: int) -> None:
        self.settings, self.features, self.seed = settings, features, seed
        self.rows_learned = 0  # by `learn`, since batch training
        self.error: float | None = None  # the running out-of-bag ranked probability score
        self._classes = frozenset(range(settings.classes))
        self._state = np.array([seed], np.uint64)
        self._salts = np.random.default_rng(seed).integers(2**63, size=settings.trees)
        nodes = (settings.trees, 2 * settings.max_leaves + NODE_PADDING)
        leaves = (settings.trees, settings.max_leaves)
        tests = (*leaves, settings.online_tests)
        self.trees = Trees(
            feature=np.zeros(nodes, np.uint16),
            threshold=np.full(nodes, np.inf, np.float32),
            child=np.zeros(nodes, np.uint32),
            leaf=np.zeros(nodes, np.uint32),
            counts=np.zeros((*leaves, settings.classes), np.float32),
            leaves=np.ones(settings.trees, np.int64),
        )
        self._candidates = Candidates(
            drawn=np.zeros(leaves, np.int16),
            feature=np.zeros(tests, np.uint16),
            threshold=np.zeros(tests, np.float32),
            counts=np.zeros((*tests, 2, settings.classes), np.uint16),
        )
        self._plain_tuples = tuple(self.trees), tuple(self._candidates)  # for `kernels.learn`

    def bags(self, groups: Array) -> Array:
        """Returns how many times each tree counts each row, as [tree, row].

        The counts are Poisson(1), and depend only on the tree and the row's group. So batch and
        online training agree on which trees have never seen a group.
        """
        return kernels.draw_bags(self._salts, groups.astype(np.int64))

    def predict(self, x: Array) -> Array:
        """Returns probabilities as [row, class], or NaN if no tree has learned anything."""
        self._check_shape(x)
        return prediction.predict(self.trees, x, voting=np.ones((1, len(x)), bool))

    def predict_out_of_bag(self, rows: Rows) -> Array:
        """Predicts each row with the trees that never see its group; NaN if there are none."""
        self.checked_classes(rows)
        self._check_shape(rows.x)
        return prediction.predict(self.trees, rows.x, voting=self.bags(rows.groups) == 0)

    def out_of_bag_error(self, rows: Rows) -> float | None:
        """Returns the rows' mean out-of-bag ranked probability score, or None if none has one."""
        shares = self.predict_out_of_bag(rows)
        total, count = kernels.total_error(shares, self.checked_classes(rows))
        return total / count if count else None

    def learn(self, rows: Rows) -> Array:
        """Learns from rows online, and returns their out-of-bag probabilities from beforehand."""
        x, classes, settings = self.checked(rows.x), self.checked_classes(rows), self.settings
        shares = np.zeros((len(x), settings.classes), np.float32)
        total, count = kernels.learn(
            *self._plain_tuples,
            (x, classes, rows.groups.astype(np.int64)),
            self._salts,
            self._state,
            (settings.alpha, settings.beta, float(settings.leaf_memory)),
            shares,
        )
        if count:
            before = total / count if self.error is None else self.error
            kept = math.exp(-count / ERROR_MEMORY)
            self.error = kept * before + (1 - kept) * total / count
        self.rows_learned += len(x)
        return shares

    def checked(self, x: Array) -> Array:
        """Returns features in the type that the kernels need. A wrong shape raises `ValueError`."""
        self._check_shape(x)
        return x.astype(np.float32, "C")

    def checked_classes(self, rows: Rows) -> Array:
        """Returns classes in the type that the kernels need. Invalid rows raise `ValueError`."""
        if not len(rows.x) == len(rows.classes) == len(rows.groups):
            raise ValueError("each row needs one class and one group")
        classes = rows.classes.astype(np.int64)
        if not self._classes.issuperset(classes.tolist()):
            raise ValueError(f"classes run from 0 to {self.settings.classes - 1}")
        return classes

    def _check_shape(self, x: Array) -> None:
        if x.ndim != 2 or x.shape[1] != self.features:
            raise ValueError(f"expected rows of {self.features} features, not shape {x.shape}")

    def snapshot(self) -> bytes:
        """Serialises the forest with its random state, so a restored one learns identically."""
        facts = [asdict(self.settings), self.features, self.seed, self.rows_learned, self.error]
        payload = io.BytesIO()
        payload.write(json.dumps(facts).encode() + b"\n")
        for array, used in self._arrays():
            np.save(payload, array[used], allow_pickle=False)
        return seal("forest", VERSIONS.current, payload.getvalue())

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Rebuilds a forest from a snapshot. Raises `Unreadable` if it is damaged or too new."""
        version, content = version_and_payload("forest", snapshot)
        VERSIONS.check(version)
        with decoding("forest"):
            payload = io.BytesIO(content)
            document = {"facts": json.loads(payload.readline()), "arrays": []}
            while payload.tell() < len(content):
                document["arrays"].append(read_npy(payload))
            VERSIONS.upgrade(document, version)
            header = HEADER.validate_python(document["facts"], extra="forbid")
            settings, features, seed, rows_learned, error = header
            _check_size(settings, features)
            forest = cls(settings, features, seed)
            forest.rows_learned, forest.error = rows_learned, error
            for (array, used), stored in zip(forest._arrays(), document["arrays"], strict=True):
                if (stored.dtype, stored.shape) != (array.dtype, array[used].shape):
                    raise Unreadable("the forest is damaged: an array has the wrong shape or type")
                array[used] = stored
        if not _are_trees(forest.trees, forest._candidates, features):
            raise Unreadable("the forest is damaged: its nodes do not make trees")
        return forest

    def _arrays(self) -> Iterator[tuple[Array, Any]]:
        """Yields each array that a snapshot stores, with an index of the part that is in use.

        An index is computed only when it is reached, so `restore` can fill the arrays in turn.
        """
        drawn, *tests = self._candidates
        *by_node, counts, leaves = self.trees
        yield self._state, ...
        yield from ((array, np.s_[:, :-NODE_PADDING]) for array in by_node)
        yield from ((array, ...) for array in (counts, leaves, drawn))
        yield from ((array, drawn > 0) for array in tests)


def _check_size(settings: ForestSettings, features: int) -> None:
    """Raises `Unreadable` if a snapshot's settings are invalid, or would take too much memory."""
    sizes = (settings.trees, settings.max_leaves, settings.online_tests, settings.classes)
    counts = (*sizes, features, settings.alpha)
    if not all(0 < each < 2**15 for each in counts) or math.prod(sizes) > MAX_COUNTERS:
        raise Unreadable("the forest is damaged: its settings are out of range")


def _are_trees(trees: Trees, candidates: Candidates, features: int) -> bool:
    """Returns whether every index that the kernels follow is in bounds, and every path ends."""
    max_leaves, tests = candidates.feature.shape[1:]
    if not ((trees.leaves > 0) & (trees.leaves <= max_leaves)).all():
        return False
    nodes = np.arange(trees.child.shape[1])
    for child, threshold, leaves in zip(trees.child, trees.threshold, trees.leaves, strict=True):
        used = 2 * leaves - 1
        is_test = (child != nodes)[:used]
        firsts = child[:used][is_test]
        # Each node but the root has one parent, which comes before it. Unused nodes are leaves.
        has_one_parent = np.array_equal(np.sort(firsts), nodes[1:used:2])
        if not (has_one_parent and (firsts > nodes[:used][is_test]).all()):
            return False
        if (threshold[:used][~is_test] != np.inf).any() or (threshold[used:] != np.inf).any():
            return False
    return bool(
        max(trees.feature.max(), candidates.feature.max()) < features
        and trees.leaf.max() < max_leaves
        and 0 <= candidates.drawn.min() <= candidates.drawn.max() <= tests
    )
