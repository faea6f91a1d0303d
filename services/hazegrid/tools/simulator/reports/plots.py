"""Plots how well simulated reports match a real log, as in the PS-Sim paper's Figures 4 to 6."""

from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hazegrid.tools.simulator.reports.fitting import ReportLog, weekly_count_pmf
from hazegrid.tools.simulator.reports.parameters import BIN_HOURS, DAYS, CrowdParameters
from hazegrid.tools.simulator.reports.validation import MEASURES, FitQuality, autocorrelations

LAGS, PLACES_SHOWN = 16, 4


def save_plots(path: Path, log: ReportLog, crowd: CrowdParameters, fits: list[FitQuality]) -> None:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    axes = figure.subplot_mosaic("abc;dee")
    labels = (None, [day[:3] for day in DAYS], [f"{n} h" for n in range(0, 24, BIN_HOURS)])
    for key, title, found, names in zip("abc", MEASURES, fits, labels, strict=True):
        x = names or np.arange(1, len(found.real) + 1)
        axes[key].bar(x, found.real, color="lightsteelblue", label="Held out")
        axes[key].plot(x, found.simulated, ".-", color="firebrick", label="Simulated")
        axes[key].set(title=f"{title} (r = {found.correlation:.2f})", ylabel="Share")
    axes["a"].set(xlabel="Reports in a week", xscale="log")
    axes["a"].legend()

    counts, levels = log.weekly()[0], np.linspace(0.005, 0.995, 199)
    fitted = np.searchsorted(
        weekly_count_pmf(crowd.mlog, crowd.sdlog, counts.max()).cumsum(), levels
    )
    axes["d"].loglog(fitted + 1, np.quantile(counts, levels), "o", markersize=3)
    axes["d"].axline((1, 1), (2, 2), color="grey", linewidth=1)
    axes["d"].set(title="Q-Q of reports in a week", xlabel="Fitted log-normal", ylabel="Real")

    busiest = [place for place, _ in Counter(log.places.tolist()).most_common(PLACES_SHOWN)]
    lags = range(1, LAGS + 1)
    lines = [axes["e"].plot(lags, autocorrelations(log, each, LAGS), ".-")[0] for each in busiest]
    for text in axes["e"].legend(lines, busiest).get_texts():
        text.set_parse_math(False)  # a place's name is not TeX
    axes["e"].set(title="Autocorrelation at the busiest places", xlabel="Lag, in time bins")
    figure.savefig(path, dpi=110)
