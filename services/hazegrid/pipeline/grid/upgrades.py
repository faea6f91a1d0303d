"""How `grid`'s checkpointed state gets from each released version to the next."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import pack, unpack
from hazegrid.formats import Document, Upgrades


def grid_states(saved: Document) -> Iterator[Document]:
    """Every `GridState` in a checkpoint: the live one, and those of a backfill or a repair."""
    past = saved["past"]
    return filter(None, (saved["live"], past["loading"], past["scratch"]))


def add_sensor_fields(saved: Document) -> None:
    """Readings gain humidity, temperature and twin channels, after the six pollutants."""
    for state in grid_states(saved):
        for sources in state["readings"]["ledger"]["hours"].values():
            for entry in (each for entries in sources.values() for each in entries.values()):
                for values in (entry["values"], *entry["seen"]):
                    values.extend([None] * 4)
        for means in state["readings"]["means"].values():
            _widen(means)
    add_archived_sensor_fields(saved["past"]["catalogue"]["unfiled"])


def add_archived_sensor_fields(hours: Document) -> None:
    for hour in hours.values():
        _widen(hour["means"])


def review_again(saved: Document) -> None:
    """Stations had no records. They are learned from the means that are held, on loading."""
    for state in grid_states(saved):
        state["lessons"] = {}
        for means in state["readings"]["means"].values():
            means["humidity"] = (means["review"] or {}).get("humidity")
            means["review"] = None
    # The next tick issues the hours that alerts go by again, from the new verdicts.
    if hours := [*map(int, (live := saved["live"])["issues"])]:
        live["unsettled_from"] = min(max(hours) - 3, live["unsettled_from"] or max(hours))


def _widen(means: Document) -> None:
    if len(values := unpack(means["values"])):
        means["values"] = pack(np.pad(values, ((0, 0), (0, 4)), constant_values=np.nan))


UPGRADES: Upgrades = {2: [add_sensor_fields, review_again]}
# Of the archive's files, whose hours are also in `catalogue.unfiled`.
DAY_UPGRADES: Upgrades = {2: [add_archived_sensor_fields]}
INDEX_UPGRADES: Upgrades = {}  # of the archive's index, which holds hours and stations too
