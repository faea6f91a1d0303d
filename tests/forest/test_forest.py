import doctest
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hazegrid.forest.model
from hazegrid.forest import (
    Annealing,
    Forest,
    ForestSettings,
    Rows,
    fit,
    fit_semi_supervised,
)
from hazegrid.forest.model import ranked_probability_score
from hazegrid.forest.training import label_chances
from hazegrid.formats.envelope import Unreadable

SETTINGS = ForestSettings(classes=4, trees=24)


def draw(count, seed, concept=lambda x: x[:, 0]):
    random = np.random.default_rng(seed)
    x = random.random((count, 4), np.float32)
    return Rows(x, (concept(x) * 4).astype(int).clip(0, 3), random.integers(2**40, size=count))


def accuracy(forest, rows):
    return (forest.predict(rows.x).argmax(axis=1) == rows.classes).mean()


def test_the_example_in_the_docs():
    result = doctest.testmod(hazegrid.forest.model)
    assert (result.failed, result.attempted > 0) == (0, True)


def test_online_growth_splits_leaves_of_the_rebuilt_trees():
    forest = fit(draw(300, 1), SETTINGS, seed=0)
    before, was = Forest.restore(forest.snapshot()).trees, accuracy(forest, draw(2000, 3))
    forest.learn(draw(6000, 2))

    tests = np.isfinite(before.threshold)
    assert tests.any(axis=1).all()
    assert (forest.trees.threshold[tests] == before.threshold[tests]).all()
    assert (forest.trees.child[tests] == before.child[tests]).all()
    was_a_leaf = ~tests & (np.arange(tests.shape[1]) < 2 * before.leaves[:, None] - 1)
    assert (was_a_leaf & np.isfinite(forest.trees.threshold)).any(axis=1).all()
    assert accuracy(forest, draw(2000, 3)) > max(was, 0.95)


def test_it_recovers_from_a_drift():
    forest = fit(draw(4000, 1), SETTINGS, seed=0)
    drifted = {"concept": lambda x: 1 - x[:, 1]}
    assert accuracy(forest, draw(2000, 2, **drifted)) < 0.35
    errors = []
    for seed in range(10, 50):
        forest.learn(draw(500, seed, **drifted))
        errors.append(forest.error)
    assert accuracy(forest, draw(2000, 2, **drifted)) > 0.9
    assert errors[-1] < errors[0] / 4


@pytest.mark.parametrize("strict", [{"alpha": 10_000}, {"beta": 0.9}])
def test_a_leaf_splits_only_past_alpha_and_beta(strict):
    forest = Forest(ForestSettings(classes=4, trees=4, **strict), features=4, seed=0)
    forest.learn(draw(3000, 1))
    assert (forest.trees.leaves == 1).all()


def test_memory_is_bounded():
    forest = fit(draw(2000, 1), ForestSettings(classes=4, trees=4, max_leaves=40, beta=0), seed=0)
    forest.learn(draw(50_000, 2, lambda x: x.mean(axis=1)))
    assert (forest.trees.leaves == 40).all()
    assert forest.trees.counts.sum(axis=2).max() <= forest.settings.leaf_memory + 1


def test_bags_are_poisson_and_keep_a_group_together():
    bags = Forest(SETTINGS, 4, seed=0).bags(np.arange(5000).repeat(2))
    assert (bags[:, ::2] == bags[:, 1::2]).all()
    assert (bags.mean(), bags.var(), (bags == 0).mean()) == pytest.approx((1, 1, 0.368), abs=0.02)
    assert np.abs(np.corrcoef(bags) - np.eye(len(bags))).max() < 0.06


def test_out_of_bag_error_is_not_fooled_by_near_copies():
    noise = draw(60, 1, lambda x: np.random.default_rng(0).random(len(x)))
    copies = Rows(*(part.repeat(100, axis=0) for part in noise))
    forest = fit(copies, SETTINGS, seed=0)
    in_bag = ranked_probability_score(forest.predict(copies.x), copies.classes).mean()
    assert forest.out_of_bag_error(copies) > 0.19 > 3 * in_bag


