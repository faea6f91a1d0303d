"""The compiled inner loops.

They share a file because numba's cache does not notice a change to a callee in another one.
A row goes to a node's second child when its feature is above the threshold, so a missing
value (NaN) always takes the first. A leaf is its own child, under an infinite threshold.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = 32  # rows that descend a tree side by side, to hide memory latency
SPLIT_SAMPLE = 256  # rows of a node on which its candidate tests are compared
PARENT_WEIGHT = 8.0  # rows' worth of its parent's classes that steady a new online leaf


class Trees(NamedTuple):
    feature: Array  # [tree, node]
    threshold: Array  # [tree, node]
    child: Array  # [tree, node]: the first child; the second follows it
    leaf: Array  # [tree, node]: a leaf's row in `counts`
    counts: Array  # [tree, leaf, class]
    leaves: Array  # [tree]: how many are in use


class Candidates(NamedTuple):
    """The random tests that each leaf is trying out."""

    drawn: Array  # [tree, leaf]
    feature: Array  # [tree, leaf, test]
    threshold: Array  # [tree, leaf, test]
    counts: Array  # [tree, leaf, test, side, class]


class Rules(NamedTuple):
    """Of batch training."""

    classes: int
    tests: int
    least_rows: int
    most_leaves: int


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


@compiled
def _below(state: Array, bound: int) -> int:
    """A SplitMix64 draw from range(bound). Its state is one integer, so it is easily saved."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@compiled
def _threshold_at(value: float) -> float:
    """A missing value proposes the test "is it present?"."""
    return -np.inf if np.isnan(value) else float(value)


@compiled
def _gain(sides: Array, least: float) -> float:
    """The fall in Gini impurity, averaged over every cut of the ordered classes into two."""
    classes = sides.shape[1]
    left = right = 0.0
    for k in range(classes):
        left += sides[0, k]
        right += sides[1, k]
    if left < least or right < least:
        return 0.0
    gap = apart = 0.0
    for k in range(classes - 1):
        gap += sides[0, k] / left - sides[1, k] / right
        apart += gap * gap
    return float(2 * apart * left * right / (left + right) ** 2 / (classes - 1))


@compiled
def _split(trees: Trees, tree: int, node: int, feature: int, threshold: float) -> int:
    """Turn a leaf into a test, and return the first of its two new leaves."""
    first: int = 2 * trees.leaves[tree] - 1
    for side in range(2):
        trees.child[tree, first + side] = first + side
    trees.leaf[tree, first] = trees.leaf[tree, node]
    trees.leaf[tree, first + 1] = trees.leaves[tree]
    trees.feature[tree, node] = feature
    trees.threshold[tree, node] = threshold
    trees.child[tree, node] = first
    trees.leaves[tree] += 1
    return first


@compiled
def _best_test(
    columns: Array, classes: Array, weights: Array, rows: Array, state: Array, rules: Rules
) -> tuple[int, float]:
    """The best of some random tests, judged on the first rows. Feature -1 if none will do."""
    sample = min(len(rows), SPLIT_SAMPLE)
    sampled_classes, sampled_weights = np.zeros(sample, np.uint16), np.zeros(sample, np.float32)
    for i in range(sample):
        sampled_classes[i], sampled_weights[i] = classes[rows[i]], weights[rows[i]]
    sides = np.zeros((2, rules.classes), np.float32)
    best, best_feature, best_threshold = 0.0, -1, 0.0
    for _ in range(rules.tests):
        feature = _below(state, len(columns))
        column = columns[feature]
        threshold = np.float32(_threshold_at(column[rows[_below(state, len(rows))]]))
        sides.fill(0)
        above = 0
        for i in range(sample):
            side = np.uint8(column[rows[i]] > threshold)
            sides[side, sampled_classes[i]] += sampled_weights[i]
            above += int(side)
        if min(above, sample - above) * len(rows) >= rules.least_rows * sample:
            gain = _gain(sides, 1e-6)
            if gain > best:
                best, best_feature, best_threshold = gain, feature, float(threshold)
    return best_feature, best_threshold


@compiled
def _partition(rows: Array, column: Array, threshold: float, spare: Array) -> int:
    """Put the first child's rows first, and count them. It is stable, so both stay shuffled."""
    low = high = np.uint64(0)  # numba checks signed indices for wrapping
    for i in range(len(rows)):
        row = rows[i]
        side = np.uint64(column[row] > threshold)
        rows[low] = spare[high] = row
        low += np.uint64(1) - side
        high += side
    for j in range(high):
        rows[low + np.uint64(j)] = spare[j]
    return int(np.int64(low))


@compiled
def grow(
    trees: Trees,
    tree: int,
    columns: Array,
    classes: Array,
    weights: Array,
    rows: Array,
    state: Array,
    rules: Rules,
) -> None:
    """Grow one tree breadth first on `rows`, which must be shuffled and are reordered."""
    start = np.zeros(2 * rules.most_leaves, np.int64)
    end = np.zeros(2 * rules.most_leaves, np.int64)
    spare = np.zeros(len(rows), np.uint32)
    end[0] = len(rows)
    node = 0
    while node < 2 * trees.leaves[tree] - 1:
        own = rows[start[node] : end[node]]
        feature, threshold = -1, 0.0
        if trees.leaves[tree] < rules.most_leaves and len(own) >= 2 * rules.least_rows:
            feature, threshold = _best_test(columns, classes, weights, own, state, rules)
        if feature >= 0:
            middle = start[node] + _partition(own, columns[feature], threshold, spare)
            first = _split(trees, tree, node, feature, threshold)
            start[first], end[first] = start[node], middle
            start[first + 1], end[first + 1] = middle, end[node]
        else:
            counts = trees.counts[tree, trees.leaf[tree, node]]
            for i in range(len(own)):
                counts[classes[own[i]]] += weights[own[i]]
        node += 1


