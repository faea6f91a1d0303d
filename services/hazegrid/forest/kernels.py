"""The forest's inner loops, compiled with numba. They check no array bounds.

A row goes to a node's second child if its feature is above the threshold, so a missing value (NaN)
always goes to the first. A leaf is its own first child, and has an infinite threshold.

Hot loops use unsigned indices, because numba checks signed ones for being negative.
"""

import math
from typing import NamedTuple

import numpy as np

from hazegrid.compiled import compiled, compiled_sums
from hazegrid.formats.arrays import Array

SPLIT_SAMPLE = 256  # rows of a node on which its candidate tests are compared
PARENT_WEIGHT = 8.0  # a new online leaf gets its parent's class shares, worth this many rows
# Online, each side of a split needs alpha / 5 rows, and a leaf draws new tests after 3 × alpha.
SIDE_DIVISOR, REDRAW_FACTOR = 5, 3
POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(9)])


class Trees(NamedTuple):
    """All the trees of a forest, in preallocated arrays."""

    feature: Array  # [tree, node]
    threshold: Array  # [tree, node]
    child: Array  # [tree, node]: the first child; the second follows it
    leaf: Array  # [tree, node]: a leaf's row in `counts`
    counts: Array  # [tree, leaf, class]
    leaves: Array  # [tree]: how many are in use


class Candidates(NamedTuple):
    """The random tests that each leaf is evaluating for an online split, with their counts."""

    drawn: Array  # [tree, leaf]: how many tests the leaf has so far
    feature: Array  # [tree, leaf, test]
    threshold: Array  # [tree, leaf, test]
    counts: Array  # [tree, leaf, test, side, class]


class TreeData(NamedTuple):
    """The rows that one tree is grown on in batch, with each row's class and weight."""

    columns: Array  # [feature, row]
    varied: Array  # the numbers of the features that are not constant
    classes: Array
    weights: Array


class TreeLimits(NamedTuple):
    """The settings that batch training needs, in a form that numba accepts."""

    classes: int
    tests: int
    min_leaf_rows: int
    max_leaves: int


@compiled
def _random_below(state: Array, bound: int) -> int:
    """Draws an integer from range(bound) by SplitMix64, whose state is one easily saved integer."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@compiled
def _threshold_at(value: float) -> float:
    """Returns the split threshold for a feature value: the value itself, or -inf for NaN.

    A threshold of -inf separates the rows that have the feature from those that lack it.
    """
    return -np.inf if np.isnan(value) else float(value)


@compiled_sums
def _side_totals(sides: Array, test: int) -> tuple[float, float]:
    """Returns the total count on each side of a test, from counts as [test, side, class]."""
    left = right = 0.0
    for k in range(sides.shape[2]):
        left += sides[test, 0, k]
        right += sides[test, 1, k]
    return left, right


@compiled
def _gain(sides: Array, test: int, min_weight: float) -> float:
    """Returns a split's decrease in Gini impurity, from counts as [test, side, class].

    The classes are ordered, so the decrease is averaged over every way to cut them into a low and a
    high part. It is 0 if either side's total count is less than `min_weight`.
    """
    classes = sides.shape[2]
    left, right = _side_totals(sides, test)
    if left < min_weight or right < min_weight:
        return 0.0
    gap = apart = 0.0
    for k in range(classes - 1):
        gap += sides[test, 0, k] * right - sides[test, 1, k] * left
        apart += gap * gap
    return float(2 * apart / (left * right * (left + right) ** 2 * (classes - 1)))


@compiled
def _split(trees: Trees, tree: int, node: int, feature: int, threshold: float) -> int:
    """Splits a leaf on a feature and a threshold, and returns its first child's node number."""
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
def _best_test(data: TreeData, rows: Array, state: Array, limits: TreeLimits) -> tuple[int, float]:
    """Returns the feature and the threshold of the best of several random tests for a node.

    The tests are compared on the node's first `SPLIT_SAMPLE` rows. Feature -1 means none is usable.
    """
    columns, varied, classes, weights = data
    sample = min(len(rows), SPLIT_SAMPLE)
    sampled_classes, sampled_weights = np.empty(sample, np.uint16), np.empty(sample, np.float32)
    for i in range(sample):
        sampled_classes[i], sampled_weights[i] = classes[rows[i]], weights[rows[i]]
    side, sides = np.empty(sample, np.uint8), np.empty((1, 2, limits.classes), np.float32)
    best, best_feature, best_threshold = 0.0, -1, 0.0
    for _ in range(limits.tests):
        feature = varied[_random_below(state, len(varied))]
        column = columns[feature]
        threshold = np.float32(_threshold_at(column[rows[_random_below(state, len(rows))]]))
        above = 0
        for i in range(sample):  # a loop of its own, as counting would stall these scattered reads
            side[i] = column[rows[i]] > threshold
            above += side[i]
        if min(above, sample - above) * len(rows) < limits.min_leaf_rows * sample:
            continue
        sides.fill(0)
        for i in range(sample):
            sides[0, side[i], sampled_classes[i]] += sampled_weights[i]
        gain = _gain(sides, 0, 1e-6)
        if gain > best:
            best, best_feature, best_threshold = gain, feature, float(threshold)
    return best_feature, best_threshold


