"""Upgrades the archive's files and index from each released version to the next.

`grid`'s checkpoint holds archived hours too, and has its own upgrades.
"""

import numpy as np

from hazegrid.formats import Document, Upgrades
from hazegrid.formats.arrays import pack, unpack


def upgrade_archived_hours(hours: Document) -> None:
    """Adds columns for humidity, temperature and twin channels to archived hours' means.

    It also renames the means' field `marks` to `attributes`.
    """
    for hour in hours.values():
        if "marks" in (means := hour["means"]):
            means["attributes"] = means.pop("marks")
        widen_means(means)


def widen_means(means: Document) -> None:
    if len(values := unpack(means["values"])):
        means["values"] = pack(np.pad(values, ((0, 0), (0, 4)), constant_values=np.nan))


DAY_UPGRADES: Upgrades = {2: [upgrade_archived_hours]}
INDEX_UPGRADES: Upgrades = {}  # the index holds stations too
