"""The forest: prediction, online growth, out-of-bag error and snapshots."""

import io
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter

from hazegrid.forest import kernels, rowwise
from hazegrid.forest.kernels import Array, Candidates, Trees
from hazegrid.formats import Versions
from hazegrid.formats.envelope import Unreadable, decoding, seal, version_and_payload

# An upgrade gets {"facts": the first line, decoded, "arrays": those that follow it, in order}.
VERSIONS = Versions("forest", {}, first=2)
ROWS_AT_ONCE = 16_384  # in prediction, so that they stay in the processor's cache
ERROR_MEMORY = 2000  # rows that the running out-of-bag error mostly reflects
MOST_COUNTERS = 10**8  # of a stored forest's candidate tests; the usual one has far fewer


@dataclass(frozen=True)
class Settings:
    classes: int
    trees: int = 48
    tests: int = 6  # random tests compared at a node, in batch training
    tree_rows: int = 20_000  # drawn for a tree in batch training, before its bag thins them
    least_rows: int = 40  # in a leaf, in batch training
    batch_leaves: int = 384
    most_leaves: int = 512  # bounds memory: a full tree keeps counting, and stops splitting
    online_tests: int = 6
    alpha: int = 80  # a leaf splits online once it has seen more rows than this...
    beta: float = 0.02  # ...and a test gains more than this
    leaf_memory: float = 400.0  # rows that a leaf's counts stand for, at most


FACTS = TypeAdapter(tuple[Settings, int, int, int, float | None])  # a snapshot's first line


class Rows(NamedTuple):
    """Labelled rows. Those of one group are near copies, so they enter or miss a bag together."""

    x: Array
    classes: Array
    groups: Array


def ranked_probability_score(shares: Array, classes: Array) -> Array:
    """Each row's error, from 0 to 1. Unlike accuracy, it knows a near miss from a far one."""
    if len(shares) != len(classes):
        raise ValueError("each row needs one class")
    return rowwise.errors(shares, classes.astype(np.uint16, copy=False))


