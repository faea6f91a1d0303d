"""`hazegrid evaluate fusion`, cut short, and the manual's examples."""

import doctest
import re
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from hazegrid.cli.main import app
from hazegrid.tools.evaluation import fusion
from hazegrid.tools.evaluation.rivals import TreeNetwork, best_subset


def test_the_command_ranks_the_methods_and_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(fusion, "SIZES", (8, 10))
    plots = tmp_path / "fusion.png"
    options = ["--worlds", "1", "--updates", "6", "--plots", str(plots)]
    result = CliRunner().invoke(app, ["evaluate", "fusion", *options])
    assert result.exit_code == 0, result.output
    assert result.stdout.count("beaten in 1 of 1") == 3
    assert plots.read_bytes().startswith(b"\x89PNG")


def test_the_exact_search_finds_sensors_that_tell_only_together():
    cases = np.random.default_rng(0).integers(3, size=(7, 500))
    cases[0] = (cases[2] + cases[5]) % 3
    assert best_subset(cases) == (2, 5)


def test_the_tree_network_picks_the_good_sensor_and_uses_time():
    random = np.random.default_rng(0)
    cases = random.integers(3, size=(4, 2000))
    cases[0] = cases[0, :40].repeat(50)
    cases[2] = np.where(random.random(2000) < 0.6, cases[0], cases[2])
    tree = TreeNetwork(cases)
    assert next(iter(tree.tables)) == 2
    assert (tree.fuse(cases) == cases[0]).mean() > (cases[2] == cases[0]).mean() + 0.1


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/fusion.md").read_text("utf-8")
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", manual, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    parsed = doctest.DocTestParser().get_doctest(examples, {}, "fusion.md", None, 0)
    failed, tried = doctest.DocTestRunner().run(parsed)
    assert tried > 10
    assert not failed
