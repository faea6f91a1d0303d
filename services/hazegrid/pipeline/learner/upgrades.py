"""Upgrades the learner's checkpointed state from each released version to the next."""

from statistics import median_low

import numpy as np

from hazegrid.formats import Document, Upgrades
from hazegrid.formats.arrays import unpack
from hazegrid.formats.renaming import rename_at
from hazegrid.messages.upgrades import is_from_broken_sensors, name_features


def count_stations(saved: Document) -> None:
    """Adds the median number of stations in an hour to each forest's training range."""
    counts = [page["heard"][1][0] for page in saved["book"]["pages"].values()]  # from the shapes
    for holder in filter(None, (saved, saved["pending"])):
        holder["experience"]["stations"] = median_low(counts or [0])


def forget_kriging_errors(saved: Document) -> None:
    """Clears the scorecard's kriging errors, as release 0.1.0 stored the prior's errors there."""
    for totals in saved["scorecard"]["totals"].values():
        totals[2] = None


def forget_broken_labels(saved: Document) -> None:
    """Discards the training rows and the calibration if broken sensors made some of the labels.

    The forest is then not used until a rebuild replaces it.
    """
    pages = saved["book"]["pages"]
    residuals = np.concatenate([[0], *(unpack(page["residuals"]) for page in pages.values())])
    if not is_from_broken_sensors(residuals):
        return
    saved["repairs"] |= {"tainted": True, "replaced": [*map(int, pages)]}
    saved["book"], saved["cases"], saved["calibration"], saved["pending"] = {}, {}, {}, None
    saved["experience"] = {}  # an empty training range mutes the forest until it is replaced


def rename_fields(saved: Document) -> None:
    """Renames the fields of release 0.1.0's learner state to their current names."""
    for path in ("book.pages.*.labelled", "pending.labels_since.*"):
        rename_at(saved, path, plain_classes="classes_without_photos")
    rename_at(saved, "book.pages.*", heard="seen_stations", keys="bias_keys")
    rename_at(saved, "book.pages.*", top_prior="max_prior", top_km="max_km")
    rename_at(saved, "book", pages="hours")
    rename_at(saved, "pending", experience="training_range")
    rename_at(saved, "", book="buffer", experience="training_range")


UPGRADES: Upgrades = {
    2: [name_features, count_stations, forget_kriging_errors, forget_broken_labels, rename_fields]
}
