"""Runs the fusion paper's two experiments: accuracy under drift, and time by number of sensors."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from hazegrid.fusion import DiscreteNetwork, Learner
from hazegrid.fusion.columns import Array
from hazegrid.tools.evaluation.rivals import TreeNetwork, best_subset
from hazegrid.tools.evaluation.world import STATES, TARGET, drifting, random_network

SENSORS, FIRST_CASES, NEW_CASES, TEST_CASES = 36, 1000, 200, 1000
TREE_WINDOW = 1000  # the latest cases that the tree-like rival is trained on
TIMED_WORLDS = TIMED_UPDATES = 3
METHODS = ("True network", "Incremental", "Tree-like dynamic", "Frozen", "Random selection")
TRUE, OURS, *RIVALS = METHODS
ALLOWED_GAP = 2.0  # the aim, in percentage points of accuracy below the true network

SIZES = (8, 10, 12, 14, 18, 36, 72, 144, 288)
MAX_SEARCHED = 14  # the most sensors for which the exact search is timed


class Timings(NamedTuple):
    """CPU seconds by number of sensors, for the incremental method and for the exact search."""

    incremental: dict[int, float]
    exact: dict[int, float]

    @property
    def exponent(self) -> float:
        """The fitted exponent k, if the incremental method's time grows as (sensor count) ** k."""
        sizes, seconds = np.log(list(self.incremental.items())).T
        return float(np.polyfit(sizes, seconds, 1)[0])


def accuracies(seed: int, updates: int) -> Array:
    """Returns accuracies in percent, as [update, method], on one drifting Bayesian network."""
    random = np.random.default_rng(seed)
    first = random_network(SENSORS, random)
    table = first.sample(FIRST_CASES, random)
    learner = _learner(table)
    recent, results = first.read(table).astype(int), []
    for world in islice(drifting(first, random), updates):
        table, test = world.sample(NEW_CASES, random), world.sample(TEST_CASES, random)
        learner.learn(table)
        recent = np.hstack([recent, first.read(table).astype(int)])[:, -TREE_WINDOW:]
        picked = random.choice(first.names[1:], len(world.blanket(TARGET)), replace=False)
        answers = (
            world.fuse(test, TARGET).best,
            learner.fuse(test).best,
            TreeNetwork(recent).fuse(first.read(test).astype(int)),
            # These two rivals learn nothing: they get the first and the current true model.
            first.fuse(test, TARGET).best,
            world.fuse({name: test[name] for name in picked}, TARGET).best,
        )
        results.append([100 * np.mean(answer == test[TARGET]) for answer in answers])
    return np.array(results)


def timings(seed: int, sizes: Iterable[int]) -> Timings:
    """Times the incremental method and the exact search, for each number of sensors in `sizes`.

    The incremental method is timed on one update plus one fusion. The exact search for the best
    subset of sensors is run only up to `MAX_SEARCHED` sensors.
    """
    found = Timings({}, {})
    for sensors in sizes:
        random, seconds = np.random.default_rng([seed, sensors]), []
        for _ in range(TIMED_WORLDS):
            world = random_network(sensors, random)
            table, test = world.sample(FIRST_CASES, random), world.sample(TEST_CASES, random)
            learner = _learner(table)
            for _ in range(TIMED_UPDATES):
                learning = _seconds(partial(learner.learn, world.sample(NEW_CASES, random)))
                seconds.append(learning + _seconds(partial(learner.fuse, test)))
        found.incremental[sensors] = float(np.median(seconds))
        if sensors <= MAX_SEARCHED:
            found.exact[sensors] = _seconds(partial(best_subset, world.read(table).astype(int)))
    return found


def _learner(first_cases: dict[str, Array]) -> Learner[DiscreteNetwork]:
    """Returns a learner that starts without arcs, and has learned the first cases."""
    learner = Learner(DiscreteNetwork.unconnected(dict.fromkeys(first_cases, STATES)), TARGET)
    learner.learn(first_cases)
    return learner


def _seconds(work: Callable[[], object]) -> float:
    begun = time.process_time()
    work()
    return time.process_time() - begun
