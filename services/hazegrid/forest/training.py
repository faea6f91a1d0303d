"""Batch training of a forest, either supervised or with deterministic annealing.

Annealing is Algorithm 2 of the MCS-RF paper, which also learns from rows that have no label.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from hazegrid.forest import kernels
from hazegrid.forest.model import Forest, ForestSettings, Rows, ranked_probability_score
from hazegrid.formats.arrays import Array

THREADS = min(os.cpu_count() or 1, 4)
FOLDS = 3  # of groups, when annealing is cross-validated


@dataclass(frozen=True)
class Annealing:
    """The settings of semi-supervised training, and of the test that its result must pass."""

    temperatures: Sequence[float] = (0.02, 0.005)  # one epoch each
    alpha: float = 0.3  # an unlabelled row's weight, where a labelled one's is 1
    min_gain: float = 0.02  # to keep the result, as a share of the supervised forest's error
    significance: float = 0.01  # of a sign test over groups; it takes at least seven groups
    min_epoch_gain: float = 0.002  # below this, no more epochs are run, as each costs a fit


@dataclass(frozen=True)
class TrainingResult:
    """A trained forest, and the out-of-bag errors without annealing and (if it was run) with it."""

    forest: Forest
    annealed: bool  # False if `forest` is the supervised one
    supervised_error: float | None
    annealed_error: float | None


def fit(rows: Rows, settings: ForestSettings, seed: int) -> Forest:
    """Trains a supervised forest. The result depends on the seed, not on the number of threads."""
    return _grow(rows, settings, seed, rows.x[:0], np.zeros((0, settings.classes)), 0.0)


def fit_semi_supervised(
    rows: Rows, unlabelled: Array, settings: ForestSettings, annealing: Annealing, seed: int
) -> TrainingResult:
    """Trains a forest with annealing, and returns the supervised one unless annealing helped.

    `unlabelled` is [row, feature]. Annealing must lower the out-of-bag error, and then also the
    error in a cross-validation over groups. The first alone is too optimistic: the whole forest
    guesses the labels, which leaks each group's labels to the trees that should never see it.
    """
    supervised = fit(rows, settings, seed)
    supervised.error = supervised.out_of_bag_error(rows)
    groups = len(np.unique(rows.groups))
    testable = 0.5**groups <= annealing.significance  # enough groups for the sign test to pass
    if supervised.error is None or not len(unlabelled) or not testable:
        return TrainingResult(supervised, False, supervised.error, None)
    forest, epochs = supervised, []
    for temperature in annealing.temperatures:
        forest = _anneal(forest, rows, unlabelled, annealing.alpha, temperature)
        forest.error = forest.out_of_bag_error(rows)
        epochs.append(temperature)
        if not forest.error or forest.error > supervised.error * (1 - annealing.min_epoch_gain):
            break
    goal = supervised.error * (1 - annealing.min_gain)
    as_run = replace(annealing, temperatures=epochs)
    gained = forest.error is not None and forest.error < goal
    helped = gained and _helps_held_out_groups(rows, unlabelled, settings, as_run, seed)
    return TrainingResult(forest if helped else supervised, helped, supervised.error, forest.error)


def _helps_held_out_groups(
    rows: Rows, unlabelled: Array, settings: ForestSettings, annealing: Annealing, seed: int
) -> bool:
    """Returns whether annealing significantly lowers the error in a cross-validation over groups.

    The sign test counts each group as one observation, whatever its size.
    """
    from scipy.special import bdtrc  # slow to import, and most processes never train

    names, group = np.unique(rows.groups, return_inverse=True)
    fold = np.random.default_rng(seed).permutation(len(names))[group] % FOLDS
    errors = np.zeros((2, len(group)))
    for held in (fold == each for each in range(FOLDS)):
        training = Rows(*(column[~held] for column in rows))
        supervised = annealed = fit(training, settings, seed)
        for temperature in annealing.temperatures:
            annealed = _anneal(annealed, training, unlabelled, annealing.alpha, temperature)
        errors[:, held] = [
            ranked_probability_score(forest.predict(rows.x[held]), rows.classes[held])
            for forest in (supervised, annealed)
        ]
    before, after = (np.bincount(group, each) for each in errors)
    p_value = bdtrc((after < before).sum() - 1, len(names), 0.5)  # of so many wins by chance
    gained = after.sum() < before.sum() * (1 - annealing.min_gain)
    return bool(gained and p_value <= annealing.significance)


def _anneal(forest: Forest, rows: Rows, unlabelled: Array, alpha: float, temp: float) -> Forest:
    """Runs one annealing epoch, which grows a new forest with labels that `forest` guesses.

    The new forest is trained on the labelled `rows` and on the `unlabelled` ones, whose labels are
    drawn at temperature `temp`.
    """
    chances = label_chances(forest.predict(unlabelled), alpha, temp)
    return _grow(rows, forest.settings, forest.seed, unlabelled, chances, alpha)


def label_chances(shares: Array, alpha: float, temperature: float) -> Array:
    """Returns the probability of drawing each class as an unlabelled row's label, as [row, class].

    It is proportional to exp(-α · exp(-margin) / temperature). A class's margin is its predicted
    share less the largest share of any other class.
    """
    runner_up, top = np.sort(shares, axis=1)[:, -2:].T[:, :, None]
    loss = np.exp(-(shares - np.where(shares == top, runner_up, top)))
    chances = np.exp(-alpha * (loss - loss.min(axis=1, keepdims=True)) / temperature)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _grow(
    rows: Rows,
    settings: ForestSettings,
    seed: int,
    unlabelled: Array,
    chances: Array,
    weight: float,
) -> Forest:
    """Grows a forest, with several trees at once in threads.

    Each tree takes its own bag of labelled rows. It draws its own labels for the unlabelled rows
    from `chances`, and counts each of those with `weight`.
    """
    forest = Forest(settings, rows.x.shape[1], seed)
    classes, bags = forest.checked_classes(rows).astype(np.uint16), forest.bags(rows.groups)
    x = forest.checked(np.concatenate([rows.x, unlabelled]))
    columns = x.T.copy()
    varied = np.flatnonzero(_varies(columns))
    cumulative = np.ascontiguousarray(chances.cumsum(axis=1)[:, :-1].T, np.float32)
    shuffled = np.random.default_rng(seed).permutation(len(x)).astype(np.uint32)
    max_leaves = min(settings.batch_leaves, settings.max_leaves)
    limits = kernels.TreeLimits(
        settings.classes, settings.tests, settings.min_leaf_rows, max_leaves
    )

    def grow_tree(tree: int) -> None:
        random = np.random.default_rng([seed, tree])
        guessed = (random.random(len(chances), np.float32) > cumulative).sum(0, dtype=np.uint16)
        weights = np.concatenate([bags[tree], np.full(len(chances), weight)], dtype=np.float32)
        order = np.roll(shuffled, random.integers(len(shuffled) + 1))  # far cheaper than a shuffle
        data = kernels.TreeData(columns, varied, np.concatenate([classes, guessed]), weights)
        state = random.integers(2**63, size=1, dtype=np.uint64)
        kernels.grow(forest.trees, tree, data, order[: settings.tree_rows], state, limits)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(grow_tree, range(settings.trees)))
    return forest


def _varies(columns: Array) -> Array:
    """Returns a mask of the features that are not constant, and so are worth testing."""
    first = columns[:, :1]
    return np.asarray(~((columns == first) | np.isnan(columns) & np.isnan(first)).all(axis=1))
