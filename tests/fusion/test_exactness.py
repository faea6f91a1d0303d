"""Posteriors against pgmpy's, on random networks with nodes and parents in any order."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

from hazegrid.fusion import DiscreteNetwork, DiscreteNode, elimination
from hazegrid.fusion.interchange import from_pgmpy

ROWS = 6
quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)
cases = given(st.integers(0, 2**32), st.integers(2, 12), st.sampled_from([0, 0.2, 0.5, 0.9]))


def random_graph(model, random, size):
    names = [f"n{n}" for n in random.permutation(size)]
    parents = {
        name: [names[p] for p in random.permutation(at)[: random.integers(4)]]
        for at, name in enumerate(names)
    }
    model.add_nodes_from(sorted(names))
    model.add_edges_from((parent, name) for name in names for parent in parents[name])
    return parents, names[random.integers(size)]


@quick
@cases
def test_a_discrete_posterior_is_pgmpys(seed, size, missing):
    random, model = np.random.default_rng(seed), DiscreteBayesianNetwork()
    parents, target = random_graph(model, random, size)
    states = {name: list("cabd"[: random.integers(2, 5)]) for name in parents}
    for name, own in parents.items():
        sizes = [len(states[parent]) for parent in own]
        chances = random.dirichlet(np.ones(len(states[name])), int(np.prod(sizes))).T
        family = {member: states[member] for member in (name, *own)}
        model.add_cpds(TabularCPD(name, len(chances), chances, own, sizes, family))
    table = {
        name: [None if random.random() < missing else str(s) for s in random.choice(own, ROWS)]
        for name, own in states.items()
    }
    network, oracle = from_pgmpy(model), VariableElimination(model)
    assert set(network.blanket(target)) == set(model.get_markov_blanket(target))
    for row, chances in enumerate(network.fuse(table, target).chances):
        seen = {name: c[row] for name, c in table.items() if c[row] and name != target}
        exact = oracle.query([target], seen, show_progress=False).values
        assert chances == pytest.approx(exact, abs=1e-9)


@quick
@cases
def test_a_continuous_posterior_is_pgmpys(seed, size, missing):
    random, model = np.random.default_rng(seed), LinearGaussianBayesianNetwork()
    parents, target = random_graph(model, random, size)
    # pgmpy rounds its joint distribution to 8 decimals, which halves and wholes mostly survive.
    for name, own in parents.items():
        line = random.choice([-1, -0.5, 1, 2], 1 + len(own))
        model.add_cpds(LinearGaussianCPD(name, line, float(random.integers(1, 4)), own))
    values = np.where(
        random.random((ROWS, size)) < missing, np.nan, random.normal(size=(ROWS, size))
    )
    table = pd.DataFrame(values, columns=list(parents))
    network = from_pgmpy(model)
    fused = network.fuse(table, target)
    assert fused.baseline + sum(fused.contributions.values()) == pytest.approx(fused.mean)
    for row in range(ROWS):
        seen = table.drop(columns=target).iloc[[row]].dropna(axis=1)
        names, means, covariance = model.predict_probability(seen)
        at = names.index(target)
        assert fused.mean[row] == pytest.approx(means[0, at], abs=1e-6)
        assert fused.spread[row] ** 2 == pytest.approx(covariance[at, at], abs=1e-6)
        inside = set(network.blanket(target))
        heard = inside if inside <= set(seen) else set(seen)
        assert all(c[row] == 0 for name, c in fused.contributions.items() if name not in heard)


def star(sources, chances):
    nodes = [DiscreteNode(f"s{n}", [0, 1], chances, ["f"]) for n in range(sources)]
    return DiscreteNetwork([DiscreteNode("f", [0, 1], [[0.5, 0.5]]), *nodes])


def test_hundreds_of_rare_readings_do_not_underflow():
    network = star(400, [[1e-3, 1 - 1e-3], [1e-3, 1 - 1e-3]])
    fused = network.fuse({name: [0] for name in network.names}, "f")
    assert fused.chances[0] == pytest.approx([0.5, 0.5])


def test_an_impossible_row_has_no_answer_and_spoils_no_other():
    fused = star(2, [[1, 0], [0, 1]]).fuse({"s0": [0, 1, 1], "s1": [1, 1, None]}, "f")
    assert fused.best.tolist() == [None, 1, 1]


def test_rows_are_split_to_fit_the_limit_and_refused_past_it(monkeypatch):
    network = star(3, [[0.8, 0.2], [0.3, 0.7]])
    table = {"f": [0, None, 1, None], "s1": [0, 1, None, 0], "s2": [None, 1, 0, 0]}
    whole = network.fuse(table, "s0").chances
    monkeypatch.setattr(elimination, "MAX_CELLS", 4)
    assert network.fuse(table, "s0").chances == pytest.approx(whole)
    monkeypatch.setattr(elimination, "MAX_CELLS", 3)
    with pytest.raises(ValueError, match="the limit is 3"):
        network.fuse(table, "s0")


def test_a_long_chain_of_hidden_nodes_does_not_underflow():
    nodes = [DiscreteNode("h0", [0, 1], [[0.3, 0.7]])]
    for n in range(1, 150):
        nodes.append(DiscreteNode(f"h{n}", [0, 1], [[0.9, 0.1], [0.2, 0.8]], [f"h{n - 1}"]))
        nodes.append(DiscreteNode(f"s{n}", [0, 1], [[1e-9, 1 - 1e-9]] * 2, [f"h{n}"]))
    fused = DiscreteNetwork(nodes).fuse({f"s{n}": [0, None] for n in range(1, 150)}, "h0")
    assert fused.chances == pytest.approx(np.array([[0.3, 0.7]] * 2))


@quick
@given(st.integers(0, 2**32), st.integers(1, 20), st.sampled_from([object, int, np.uint8, str]))
def test_an_array_is_read_as_the_list_of_its_values(seed, states, dtype):
    random, network = np.random.default_rng(seed), DiscreteNetwork.unconnected({"a": range(states)})
    column = random.integers(states, size=60).astype(dtype)
    if dtype is object:
        column[random.integers(60, size=4)] = [None, np.nan, pd.NA, 0.0]
    for each in (column, column[::-2], pd.Series(column, index=random.permutation(60))):
        np.testing.assert_array_equal(network.read({"a": each}), network.read({"a": list(each)}))


def test_a_gaussian_network_does_not_load_numba():
    program = """
import sys
from hazegrid.fusion import GaussianNetwork, Learner
cases = {"a": range(300), "b": range(300)}
assert Learner(GaussianNetwork.unconnected(cases), "a").learn(cases)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
