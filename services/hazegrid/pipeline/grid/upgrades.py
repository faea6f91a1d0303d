"""Upgrades `grid`'s checkpoint, archive files and index from each released version to the next."""

from collections.abc import Iterator

import numpy as np

from hazegrid.formats import Document, Upgrades
from hazegrid.formats.arrays import pack, unpack


def grid_states(saved: Document) -> Iterator[Document]:
    """Yields each `GridState` in a checkpoint: the live one, and a backfill's and a repair's."""
    past = saved["past"]
    return filter(None, (saved["live"], past["backfill"], past["scratch"]))


def rename_fields(saved: Document) -> None:
    """Gives the fields of release 0.1.0 their present names."""
    _rename(saved["past"], loading="backfill", unlearned="needs_refit")
    for state in grid_states(saved):
        _rename(state, touched="dirty_hours", unsettled_from="republish_from", issues="published")
        _rename(state, outlook="persistence_model", outlook_basis="persistence_key")
        _rename(state["readings"], ledger="log", last_heard="last_hour")
        _rename(state["weather"], ledger="log")
        for publication in state["published"].values():
            _rename(publication, evidence="fingerprint", streets="tile_fingerprints")


def add_sensor_fields(saved: Document) -> None:
    """Adds columns for humidity, temperature and twin channels, after the six pollutants."""
    for state in grid_states(saved):
        for sources in state["readings"]["log"]["hours"].values():
            for entry in (each for entries in sources.values() for each in entries.values()):
                for values in (entry["values"], *entry["seen"]):
                    values.extend([None] * 4)
        for means in state["readings"]["means"].values():
            _widen(means)
    upgrade_archived_hours(saved["past"]["catalogue"]["unfiled"])


def upgrade_archived_hours(hours: Document) -> None:
    """Adds columns for humidity, temperature and twin channels to archived hours' means.

    It also renames the means' field `marks` to `attributes`.
    """
    for hour in hours.values():
        _rename(hour["means"], marks="attributes")
        _widen(hour["means"])


def drop_qc_results(saved: Document) -> None:
    """Drops the old QC results and fits. Loading computes them again from the stored means."""
    for state in grid_states(saved):
        del state["lessons"]
        for means in state["readings"]["means"].values():
            means["humidity"] = (means.pop("review") or {}).get("humidity")
    # The next tick publishes the last few hours again, since alerts depend on them.
    if hours := [*map(int, (live := saved["live"])["published"])]:
        live["republish_from"] = min(max(hours) - 3, live["republish_from"] or max(hours))


def _rename(document: Document, **names: str) -> None:
    document.update({new: document.pop(old) for old, new in names.items() if old in document})


def _widen(means: Document) -> None:
    if len(values := unpack(means["values"])):
        means["values"] = pack(np.pad(values, ((0, 0), (0, 4)), constant_values=np.nan))


UPGRADES: Upgrades = {2: [rename_fields, add_sensor_fields, drop_qc_results]}
# The archive's files, its index and the checkpoint's `catalogue.unfiled` all hold archived hours.
DAY_UPGRADES: Upgrades = {2: [upgrade_archived_hours]}
INDEX_UPGRADES: Upgrades = {}  # the index holds stations too