class Forest:
    """All memory is allocated up front. Not safe to share between threads while it learns."""

    def __init__(self, settings: Settings, features: int, seed: int) -> None:
        self.settings, self.features, self.seed = settings, features, seed
        self.rows_learned = 0  # online
        self.error: float | None = None  # the running out-of-bag ranked probability score
        self._state = np.array([seed], np.uint64)
        self._salts = np.random.default_rng(seed).integers(2**63, size=settings.trees)
        nodes = (settings.trees, 2 * settings.most_leaves)
        leaves = (settings.trees, settings.most_leaves)
        tests = (*leaves, settings.online_tests)
        self.trees = Trees(
            feature=np.zeros(nodes, np.uint16),
            threshold=np.full(nodes, np.inf, np.float32),
            child=np.zeros(nodes, np.uint32),
            leaf=np.zeros(nodes, np.uint32),
            counts=np.zeros((*leaves, settings.classes), np.float32),
            leaves=np.ones(settings.trees, np.int64),
        )
        self._tried = Candidates(
            drawn=np.zeros(leaves, np.int16),
            feature=np.zeros(tests, np.uint16),
            threshold=np.zeros(tests, np.float32),
            counts=np.zeros((*tests, 2, settings.classes), np.uint16),
        )

    def bags(self, groups: Array) -> Array:
        """How often each tree counts each row: Poisson(1), fixed by the tree and the group.

        Batch and online training thus agree on which trees have never seen a group.
        """
        return rowwise.bags(self._salts, groups.astype(np.int64))

    def predict(self, x: Array) -> Array:
        """Each row's class shares; NaN if no tree has learned anything."""
        return self._vote(self.checked(x), np.zeros((self.settings.trees, len(x)), np.uint8))

    def predict_out_of_bag(self, rows: Rows) -> Array:
        """Class shares from the trees that never saw a row's group; NaN if there are none."""
        self.checked_classes(rows)
        return self._vote(self.checked(rows.x), self.bags(rows.groups))

    def out_of_bag_error(self, rows: Rows) -> float | None:
        shares = self.predict_out_of_bag(rows)
        total, count = rowwise.total_error(shares, self.checked_classes(rows))
        return total / count if count else None

    def learn(self, rows: Rows) -> Array:
        """Grow online. Returns the out-of-bag shares that the rows had before being learned."""
        x, classes, settings = self.checked(rows.x), self.checked_classes(rows), self.settings
        shares = self._vote(x, bags := self.bags(rows.groups))
        total, count = rowwise.total_error(shares, classes)
        if count:
            before = total / count if self.error is None else self.error
            kept = math.exp(-count / ERROR_MEMORY)
            self.error = kept * before + (1 - kept) * total / count
        kernels.learn(
            *(self.trees, self._tried, x, classes, bags, self._state),
            *(settings.alpha, settings.beta, float(settings.leaf_memory)),
        )
        self.rows_learned += len(x)
        return shares

    def checked(self, x: Array) -> Array:
        """The kernels check no bounds, so everything passes through here first."""
        if x.ndim != 2 or x.shape[1] != self.features:
            raise ValueError(f"expected rows of {self.features} features, not shape {x.shape}")
        return x.astype(np.float32, order="C")

    def checked_classes(self, rows: Rows) -> Array:
        if not len(rows.x) == len(rows.classes) == len(rows.groups):
            raise ValueError("each row needs one class and one group")
        if not rowwise.all_below(rows.classes.astype(np.int64), self.settings.classes):
            raise ValueError(f"classes run from 0 to {self.settings.classes - 1}")
        return rows.classes.astype(np.uint16)

    def _vote(self, x: Array, bags: Array) -> Array:
        votes = np.zeros((len(x), self.settings.classes), np.float32)
        for start in range(0, len(x), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            kernels.vote(self.trees, x[some].T.copy(), bags[:, some].copy(), votes[some])
        return votes

    def snapshot(self) -> bytes:
        """Everything, random state included: a restored forest learns as this one would."""
        facts = [asdict(self.settings), self.features, self.seed, self.rows_learned, self.error]
        payload = io.BytesIO()
        payload.write(json.dumps(facts).encode() + b"\n")
        for array, used in self._arrays():
            np.save(payload, array[used], allow_pickle=False)
        return seal("forest", VERSIONS.current, payload.getvalue())

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Raises `Unreadable` for a damaged snapshot, or one from a newer release."""
        version, content = version_and_payload("forest", snapshot)
        VERSIONS.check(version)
        with decoding("forest"):
            payload = io.BytesIO(content)
            document = {"facts": json.loads(payload.readline()), "arrays": []}
            while payload.tell() < len(content):
                document["arrays"].append(_read_array(payload))
            VERSIONS.upgrade(document, version)
            settings, features, seed, rows_learned, error = FACTS.validate_python(
                document["facts"], extra="forbid"
            )
            _check_size(settings, features)
            forest = cls(settings, features, seed)
            forest.rows_learned, forest.error = rows_learned, error
            for (array, used), stored in zip(forest._arrays(), document["arrays"], strict=True):
                if (stored.dtype, stored.shape) != (array.dtype, array[used].shape):
                    raise Unreadable("the forest is damaged: an array has the wrong shape or type")
                array[used] = stored
        if not _are_trees(forest.trees, forest._tried, features):
            raise Unreadable("the forest is damaged: its nodes do not make trees")
        return forest

    def _arrays(self) -> Iterator[tuple[Array, Any]]:
        """Each with the part that is in use, which may depend on those before it."""
        drawn, *tests = self._tried
        yield from ((array, ...) for array in (self._state, *self.trees, drawn))
        yield from ((array, drawn > 0) for array in tests)


def _read_array(stream: io.BytesIO) -> Array:
    """`np.load` would allocate whatever a damaged header asks for."""
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    data = stream.read(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")


def _check_size(settings: Settings, features: int) -> None:
    sizes = (settings.trees, settings.most_leaves, settings.online_tests, settings.classes)
    counts = (*sizes, features, settings.alpha)
    if not all(0 < each < 2**15 for each in counts) or math.prod(sizes) > MOST_COUNTERS:
        raise Unreadable("the forest is damaged: its settings are out of range")


def _are_trees(trees: Trees, tried: Candidates, features: int) -> bool:
    """Whether every index that the kernels follow is in bounds, and every path ends."""
    most_leaves, tests = tried.feature.shape[1:]
    if not ((trees.leaves > 0) & (trees.leaves <= most_leaves)).all():
        return False
    nodes = np.arange(2 * most_leaves)
    for child, threshold, leaves in zip(trees.child, trees.threshold, trees.leaves, strict=True):
        used = 2 * leaves - 1
        is_test = (child != nodes)[:used]
        firsts = child[:used][is_test]
        # Each node but the root has one parent, which comes before it. Nodes to come are leaves.
        has_one_parent = np.array_equal(np.sort(firsts), nodes[1:used:2])
        if not (has_one_parent and (firsts > nodes[:used][is_test]).all()):
            return False
        if (threshold[:used][~is_test] != np.inf).any() or (threshold[used:] != np.inf).any():
            return False
    return bool(
        max(trees.feature.max(), tried.feature.max()) < features
        and trees.leaf.max() < most_leaves
        and 0 <= tried.drawn.min() <= tried.drawn.max() <= tests
    )
