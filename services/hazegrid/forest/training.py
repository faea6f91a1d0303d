"""Batch training: the supervised forest, and Algorithm 2's annealing over unlabelled rows."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from hazegrid.forest import kernels
from hazegrid.forest.kernels import Array
from hazegrid.forest.model import Forest, Rows, Settings, ranked_probability_score

THREADS = min(os.cpu_count() or 1, 4)
FOLDS = 3  # of groups, when annealing is cross-validated


@dataclass(frozen=True)
class Annealing:
    temperatures: Sequence[float] = (0.02, 0.005)  # one epoch each
    alpha: float = 0.3  # what an unlabelled row counts for, beside a labelled one
    least_gain: float = 0.02  # as a share of the supervised forest's error
    significance: float = 0.01  # of the sign test over groups, which then takes seven of them
    least_promise: float = 0.002  # an epoch that gains less ends it, as each costs a whole fit


@dataclass(frozen=True)
class Training:
    forest: Forest
    annealed: bool  # False when the forest was reset to the supervised one
    supervised_error: float | None
    annealed_error: float | None


def fit(rows: Rows, settings: Settings, seed: int) -> Forest:
    """The supervised forest. The result depends on the seed, not on the number of threads."""
    return _grow(rows, settings, seed, rows.x[:0], np.zeros((0, settings.classes)), 0.0)


def fit_semi_supervised(
    rows: Rows, unlabelled: Array, settings: Settings, annealing: Annealing, seed: int
) -> Training:
    """Anneal, and keep the result only if it lowers the error in groups that it never saw.

    The out-of-bag error can rule annealing out, but not in. Labels are guessed by the whole
    forest, so they carry each group's own labels to the trees that are meant to be blind to it.
    """
    supervised = fit(rows, settings, seed)
    supervised.error = supervised.out_of_bag_error(rows)
    groups = len(np.unique(rows.groups))
    testable = 0.5**groups <= annealing.significance  # by a win in every group
    if supervised.error is None or not len(unlabelled) or not testable:
        return Training(supervised, False, supervised.error, None)
    forest, epochs = supervised, []
    for temperature in annealing.temperatures:
        forest = _epoch(forest, rows, unlabelled, annealing.alpha, temperature)
        forest.error = forest.out_of_bag_error(rows)
        epochs.append(temperature)
        if not forest.error or forest.error > supervised.error * (1 - annealing.least_promise):
            break
    helped = (
        forest.error is not None
        and forest.error < supervised.error * (1 - annealing.least_gain)
        and _helps_held_out_groups(
            rows, unlabelled, settings, replace(annealing, temperatures=epochs), seed
        )
    )
    return Training(forest if helped else supervised, helped, supervised.error, forest.error)


def _helps_held_out_groups(
    rows: Rows, unlabelled: Array, settings: Settings, annealing: Annealing, seed: int
) -> bool:
    """Cross-validates the whole procedure. Each group is one observation, whatever its size."""
    names, group = np.unique(rows.groups, return_inverse=True)
    fold = np.random.default_rng(seed).permutation(len(names))[group] % FOLDS
    errors = np.zeros((2, len(group)))
    for held in (fold == each for each in range(FOLDS)):
        shown = Rows(*(column[~held] for column in rows))
        supervised = annealed = fit(shown, settings, seed)
        for temperature in annealing.temperatures:
            annealed = _epoch(annealed, shown, unlabelled, annealing.alpha, temperature)
        errors[:, held] = [
            ranked_probability_score(forest.predict(rows.x[held]), rows.classes[held])
            for forest in (supervised, annealed)
        ]
    before, after = (np.bincount(group, each) for each in errors)
    significant = _sign_test(int((after < before).sum()), len(names)) <= annealing.significance
    return significant and bool(after.sum() < before.sum() * (1 - annealing.least_gain))


def _sign_test(wins: int, trials: int) -> float:
    """The chance of so many wins, or more, by the toss of a coin."""
    from scipy.special import bdtrc  # slow to import, and most processes never train

    return float(bdtrc(wins - 1, trials, 0.5))


def _epoch(
    forest: Forest, rows: Rows, unlabelled: Array, alpha: float, temperature: float
) -> Forest:
    odds = label_odds(forest.predict(unlabelled), alpha, temperature)
    return _grow(rows, forest.settings, forest.seed, unlabelled, odds, alpha)


def label_odds(shares: Array, alpha: float, temperature: float) -> Array:
    """Each class's chance of labelling a row, in proportion to exp(-α · loss(margin) / T)."""
    runner_up, top = np.sort(shares, axis=1)[:, -2:].T[:, :, None]
    loss = np.exp(-(shares - np.where(shares == top, runner_up, top)))
    odds = np.exp(-alpha * (loss - loss.min(axis=1, keepdims=True)) / temperature)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _grow(
    rows: Rows, settings: Settings, seed: int, unlabelled: Array, odds: Array, weight: float
) -> Forest:
    """Each tree takes its own bag of labelled rows, and draws its own labels for the rest."""
    forest = Forest(settings, rows.x.shape[1], seed)
    classes, bags = forest.checked_classes(rows), forest.bags(rows.groups)
    x = forest.checked(np.concatenate([rows.x, unlabelled]))
    columns = x.T.copy()
    varied = np.flatnonzero(_varies(columns))
    cumulative = np.ascontiguousarray(odds.cumsum(axis=1)[:, :-1].T, np.float32)
    shuffled = np.random.default_rng(seed).permutation(len(x)).astype(np.uint32)
    most_leaves = min(settings.batch_leaves, settings.most_leaves)
    rules = kernels.Rules(settings.classes, settings.tests, settings.least_rows, most_leaves)

    def grow_tree(tree: int) -> None:
        random = np.random.default_rng([seed, tree])
        guessed = (random.random(len(odds), np.float32) > cumulative).sum(axis=0, dtype=np.uint16)
        weights = np.concatenate([bags[tree], np.full(len(odds), weight)], dtype=np.float32)
        order = np.roll(shuffled, random.integers(len(shuffled) + 1))  # far cheaper than a shuffle
        lesson = kernels.Lesson(columns, varied, np.concatenate([classes, guessed]), weights)
        state = random.integers(2**63, size=1, dtype=np.uint64)
        kernels.grow(forest.trees, tree, lesson, order[: settings.tree_rows], state, rules)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(grow_tree, range(settings.trees)))
    return forest


def _varies(columns: Array) -> Array:
    """A source that a city lacks would otherwise use up its share of the random tests."""
    first = columns[:, :1]
    return np.asarray(~((columns == first) | np.isnan(columns) & np.isnan(first)).all(axis=1))
