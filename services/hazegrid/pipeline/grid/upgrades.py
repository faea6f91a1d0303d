"""Upgrades `grid`'s checkpoint and its files of hours from each released version to the next."""

from collections.abc import Callable, Iterator

import numpy as np

from hazegrid.formats import Document, Upgrades
from hazegrid.formats.arrays import pack_floats
from hazegrid.storage.readings.upgrades import upgrade_archived_hours, widen_means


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
            widen_means(means)
    upgrade_archived_hours(saved["past"]["catalogue"]["unfiled"])


def drop_qc_results(saved: Document) -> None:
    """Drops the old QC results and fits. Loading computes them again from the stored means."""
    for state in grid_states(saved):
        del state["lessons"]
        state["persistence_model"] = None
        for means in state["readings"]["means"].values():
            means["humidity"] = (means.pop("review") or {}).get("humidity")
    # The next tick publishes the last few hours again, since alerts depend on them.
    if hours := [*map(int, (live := saved["live"])["published"])]:
        live["republish_from"] = min(max(hours) - 3, live["republish_from"] or max(hours))


def pack_logs(saved: Document) -> None:
    """Turns the logs of readings and of weather from nested dictionaries into tables."""
    for state in grid_states(saved):
        for log, columns, number_of in (("readings", 10, int), ("weather", 7, _site_number)):
            hours = state[log]["log"]["hours"]
            hours |= {hour: _packed(each, columns, number_of) for hour, each in hours.items()}


def _packed(sources: Document, columns: int, number_of: Callable[[str], int]) -> Document:
    entries = {
        (number_of(source), int(second)): entry
        for source, by_second in sources.items()
        for second, entry in by_second.items()
    }
    rows = [[*key, entries[key]["issued"], *entries[key]["values"]] for key in sorted(entries)]
    versions = {
        source << 12 | second: entry["seen"]
        for (source, second), entry in entries.items()
        if entry["seen"] != [entry["values"]]
    }
    packed = pack_floats(np.array(rows, float).T)
    return {"columns": columns, "packed": packed, "versions": versions}


def _site_number(site: str) -> int:
    north, east = (round((float(each) + 180) * 10_000) for each in site.split(","))
    return north << 22 | east


def _rename(document: Document, **names: str) -> None:
    document.update({new: document.pop(old) for old, new in names.items() if old in document})


UPGRADES: Upgrades = {2: [rename_fields, add_sensor_fields, drop_qc_results, pack_logs]}
# Both hold archived hours, as do the files that `storage.readings.upgrades` upgrades.
HOURS_UPGRADES: Upgrades = {}  # of the files in which a checkpoint keeps its tables by hour
