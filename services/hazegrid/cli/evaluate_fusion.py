"""`hazegrid evaluate fusion`."""

from pathlib import Path

import numpy as np
from rich.progress import track

from hazegrid.runtime.console import console, say
from hazegrid.tools.evaluation import fusion as experiment
from hazegrid.tools.evaluation.fusion_plots import save_plots


def fusion(seed: int, worlds: int, updates: int, plots: Path) -> None:
    seeds = track(range(seed, seed + worlds), "Simulating", console=console, transient=True)
    accuracies = np.array([experiment.accuracies(each, updates) for each in seeds])
    means = dict(zip(experiment.METHODS, accuracies.mean(axis=1).T, strict=True))
    print(f"Simulated: {worlds} worlds of {experiment.SENSORS} sensors, {updates} updates each")
    print(f"{'Accuracy, %':20}{'mean':>6}{'worst':>7}{'best':>6}")
    for method, each in means.items():
        beaten = f"  beaten in {(means[experiment.OURS] > each).sum()} of {worlds}"
        figures = f"{method:20}{each.mean():6.1f}{each.min():7.1f}{each.max():6.1f}"
        print(figures + beaten * (method in experiment.RIVALS))
    gaps = means[experiment.TRUE] - means[experiment.OURS]
    print(
        f"Below the true network by {gaps.mean():.2f} points (the aim is at most "
        f"{experiment.ALLOWED_GAP:g}); by world, {gaps.min():.2f} to {gaps.max():.2f}"
    )

    timings = experiment.timings(seed, experiment.SIZES)
    print(f"\n{'Sensors':>7}{'incremental, ms':>17}{'exact search, ms':>18}")
    for sensors, seconds in timings.incremental.items():
        exact = f"{1000 * timings.exact[sensors]:.0f}" if sensors in timings.exact else "-"
        print(f"{sensors:7}{1000 * seconds:17.0f}{exact:>18}")
    print(f"Time grows as sensors to the power {timings.exponent:.2f}")
    save_plots(plots, accuracies, timings)
    say(f"The plots are in {plots}")
