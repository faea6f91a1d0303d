"""How `learner`'s checkpointed state gets from each released version to the next."""

from statistics import median_low

import numpy as np

from hazegrid.domain.arrays import unpack
from hazegrid.formats import Document, Upgrades
from hazegrid.messages.upgrades import is_from_broken_sensors, name_features


def count_stations(saved: Document) -> None:
    """A forest's experience now has the number of stations in a usual hour of its rows."""
    counts = [page["heard"][1][0] for page in saved["book"]["pages"].values()]  # by their shapes
    for holder in filter(None, (saved, saved["pending"])):
        holder["experience"]["stations"] = median_low(counts or [0])


def forget_interpolation_errors(saved: Document) -> None:
    """They were those of the map's own prior, and not of plain kriging."""
    for totals in saved["scorecard"]["totals"].values():
        totals[2] = None


def forget_broken_labels(saved: Document) -> None:
    """Where broken sensors made labels, all that was learned from labels starts afresh."""
    pages = saved["book"]["pages"]
    residuals = np.concatenate([[0], *(unpack(page["residuals"]) for page in pages.values())])
    if not is_from_broken_sensors(residuals):
        return
    saved["repairs"] |= {"tainted": True, "replaced": [*map(int, pages)]}
    saved["book"], saved["cases"], saved["calibration"], saved["pending"] = {}, {}, {}, None
    saved["experience"] = {}  # so the forest has no say, until a new one takes its place


UPGRADES: Upgrades = {
    2: [name_features, count_stations, forget_interpolation_errors, forget_broken_labels]
}