@compiled
def _partition(rows: Array, start: int, end: int, columns: Array, feature: int, at: float) -> int:
    """Reorders `rows[start:end]` so that those whose feature is not above `at` come first.

    Returns the index at which the others begin. Rows that were in random order stay so.
    """
    middle, cut = np.uint64(start), np.float32(at)
    for i in range(np.uint64(start), np.uint64(end)):
        row = rows[i]
        rows[i], rows[middle] = rows[middle], row
        # Adding the comparison's result leaves the processor no branch to mispredict.
        middle += np.uint64(not columns[np.uint64(feature), row] > cut)
    return int(np.int64(middle))


@compiled
def grow(
    trees: Trees, tree: int, data: TreeData, shuffled: Array, state: Array, limits: TreeLimits
) -> None:
    """Grows one tree in place, breadth first, on the rows in `shuffled` that have any weight."""
    columns, varied, classes, weights = data
    start = np.zeros(2 * limits.max_leaves, np.int64)
    end = np.zeros(2 * limits.max_leaves, np.int64)
    rows, count = np.empty_like(shuffled), np.uint64(0)
    for row in shuffled:
        rows[count] = row
        count += np.uint64(weights[row] > 0)
    end[0] = count
    node = 0
    while node < 2 * trees.leaves[tree] - 1:
        own = rows[start[node] : end[node]]
        feature, threshold = -1, 0.0
        has_room = trees.leaves[tree] < limits.max_leaves
        if has_room and len(varied) and len(own) >= 2 * limits.min_leaf_rows:
            feature, threshold = _best_test(data, own, state, limits)
        if feature >= 0:
            middle = _partition(rows, start[node], end[node], columns, feature, threshold)
            first = _split(trees, tree, node, feature, threshold)
            start[first], end[first] = start[node], middle
            start[first + 1], end[first + 1] = middle, end[node]
        else:
            counts = trees.counts[tree, trees.leaf[tree, node]]
            for row in own:
                counts[classes[row]] += weights[row]
        node += 1


@compiled
def draw_bags(salts: Array, groups: Array) -> Array:
    """Returns each tree's bagging count for each row, as [tree, row].

    The counts are Poisson(1) draws, made by hashing the tree's salt with the row's group.
    """
    draws = np.empty((len(salts), len(groups)), np.uint8)
    for tree in range(len(salts)):
        for row in range(len(groups)):
            z = np.uint64(salts[tree] ^ groups[row])
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
            uniform, count = z / 2.0**64, 0
            for k in range(len(POISSON_CDF)):
                count += POISSON_CDF[k] < uniform
            draws[tree, row] = count
    return draws


@compiled
def errors(shares: Array, classes: Array) -> Array:
    """Returns each row's ranked probability score, with no check of the arguments."""
    scores, cuts = np.zeros(len(shares)), shares.shape[1] - 1
    for row in range(len(shares)):
        below = 0.0
        for k in range(cuts):
            below += shares[row, k]
            scores[row] += (below - (k >= classes[row])) ** 2
        scores[row] /= cuts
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


@compiled
def _reach(feature: Array, threshold: Array, child: Array, x: Array) -> Array:
    """Returns the node at which each row ends in each tree, as [row, tree].

    The trees take a step each in turn, so that their reads from memory overlap.
    """
    reached, descending = np.zeros((len(x), len(child)), np.uint32), np.empty(len(child), np.uint32)
    for row in range(len(x)):
        count = np.uint64(len(child))
        for i in range(count):
            descending[i] = i
        while count:
            before, count = count, np.uint64(0)
            for i in range(before):
                tree = descending[i]
                node = reached[row, tree]
                first = child[tree, node]
                reached[row, tree] = first + (x[row, feature[tree, node]] > threshold[tree, node])
                descending[count] = tree
                count += np.uint64(first != node)
    return reached


@compiled
def _vote(leaf: Array, counts: Array, reached: Array, bags: Array, votes: Array) -> None:
    """Fills `votes`, [row, class], from zeros, with the out-of-bag trees' mean class shares."""
    classes = votes.shape[1]
    for row in range(len(votes)):
        for tree in range(len(bags)):
            if bags[tree, row] == 0:
                at, total = leaf[tree, reached[row, tree]], 1e-9
                for k in range(classes):
                    total += counts[tree, at, k]
                share = np.float32(1 / total)
                for k in range(classes):
                    votes[row, k] += counts[tree, at, k] * share
        total = 0.0
        for k in range(classes):
            total += votes[row, k]
        for k in range(classes):
            votes[row, k] /= np.float32(total)


