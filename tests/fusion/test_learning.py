"""The learner, on simulated sources."""

import json
import subprocess
import sys

import numpy as np
import pytest

from hazegrid.fusion import (
    DiscreteNetwork,
    GaussianNetwork,
    GaussianNode,
    Learner,
    Settings,
    Snapshot,
)

SEEDS = range(10)
USELESS = ["pressure", "wind"]
START = GaussianNetwork(
    [
        GaussianNode("residual", 0.25),
        GaussianNode("photo", 0.1, weights={"residual": 0.1}),
        GaussianNode("forest", 1),
        GaussianNode("pressure", 10, 1000),
        GaussianNode("wind", 1),
    ]
)


def cases(random, rows, photo=0.5, present=1 / 3):
    """A heavy-tailed target; `photo` is that source's correlation with it."""
    truth, noise = random.standard_t(4, rows) / 2**0.5, random.normal(size=(4, rows))
    seen = 0.1 * (photo * truth + (1 - photo**2) ** 0.5 * noise[0])
    return {
        "residual": 0.25 * truth,
        "photo": np.where(random.random(rows) < present, seen, np.nan),
        "forest": 0.3 * truth + 0.91**0.5 * noise[1],
        "pressure": 1000 + 10 * noise[2],
        "wind": noise[3],
    }


def banded(table):
    return {n: np.where(np.isnan(c), np.nan, c > np.nanmedian(c)) for n, c in table.items()}


def fed(learner, random, rows, shape=dict, **world):
    table = shape(cases(random, rows, **world))
    for at in range(0, rows, 100):
        learner.learn({name: column[at : at + 100] for name, column in table.items()})
    return learner


def influence(learner):
    """The correlation that the network sees between photos and the target."""
    return np.diff(learner.fuse({"photo": [0, 0.1]}).mean)[0] / 0.25


def either_kind(kind, **settings):
    states = DiscreteNetwork.unconnected(dict.fromkeys(START.names, (0, 1)))
    start, shape = (START, dict) if kind == "continuous" else (states, banded)
    return Learner(start, "residual", Settings(**settings)), shape


both_kinds = pytest.mark.parametrize("kind", ["continuous", "discrete"])


@both_kinds
@pytest.mark.parametrize("present", [0.05, 0.3])
def test_a_rare_source_is_found_and_useless_ones_are_not(kind, present):
    found = []
    for seed in SEEDS:
        learner, shape = either_kind(kind, update_every=1000, start_worth=5)
        fed(learner, np.random.default_rng(seed), 3000, shape, photo=0.7, present=present)
        found += learner.blanket
    assert found.count("forest") == 10
    assert found.count("photo") >= 9
    assert sum(map(found.count, USELESS)) <= 2


def test_a_source_loses_its_influence_as_noise_and_regains_it():
    runs = []
    for seed in SEEDS:
        learner, random = Learner(START, "residual"), np.random.default_rng(seed)
        phases = [(3000, 0.5), (600, 0), (1400, 0), (600, 0.5)]
        runs.append([influence(fed(learner, random, n, photo=r)) for n, r in phases])
        assert "forest" in learner.blanket
    before, broken, _, recovered = np.transpose(runs)
    assert before == pytest.approx(0.5, abs=0.1)
    assert (abs(broken) < 0.125).sum() >= 9
    assert (recovered > 0.3).sum() >= 9


def test_weights_are_steady_when_nothing_changes():
    wobbles = []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        learner = fed(Learner(START, "residual"), random, 2000, photo=0.3)
        wobbles.append(np.std([influence(fed(learner, random, 200, photo=0.3)) for _ in range(10)]))
    assert np.median(wobbles) < 0.03


@pytest.mark.parametrize("present", [1, 0.3])
def test_two_copies_of_a_source_do_not_count_twice(present):
    random = np.random.default_rng(0)
    truth, shared, *own = random.normal(size=(4, 3000))
    table = {"truth": truth}
    for name, noise in zip("ab", own, strict=True):
        table[name] = np.where(random.random(3000) < present, truth + shared + 0.1 * noise, np.nan)
    learner = Learner(GaussianNetwork.unconnected(table), "truth", Settings(start_worth=1))
    learner.learn(table)
    fused = learner.fuse({"a": [2, 2, None], "b": [2, None, 2]})
    assert fused.mean == pytest.approx(1, abs=0.15)
    assert fused.spread == pytest.approx(0.5**0.5, abs=0.05)