def test_a_missing_value_can_be_learned_from():
    rows = draw(3000, 1, lambda x: x[:, 0].round())
    rows.x[:, 0] = np.where(rows.classes, np.nan, 1)
    assert accuracy(fit(rows, SETTINGS, seed=0), rows) == 1


def clusters(count, random, features=12):
    classes = np.arange(count) % 2
    x = random.normal(size=(count, features)) + 1.1 * classes[:, None]
    return Rows(x.astype(np.float32), classes, np.arange(count))


@pytest.mark.parametrize("seed", range(3))
def test_annealing_helps_where_unlabelled_rows_show_the_clusters(seed):
    random, settings = np.random.default_rng(seed), ForestSettings(classes=2, min_leaf_rows=3)
    labelled, unlabelled, test = (clusters(count, random) for count in (48, 1500, 3000))
    training = fit_semi_supervised(labelled, unlabelled.x, settings, Annealing(), seed)
    assert training.annealed
    annealed, supervised = (
        ranked_probability_score(forest.predict(test.x), test.classes).mean()
        for forest in (training.forest, fit(labelled, settings, seed))
    )
    assert annealed < 0.8 * supervised


@pytest.mark.parametrize("seed", range(3))
def test_annealing_resets_where_unlabelled_rows_mislead(seed):
    # The classes overlap, and a dense cluster sits where its guessed labels can only be too sure.
    random = np.random.default_rng(seed)
    labelled = draw(3000, seed, lambda x: 0.3 * x[:, 0] + 0.7 * random.random(len(x)))
    unlabelled = random.normal(0.5, 0.2, (20_000, 4))
    training = fit_semi_supervised(labelled, unlabelled, SETTINGS, Annealing(), seed)
    assert not training.annealed
    assert training.annealed_error > training.supervised_error
    supervised = fit(labelled, SETTINGS, seed)
    assert (training.forest.predict(labelled.x) == supervised.predict(labelled.x)).all()


@pytest.mark.parametrize("groups", [2, 3, 8])
def test_annealing_is_not_kept_for_echoing_a_few_groups_own_labels(groups):
    # Each group lies apart and has a class of its own, so none says anything of another.
    random, settings = (
        np.random.default_rng(0),
        ForestSettings(classes=2, trees=16, min_leaf_rows=5),
    )
    group = np.arange(120 * groups) % groups
    x, unlabelled = random.normal(0, 5, (groups, 4))[group] + random.normal(size=(2, len(group), 4))
    rows = Rows(x, group % 2, group)
    assert not fit_semi_supervised(rows, unlabelled, settings, Annealing(), seed=0).annealed

    lax = fit_semi_supervised(rows, unlabelled, settings, Annealing(significance=1), seed=0)
    assert lax.annealed_error < 0.9 * lax.supervised_error  # out of bag, it looks like a gain


def test_cooling_turns_even_odds_into_the_forests_own_choice():
    shares = np.array([[0.5, 0.3, 0.2]])
    assert label_chances(shares, 0.3, temperature=100)[0] == pytest.approx([1 / 3] * 3, abs=0.01)
    assert label_chances(shares, 0.3, temperature=0.001)[0] == pytest.approx([1, 0, 0])


@given(st.integers(0, 2**32), st.integers(0, 400))
def test_a_snapshot_at_any_point_changes_nothing(seed, cut):
    rows, settings = draw(400, seed), ForestSettings(classes=4, trees=3, max_leaves=16, alpha=20)
    forest = fit(draw(200, seed + 1), settings, seed)
    forest.learn(Rows(*(part[:cut] for part in rows)))
    restored = Forest.restore(forest.snapshot())
    for each in (forest, restored):
        each.learn(Rows(*(part[cut:] for part in rows)))
    assert restored.snapshot() == forest.snapshot()
    assert forest.predict(rows.x).sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: good[:-1], "damaged"),
        (lambda good: good[:200] + bytes([good[200] ^ 1]) + good[201:], "damaged"),
        (lambda good: re.sub(rb"forest \d+", b"forest 99", good, count=1), "99, from a newer"),
        (lambda good: b"", "not a Hazegrid forest"),
    ],
)
def test_a_spoiled_snapshot_is_refused(spoil, cause):
    with pytest.raises(Unreadable, match=cause):
        Forest.restore(spoil(fit(draw(200, 1), SETTINGS, seed=0).snapshot()))


