"""Plots the fusion experiments' accuracy and running time, as in the paper's Figures 4 and 5."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hazegrid.fusion.columns import Array
from hazegrid.tools.evaluation.fusion import METHODS, NEW_CASES, Timings

COLOURS = ("black", "firebrick", "steelblue", "darkorange", "grey")


def save_plots(path: Path, accuracies: Array, timings: Timings) -> None:
    """Saves the plots of accuracy and of running time in one image file.

    `accuracies` is [simulated Bayesian network, update, method], in percent.
    """
    figure = Figure(figsize=(13, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    cases = NEW_CASES * np.arange(1, accuracies.shape[1] + 1)
    for method, colour, runs in zip(METHODS, COLOURS, accuracies.T, strict=True):
        left.plot(cases, runs.mean(axis=1), ".-", color=colour, label=method)
        left.fill_between(cases, *np.percentile(runs, [25, 75], axis=1), color=colour, alpha=0.1)
    title = f"Mean and quartiles of {len(accuracies)} simulated worlds"
    left.set(title=title, xlabel="New cases", ylabel="Accuracy, %")
    left.legend()

    for label, colour, seconds in (
        ("Incremental: an update and fusion", "firebrick", timings.incremental),
        ("Exact search over subsets", "steelblue", timings.exact),
    ):
        right.loglog(list(seconds), list(seconds.values()), "o-", color=colour, label=label)
    sizes = np.array(list(timings.incremental))
    linear = sizes * timings.incremental[sizes[-1]] / sizes[-1]
    right.loglog(sizes, linear, ":", color="grey", label="Linear growth")
    right.set_xticks(sizes, map(str, sizes))
    right.set_xticks([], minor=True)
    right.set(title="Time by number of sensors", xlabel="Sensors", ylabel="CPU seconds")
    right.legend()
    figure.savefig(path, dpi=110)