@compiled
def _vote_of(trees: Trees, tree: int, x: Array, rows: Array, votes: Array) -> None:
    feature, threshold, child = trees.feature[tree], trees.threshold[tree], trees.child[tree]
    leaf, counts = trees.leaf[tree], trees.counts[tree]
    nodes = np.zeros(BLOCK, np.uint32)
    shares = np.zeros(len(counts), np.float32)  # of one count in each leaf, once needed
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        nodes.fill(0)
        moved = True
        while moved:
            moved = False
            for i in range(len(block)):
                node = nodes[i]
                nodes[i] = child[node] + (x[block[i], feature[node]] > threshold[node])
                moved |= nodes[i] != node
        for i in range(len(block)):
            at, row = leaf[nodes[i]], block[i]
            if shares[at] == 0:
                total = 1e-9
                for k in range(counts.shape[1]):
                    total += counts[at, k]
                shares[at] = 1 / total
            share = shares[at]
            for k in range(counts.shape[1]):
                votes[row, k] += counts[at, k] * share


@compiled
def vote(trees: Trees, x: Array, bags: Array, votes: Array) -> None:
    """Add up the class shares of each row's leaves, in the trees whose bag does not hold it."""
    rows = np.zeros(len(x), np.uint32)
    for tree in range(len(bags)):
        count = 0
        for row in range(len(x)):
            rows[count] = row
            count += bags[tree, row] == 0
        _vote_of(trees, tree, x, rows[:count], votes)


@compiled
def _remember(counts: Array, label: int, weight: int, memory: float) -> None:
    """Count a row in a leaf. A full leaf forgets in proportion, so that it follows a drift."""
    total = 0.0
    for k in range(len(counts)):
        total += counts[k]
    if total + weight > memory:
        for k in range(len(counts)):
            counts[k] *= max(memory - weight, 0) / max(total, 1e-9)
    counts[label] += weight


@compiled
def _split_online(trees: Trees, tried: Candidates, tree: int, node: int, test: int) -> None:
    """Split a leaf on one of its candidate tests. The children inherit that test's counts."""
    parent = trees.leaf[tree, node]
    feature, threshold = tried.feature[tree, parent, test], tried.threshold[tree, parent, test]
    first = _split(trees, tree, node, int(np.int64(feature)), float(np.float64(threshold)))
    counts, sides = trees.counts[tree], tried.counts[tree, parent, test]
    total = 0.0
    for k in range(counts.shape[1]):
        total += counts[parent, k]
    for k in range(counts.shape[1]):
        steady = PARENT_WEIGHT * counts[parent, k] / total
        for side in range(2):
            counts[trees.leaf[tree, first + side], k] = sides[side, k] + steady


@compiled
def learn(
    trees: Trees,
    tried: Candidates,
    x: Array,
    classes: Array,
    bags: Array,
    state: Array,
    alpha: int,
    beta: float,
    memory: float,
) -> None:
    """Algorithm 3: each tree counts each row `bags[tree, row]` times, and splits ripe leaves."""
    most_leaves, tests = tried.feature.shape[1:]
    for tree in range(len(bags)):
        for row in range(len(x)):
            weight = bags[tree, row]
            if weight == 0:
                continue
            node = 0
            while trees.child[tree, node] != node:
                above = x[row, trees.feature[tree, node]] > trees.threshold[tree, node]
                node = trees.child[tree, node] + above
            leaf = trees.leaf[tree, node]
            _remember(trees.counts[tree, leaf], classes[row], weight, memory)
            if trees.leaves[tree] == most_leaves:
                continue

            # Each of a leaf's first rows proposes a test, so thresholds fall where its rows are.
            drawn = tried.drawn[tree, leaf]
            if drawn < tests:
                feature = _below(state, x.shape[1])
                tried.feature[tree, leaf, drawn] = feature
                tried.threshold[tree, leaf, drawn] = _threshold_at(x[row, feature])
                tried.drawn[tree, leaf] += 1
            sides = tried.counts[tree, leaf]
            for test in range(tried.drawn[tree, leaf]):
                above = x[row, tried.feature[tree, leaf, test]] > tried.threshold[tree, leaf, test]
                sides[test, int(above), classes[row]] += weight

            seen = 0.0
            for k in range(sides.shape[2]):
                seen += sides[0, 0, k] + sides[0, 1, k]
            if seen <= alpha:
                continue
            best, best_test = beta, -1
            for test in range(tried.drawn[tree, leaf]):
                gain = _gain(sides[test], alpha / 5)
                if gain > best:
                    best, best_test = gain, test
            if best_test >= 0:
                _split_online(trees, tried, tree, node, best_test)
            if best_test >= 0 or seen > 3 * alpha:  # tests that lead nowhere make way for others
                tried.drawn[tree, leaf] = 0
                sides.fill(0)