def test_rows_of_the_wrong_shape_never_reach_the_kernels():
    forest, rows = fit(draw(200, 1), SETTINGS, seed=0), draw(5, 1)
    with pytest.raises(ValueError, match="4 features"):
        forest.predict(rows.x[:, :3])
    with pytest.raises(ValueError, match="classes run"):
        forest.learn(rows._replace(classes=rows.classes + 4))


def walked(trees, tree, row):
    node = 0
    while (first := trees.child[tree, node]) != node:
        node = first + (row[trees.feature[tree, node]] > trees.threshold[tree, node])
    counts = trees.counts[tree, trees.leaf[tree, node]]
    return counts / counts.sum()


@given(st.integers(0, 2**32))
def test_rows_that_descend_together_reach_the_leaves_that_each_would_alone(seed):
    rows, settings = draw(400, seed), ForestSettings(classes=4, trees=3, min_leaf_rows=5, alpha=20)
    rows.x[::7, 0] = np.nan
    forest = fit(rows, settings, seed)
    forest.learn(draw(300, seed + 1))
    alone = [[walked(forest.trees, tree, row) for tree in range(3)] for row in rows.x[:30]]
    assert forest.predict(rows.x)[:30] == pytest.approx(np.mean(alone, axis=1), abs=1e-6)


def test_neither_threads_nor_the_size_of_a_batch_change_a_result(monkeypatch):
    def outcome(threads, blocks_at_once):
        monkeypatch.setattr("hazegrid.forest.training.THREADS", threads)
        monkeypatch.setattr("hazegrid.forest.prediction.BLOCKS_AT_ONCE", blocks_at_once)
        forest = fit(draw(2000, 1), SETTINGS, seed=0)
        shares = forest.learn(draw(500, 2)), forest.predict(draw(500, 3).x)
        return np.array(shares).tobytes(), forest.snapshot()

    assert outcome(1, 32) == outcome(4, 1)


def test_features_that_never_vary_take_no_tests_from_the_others():
    rows = draw(2000, 1)
    padded = np.hstack([rows.x, np.tile([np.nan, 3], (2000, 10))])
    plain, wide = (fit(rows._replace(x=x), SETTINGS, seed=0).predict(x) for x in (rows.x, padded))
    assert (plain == wide).all()
    assert (fit(rows._replace(x=padded[:, 4:]), SETTINGS, seed=0).trees.leaves == 1).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_a_rows_prediction_does_not_depend_on_the_other_rows(seed, dtype):
    random, rows = np.random.default_rng(seed), draw(1000, seed)
    rows.x[::7, 0] = np.nan
    forest = fit(rows, ForestSettings(classes=4, trees=5, min_leaf_rows=5), seed)
    x = np.abs(random.normal(0, 0.02, (2200, 4)).cumsum(axis=0)).astype(dtype)  # like neighbours
    x[:, 3] = np.nan
    x.flat[random.integers(x.size, size=60)] = [np.nan, np.inf, -np.inf] * 20
    together = forest.predict(x)
    for size in (0, 1, 63, 64, 65, 2200):
        some = random.permutation(len(x))[:size]
        assert np.array_equal(forest.predict(np.asfortranarray(x[some])), together[some])
    alone = [[walked(forest.trees, t, row) for t in range(5)] for row in x[::11].astype("f4")]
    assert together[::11] == pytest.approx(np.mean(alone, axis=1), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_learning_returns_the_out_of_bag_prediction(seed):
    forest, rows = fit(draw(1000, seed), ForestSettings(4, trees=3), seed), draw(300, seed + 1)
    expected = forest.predict_out_of_bag(rows)
    assert np.isnan(expected).any()
    assert forest.learn(rows) == pytest.approx(expected, abs=1e-6, nan_ok=True)