def test_a_source_never_heard_keeps_its_arc_and_parameters():
    learner = fed(Learner(START, "residual"), np.random.default_rng(0), 4000, present=0)
    assert learner.network.nodes[1] == START.nodes[1]
    assert {"photo", "forest"} <= set(learner.blanket)


def test_a_parent_never_heard_keeps_its_weight_while_its_child_learns():
    residual = GaussianNode("residual", 0.5, 1.0, {"photo": 0.7})
    start = GaussianNetwork([residual, GaussianNode("photo", 0.1), *START.nodes[2:]])
    learner = fed(Learner(start, "residual"), np.random.default_rng(0), 4000, present=0)
    assert learner.network.nodes[0].weights["photo"] == pytest.approx(0.7, abs=0.01)
    fused = learner.fuse({"forest": [-1, 1]})
    assert fused.mean == pytest.approx([-0.075, 0.075], abs=0.02)
    assert fused.spread == pytest.approx(0.24, abs=0.03)


def test_near_copies_let_useless_sources_in_unless_they_are_worth_less():
    def useless(worth):
        count = 0
        for seed in SEEDS:
            table = cases(np.random.default_rng(seed), 300)
            learner = Learner(START, "residual", Settings(case_worth=worth))
            learner.learn({name: column.repeat(10) for name, column in table.items()})
            count += len(set(USELESS) & set(learner.blanket))
        return count

    assert useless(0.1) <= 1 < 5 <= useless(1)


def test_poor_fit_triggers_an_update_early_and_raises_eta():
    learner, random = either_kind("continuous", update_every=2000)[0], np.random.default_rng(0)
    assert fed(learner, random, 3000, photo=0.95, present=1).updates == 1
    tables = (cases(random, 50, photo=0, present=1) for _ in range(6))
    update = next(filter(None, map(learner.learn, tables)))
    assert update.trigger == "misfit"
    assert update.eta["photo"] == 1 > 0.5 > update.eta["forest"]


@pytest.mark.parametrize("fault", ["stuck", "copy", "zero"])
def test_degenerate_columns_give_finite_answers(fault):
    learner, random = Learner(START, "residual"), np.random.default_rng(0)
    for _ in range(8):
        table = cases(random, 200)
        table["wind"] = {"stuck": np.full(200, 7.0), "copy": table["forest"]}.get(fault, [0] * 200)
        learner.learn(table)
    fused = learner.fuse(cases(random, 200))
    assert np.isfinite(fused.mean).all()
    if fault != "copy":
        assert "wind" not in learner.blanket


@both_kinds
def test_a_restored_learner_goes_on_identically_in_bounded_memory(kind):
    (kept, shape), random = either_kind(kind, memory=500), np.random.default_rng(0)
    restored, sizes = either_kind(kind, memory=500)[0], []
    for step in range(40):
        table = shape(cases(random, 137, photo=0.95 * (step % 20 < 10), present=0.8))
        assert kept.learn(table) == restored.learn(table)
        np.testing.assert_equal(kept.fuse(table), restored.fuse(table))
        text = json.dumps(restored.snapshot().model_dump(), sort_keys=True)
        restored = Learner.restore(Snapshot.model_validate_json(text))
        sizes.append(len(text))
    assert kept.snapshot() == restored.snapshot()
    assert max(sizes[20:]) < 1.2 * max(sizes[:10])


def test_a_damaged_snapshot_is_refused():
    saved = Learner(START, "residual").snapshot()
    with pytest.raises(ValueError, match="damaged"):
        Learner.restore(saved.model_copy(update={"cases": saved.cases[:-40]}))


def test_fusing_loads_neither_pgmpy_nor_river_and_learning_only_river():
    script = """
import sys
from hazegrid.fusion import *
table = {"a": range(300), "b": range(300)}
learner = Learner(GaussianNetwork.unconnected(table), "a")
learner.fuse(table)
assert not {"pgmpy", "river", "pandas"} & set(sys.modules)
learner.learn(table)
assert "pgmpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