@compiled
def _count_in_leaf(
    counts: Array, tree: int, leaf: int, label: int, weight: int, memory: float
) -> None:
    """Adds a row to a leaf's class counts, first scaling them down so the total fits `memory`."""
    total = 0.0
    for k in range(counts.shape[2]):
        total += counts[tree, leaf, k]
    if total + weight > memory:
        kept = max(memory - weight, 0) / max(total, 1e-9)
        for k in range(counts.shape[2]):
            counts[tree, leaf, k] *= kept
    counts[tree, leaf, label] += weight


@compiled
def _split_online(trees: Trees, trial: Candidates, tree: int, node: int, test: int) -> None:
    """Splits a leaf on one of its candidate tests. The children inherit that test's counts."""
    parent = trees.leaf[tree, node]
    feature, threshold = trial.feature[tree, parent, test], trial.threshold[tree, parent, test]
    first = _split(trees, tree, node, int(np.int64(feature)), float(np.float64(threshold)))
    counts, sides = trees.counts[tree], trial.counts[tree, parent, test]
    total = 0.0
    for k in range(counts.shape[1]):
        total += counts[parent, k]
    for k in range(counts.shape[1]):
        inherited = PARENT_WEIGHT * counts[parent, k] / total
        for side in range(2):
            counts[trees.leaf[tree, first + side], k] = sides[side, k] + inherited


@compiled
def learn(
    tree_arrays: tuple[Array, ...],
    candidate_arrays: tuple[Array, ...],
    rows: tuple[Array, Array, Array],
    salts: Array,
    state: Array,
    settings: tuple[int, float, float],
    votes: Array,
) -> tuple[float, int]:
    """Updates the trees online with `rows`, by Algorithm 3 of the MCS-RF paper.

    Each tree counts each row as often as its bag says. A leaf splits once it has seen over `alpha`
    rows and one of its candidate tests gains over `beta`, unless its tree is full.

    First fills `votes`, from zeros, with the rows' out-of-bag class shares. Returns their
    `total_error`. It is one call with plain tuples, as calls to numba are much of one row's cost.
    """
    trees, trial = Trees(*tree_arrays), Candidates(*candidate_arrays)
    (x, classes, groups), (alpha, beta, memory) = rows, settings
    bags = draw_bags(salts, groups)
    reached = _reach(trees.feature, trees.threshold, trees.child, x)
    _vote(trees.leaf, trees.counts, reached, bags, votes)
    max_leaves, tests = trial.feature.shape[1:]
    for tree in range(len(bags)):
        for row in range(len(x)):
            weight = bags[tree, row]
            if weight == 0:
                continue
            node = reached[row, tree]  # which an earlier row may since have split
            while trees.child[tree, node] != node:
                above = x[row, trees.feature[tree, node]] > trees.threshold[tree, node]
                node = np.uint32(trees.child[tree, node] + above)
            leaf = trees.leaf[tree, node]
            _count_in_leaf(trees.counts, tree, leaf, classes[row], weight, memory)
            if trees.leaves[tree] == max_leaves:
                continue

            # Each of a leaf's first rows proposes a test, so thresholds fall where its rows are.
            drawn = trial.drawn[tree, leaf]
            if drawn < tests:
                feature = _random_below(state, x.shape[1])
                trial.feature[tree, leaf, drawn] = feature
                trial.threshold[tree, leaf, drawn] = _threshold_at(x[row, feature])
                trial.drawn[tree, leaf] += 1
            sides = trial.counts[tree, leaf]
            for test in range(np.uint64(trial.drawn[tree, leaf])):
                above = x[row, trial.feature[tree, leaf, test]] > trial.threshold[tree, leaf, test]
                sides[test, np.uint64(above), np.uint64(classes[row])] += weight

            left, right = _side_totals(sides, 0)
            seen = left + right
            if seen <= alpha:
                continue
            best, best_test = beta, -1
            for each in range(trial.drawn[tree, leaf]):
                gain = _gain(sides, each, alpha / SIDE_DIVISOR)
                if gain > best:
                    best, best_test = gain, each
            if best_test >= 0:
                _split_online(trees, trial, tree, int(np.int64(node)), best_test)
            if best_test >= 0 or seen > REDRAW_FACTOR * alpha:
                trial.drawn[tree, leaf] = 0
                trial.feature[tree, leaf].fill(0)
                trial.threshold[tree, leaf].fill(0)
                sides.fill(0)
    return total_error(votes, classes)
