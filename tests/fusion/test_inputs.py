"""Tables, files and bad input."""

import numpy as np
import pandas as pd
import pytest

from hazegrid.fusion import (
    DiscreteNetwork,
    DiscreteNode,
    GaussianNetwork,
    GaussianNode,
    Learner,
    Settings,
    memberships,
)
from hazegrid.fusion.interchange import from_pgmpy, read_network, to_pgmpy, write_network

CHANCES = np.random.default_rng(0).dirichlet([1, 1], 6)
DISCRETE = DiscreteNetwork(
    [
        DiscreteNode("wet", ["yes", "no"], CHANCES, ["wind", "rain"]),
        DiscreteNode("rain", [2, 1, 0], [[0.2, 0.3, 0.5]]),
        DiscreteNode("wind", [True, False], [[0.4, 0.6]]),
    ]
)
REAL = GaussianNetwork([GaussianNode("a", 1), GaussianNode("b", 2, 3, {"a": 0.5})])


@pytest.mark.parametrize("suffix", [".bif", ".xmlbif"])
def test_a_network_survives_a_file(tmp_path, suffix):
    write_network(DISCRETE, path := tmp_path / f"expert{suffix}")
    table = {"wind": [True, False, None, True], "rain": [0, 2, 1, np.nan]}
    expected = DISCRETE.fuse(table, "wet").chances
    assert read_network(path).fuse(table, "wet").chances == pytest.approx(expected, abs=1e-12)
    path.write_text(path.read_text()[:300])
    with pytest.raises(ValueError, match="not a usable network"):
        read_network(path)


def test_a_continuous_network_survives_pgmpy():
    assert from_pgmpy(to_pgmpy(REAL)).nodes == REAL.nodes


@pytest.mark.parametrize("dtype", ["float64", "Int64", "object", "category"])
def test_a_dataframe_is_a_table(dtype):
    column = pd.Series([2, None, 0], index=[7, 3, 5]).astype(dtype)
    frame = pd.DataFrame({"rain": column, "b": column})
    plain = dict.fromkeys(frame, (2, None, 0))
    np.testing.assert_equal(DISCRETE.fuse(frame, "wet"), DISCRETE.fuse(plain, "wet"))
    np.testing.assert_equal(REAL.fuse(frame, "a"), REAL.fuse(plain, "a"))


@pytest.mark.parametrize(("start", "target"), [(DISCRETE, "wet"), (REAL, "a")])
def test_empty_tables_and_rows_without_the_target_teach_nothing(start, target):
    learner = Learner(start, target, Settings(update_every=1))
    assert learner.learn({target: []}) is learner.learn({target: [None]}) is None
    assert len(learner.fuse({target: []})[1]) == 0


def test_memberships_share_a_value_between_neighbouring_sets():
    degrees = memberships({"t": [-5, 15, None]}, "t", {"cold": 10, "mild": 20, "hot": 30})
    expected = {"t_cold": [1, 0.5, np.nan], "t_mild": [0, 0.5, np.nan], "t_hot": [0, 0, np.nan]}
    np.testing.assert_equal(degrees, expected)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: REAL.fuse({"b": [1]}, "c"), "c is not a node"),
        (lambda: REAL.fuse({"B": [1]}, "a"), "none of the columns a, b"),
        (lambda: REAL.fuse({"b": 1}, "a"), "one per row"),
        (lambda: REAL.fuse({"a": [1], "b": [1, 2]}, "a"), "differ in length"),
        (lambda: REAL.fuse({"b": ["high"]}, "a"), "b should be a column of numbers"),
        (lambda: REAL.fuse({"b": [0, np.inf]}, "a"), "b is inf in row 1"),
        (lambda: DISCRETE.fuse({"rain": [3]}, "wet"), "rain is 3, not one of 2, 1, 0"),
        (lambda: Learner(REAL, "a").learn({"b": [1]}), "no column a"),
        (lambda: GaussianNetwork([GaussianNode("a", 0)]), "a's spread is 0"),
        (lambda: GaussianNetwork([GaussianNode("a", 1, 0, {"a": 1})]), "cycle: a → a"),
        (lambda: GaussianNetwork([GaussianNode("a", 1)] * 2), "a is named twice"),
        (lambda: GaussianNetwork([GaussianNode("a", 1)] * 501), "1 to 500 nodes"),
        (lambda: DiscreteNetwork([DiscreteNode("a", [0, 1], [[0.5, 0.6]])]), "sum to 1"),
        (lambda: DiscreteNetwork([DiscreteNode("a", [0, 1], [[1]])]), "1 rows of 2"),
        (lambda: DiscreteNetwork.unconnected({"a": range(101)}), "1 to 100 different states"),
        (lambda: memberships({"t": [1]}, "t", {"hot": 30, "cold": 10}), "rising order"),
        (lambda: Settings(case_worth=2), "case_worth"),
        (lambda: read_network("expert.txt"), "should end in"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
